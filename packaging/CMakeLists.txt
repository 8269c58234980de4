# The installed tree has the build tree's layout, with `lib` on every system, and holds no path of its own.
set_target_properties(mpitap mpitap_shim PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
add_library(api INTERFACE)
target_include_directories(api INTERFACE $<INSTALL_INTERFACE:include>)
target_link_libraries(api INTERFACE ${CMAKE_DL_LIBS})

install(TARGETS mpitap api EXPORT mpitap RUNTIME DESTINATION bin)
install(TARGETS mpitap_shim LIBRARY DESTINATION lib)
# As built: each back end keeps the run path to its own MPI.
install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/mpitap DESTINATION lib USE_SOURCE_PERMISSIONS)
install(FILES ${PROJECT_SOURCE_DIR}/shim/api/mpitap.h ${PROJECT_SOURCE_DIR}/shim/api/mpitap.f90 DESTINATION include)
# Under /usr, Debian's Python looks there.
install(FILES ${PROJECT_SOURCE_DIR}/shim/api/mpitap.py DESTINATION lib/python3/dist-packages)
install(FILES modulefile DESTINATION share/modulefiles RENAME mpitap)
install(PROGRAMS slurm-task-prolog slurm-epilog site-defaults DESTINATION share/mpitap)
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME mpitap)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION share/doc/mpitap RENAME copyright)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md NOTICE
        DESTINATION share/doc/mpitap)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/examples DESTINATION share/doc/mpitap
        PATTERN demo.sh EXCLUDE)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(mpitapConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT mpitap NAMESPACE mpitap:: FILE mpitapConfig.cmake DESTINATION lib/cmake/mpitap)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/mpitapConfigVersion.cmake DESTINATION lib/cmake/mpitap)

add_custom_command(
  OUTPUT mpitap.1
  COMMAND ${CMAKE_COMMAND} -DMPITAP=$<TARGET_FILE:mpitap> -DVERSION=${PROJECT_VERSION}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/ManPage.cmake
  DEPENDS mpitap ManPage.cmake mpitap.1.in
  VERBATIM)
add_custom_target(man_page ALL DEPENDS mpitap.1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/mpitap.1 DESTINATION share/man/man1)

set(CPACK_GENERATOR TGZ)
if(EXISTS /etc/debian_version)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_FILE_NAME mpitap-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_PACKAGE_CONTACT "The mpitap authors")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Records every MPI call of a job under Open MPI or the MPICH family, writes OTF2, Paje
and Perfetto traces, reports where the time went, and replays the job.")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "graphviz, libsimgrid-dev, otf2-tools, vite")
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/Debian.cmake)
foreach(name IN LISTS MPITAP_BACK_ENDS)
  list(APPEND CPACK_MPITAP_MPI_LIBRARIES ${MPITAP_${name}_LIBRARY})
endforeach()
set(CPACK_MPITAP_OPENED_LIBRARIES ${UNWIND_LIBRARY})
if(MPITAP_HAS_PAPI)
  list(APPEND CPACK_MPITAP_OPENED_LIBRARIES ${PAPI_LIBRARY})
endif()
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
