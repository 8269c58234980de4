cmake_minimum_required(VERSION 3.21)
project(mpitap VERSION 0.1.0 DESCRIPTION "An MPI tracer for unchanged jobs" LANGUAGES C CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The build tree has the layout of the installed tree, so each part finds the others in one way.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(MPITAP_OTHER_PROCESSORS x86_64 aarch64)
if(NOT CMAKE_SYSTEM_PROCESSOR IN_LIST MPITAP_OTHER_PROCESSORS)
  message(FATAL_ERROR "mpitap runs on x86_64 and aarch64, and this is ${CMAKE_SYSTEM_PROCESSOR}")
endif()
list(REMOVE_ITEM MPITAP_OTHER_PROCESSORS ${CMAKE_SYSTEM_PROCESSOR})
add_compile_options(-fsigned-char -ffp-contract=off)  # so that all processors read a trace alike
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)

include(cmake/Layers.cmake)
include(cmake/Dependencies.cmake)
include(cmake/BackEnds.cmake)

foreach(folder support journal model collectors recorder wrappers shim trace writers finalize analysis report
               replay cli tests bench packaging)
  add_subdirectory(${folder})
endforeach()
