# Run by CPack on the staged tree. Its own search for dependencies would ask for every MPI that has
# a back end, and miss the libraries that are opened at run time.
if(NOT CPACK_GENERATOR STREQUAL DEB)
  return()
endif()
set(tree ${CPACK_TEMPORARY_DIRECTORY}/usr)

# The packages that hold these files. One from a module or from conda has none.
function(owners out)
  set(packages "")
  foreach(path IN LISTS ARGN)
    file(REAL_PATH ${path} path)
    execute_process(COMMAND dpkg-query --search ${path} OUTPUT_VARIABLE found ERROR_QUIET)
    string(REGEX MATCHALL "^[^:]+" package "${found}")
    list(APPEND packages ${package})
  endforeach()
  set(${out} ${packages} PARENT_SCOPE)
endfunction()

owners(mpis ${CPACK_MPITAP_MPI_LIBRARIES})
owners(opened ${CPACK_MPITAP_OPENED_LIBRARIES})

file(GLOB_RECURSE binaries ${tree}/bin/* ${tree}/lib/libmpitap.so ${tree}/lib/mpitap/*)
list(TRANSFORM mpis PREPEND -x OUTPUT_VARIABLE without_mpis)
file(WRITE ${CPACK_TOPLEVEL_DIRECTORY}/debian/control "")
execute_process(COMMAND dpkg-shlibdeps -O --warnings=0 --ignore-missing-info ${without_mpis} ${binaries}
                WORKING_DIRECTORY ${CPACK_TOPLEVEL_DIRECTORY} OUTPUT_VARIABLE linked ERROR_VARIABLE complaints)
if(NOT linked MATCHES "shlibs:Depends=([^\n]+)")
  message(FATAL_ERROR "dpkg-shlibdeps (from dpkg-dev) found no dependencies: ${complaints}")
endif()
list(JOIN mpis " | " any_mpi)
set(depends ${CMAKE_MATCH_1} ${opened} ${any_mpi})
list(JOIN depends ", " CPACK_DEBIAN_PACKAGE_DEPENDS)

execute_process(COMMAND gzip -9n ${tree}/share/man/man1/mpitap.1 COMMAND_ERROR_IS_FATAL ANY)
