# Lets `target` and whatever links it write #include "FOLDER/file.h" for the current folder.
# The source root is on no include path, so a folder that is not linked cannot be included.
function(mpitap_expose_folder target scope)
  get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  set(view ${PROJECT_BINARY_DIR}/layers/${folder})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${view}/${folder} SYMBOLIC)
  target_include_directories(${target} ${scope} ${view})
endfunction()

# Most of a file's compile time goes to the libraries' headers, so a folder compiles many files as one.
# Private names must therefore be unique within it.
option(MPITAP_UNITY "Compile files in batches: a quicker full build, and a slower one after an edit" ON)
function(mpitap_compile_in_batches target)
  if(NOT MPITAP_UNITY)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 16)
  # GCC takes an included source file for a header.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

# Builds the current folder's sources as the library mpitap_FOLDER, but for those in mpi/, which are built
# once for each MPI, and those in another processor's folder.
# USES names the folders and libraries that it may use. WITHOUT is a regular expression for sources to leave out.
function(mpitap_layer)
  cmake_parse_arguments(PARSE_ARGV 0 layer "" "WITHOUT" "USES")
  get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cpp)
  list(JOIN MPITAP_OTHER_PROCESSORS "|" others)
  list(FILTER sources EXCLUDE REGEX "^(mpi|${others})/")
  if(layer_WITHOUT)
    list(FILTER sources EXCLUDE REGEX ${layer_WITHOUT})
  endif()
  add_library(mpitap_${folder} STATIC ${sources})
  set_target_properties(mpitap_${folder} PROPERTIES OPTIMIZE_DEPENDENCIES ON)  # layers compile side by side
  mpitap_expose_folder(mpitap_${folder} PUBLIC)
  target_link_libraries(mpitap_${folder} PUBLIC ${layer_USES})
endfunction()

# For a layer that enters the job's process, which takes only the functions that it calls.
function(mpitap_link_in_pieces target)
  target_compile_options(${target} PRIVATE -ffunction-sections -fdata-sections)
endfunction()
