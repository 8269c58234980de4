# Lets `target` and whatever links it write #include "FOLDER/file.h" for the current folder.
# The source root is on no include path, so a folder that is not linked cannot be included.
function(mpitap_expose_folder target scope)
  get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  set(view ${PROJECT_BINARY_DIR}/layers/${folder})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${view}/${folder} SYMBOLIC)
  target_include_directories(${target} ${scope} ${view})
endfunction()

# Builds the current folder's sources as the library mpitap_FOLDER.
# USES names the folders and libraries that it may use.
function(mpitap_layer)
  cmake_parse_arguments(PARSE_ARGV 0 layer "" "" "USES")
  get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_library(mpitap_${folder} STATIC ${sources})
  mpitap_expose_folder(mpitap_${folder} PUBLIC)
  target_link_libraries(mpitap_${folder} PUBLIC ${layer_USES})
endfunction()
