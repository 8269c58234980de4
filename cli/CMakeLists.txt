# The command is built once without MPI, once more with a server, and once in each back end's folder, to run
# under mpirun.
file(GLOB sources CONFIGURE_DEPENDS *.cpp common/*.cpp)
list(FILTER sources EXCLUDE REGEX "/alone.cpp$")
add_library(mpitap_cli OBJECT ${sources})
mpitap_compile_in_batches(mpitap_cli)
mpitap_expose_folder(mpitap_cli PUBLIC)
target_link_libraries(mpitap_cli PUBLIC mpitap_recorder mpitap_finalize mpitap_report mpitap_replay fmt::fmt
                                 PRIVATE CLI11::CLI11 PkgConfig::DW)
set_source_files_properties(common/version.cpp PROPERTIES COMPILE_DEFINITIONS
  "MPITAP_VERSION=\"${PROJECT_VERSION}\";MPITAP_HAS_PAPI=$<BOOL:${MPITAP_HAS_PAPI}>")

add_executable(mpitap common/alone.cpp)
target_link_libraries(mpitap PRIVATE mpitap_cli)

add_executable(viewer common/alone.cpp viewer/private_server.cpp viewer/serve.cpp)
target_link_libraries(viewer PRIVATE mpitap_cli httplib::httplib)
set_target_properties(viewer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/mpitap)

foreach(name IN LISTS MPITAP_BACK_ENDS)
  add_executable(mpitap_on_${name} mpi/processes.cpp)
  target_link_libraries(mpitap_on_${name} PRIVATE mpitap_cli mpi::${name})
  set_target_properties(mpitap_on_${name} PROPERTIES OUTPUT_NAME mpitap RUNTIME_OUTPUT_DIRECTORY ${MPITAP_${name}_DIR})
endforeach()
