# Whatever enters the job brings its own C++ library, hidden, so that the program's may be of any age.
set(private_runtime -static-libstdc++ LINKER:--exclude-libs,ALL LINKER:--gc-sections LINKER:--as-needed
                    LINKER:-z,nodelete LINKER:-z,now LINKER:--version-script,${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

list(LENGTH MPITAP_FUNCTIONS count)
list(TRANSFORM MPITAP_FUNCTIONS REPLACE ".+" "MPITAP_EXPORT(\"\\0\")\n" OUTPUT_VARIABLE lines)
list(JOIN lines "" lines)
file(CONFIGURE OUTPUT exported_functions.inc CONTENT "${lines}")

# The preloaded library. It links no MPI.
file(GLOB preload_sources CONFIGURE_DEPENDS preload/*.cpp)
add_library(mpitap_shim SHARED ${preload_sources} own_new.cpp)
set_target_properties(mpitap_shim PROPERTIES OUTPUT_NAME mpitap)
mpitap_expose_folder(mpitap_shim PRIVATE)
target_include_directories(mpitap_shim PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(mpitap_shim PRIVATE MPITAP_FUNCTION_COUNT=${count})
target_link_libraries(mpitap_shim PRIVATE mpitap_recorder)
target_link_options(mpitap_shim PRIVATE ${private_runtime} -static-libgcc)

# A back end uses the MPI that is already loaded. With --as-needed, one of the MPICH family names no library
# at all, and so serves the whole family.
file(GLOB back_end_sources CONFIGURE_DEPENDS backend/*.cpp ../finalize/in_job/*.cpp)
foreach(name IN LISTS MPITAP_BACK_ENDS)
  add_library(mpitap_back_end_${name} MODULE ${back_end_sources} own_new.cpp)
  set_target_properties(mpitap_back_end_${name} PROPERTIES
    PREFIX "" OUTPUT_NAME backend LIBRARY_OUTPUT_DIRECTORY ${MPITAP_${name}_DIR})
  mpitap_compile_in_batches(mpitap_back_end_${name})
  mpitap_expose_folder(mpitap_back_end_${name} PRIVATE)
  target_include_directories(mpitap_back_end_${name} PRIVATE ${PROJECT_BINARY_DIR}/layers/finalize)
  target_link_libraries(mpitap_back_end_${name} PRIVATE mpitap_wrappers_${name})
  target_link_options(mpitap_back_end_${name} PRIVATE ${private_runtime})
endforeach()
