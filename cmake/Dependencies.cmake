# Other people's libraries. CMAKE_PREFIX_PATH and PKG_CONFIG_PATH point at those from modules or Spack.
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(absl REQUIRED)
pkg_check_modules(DW REQUIRED IMPORTED_TARGET libdw libelf)
pkg_check_modules(ISAL REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)

# From version 11 on, fmt has moved fmt::format and fmt::join to other headers.
if(fmt_VERSION VERSION_GREATER_EQUAL 11)
  set_property(TARGET fmt::fmt APPEND PROPERTY INTERFACE_COMPILE_OPTIONS "SHELL:-include fmt/ranges.h" "SHELL:-include fmt/format.h")
endif()

# cpp-httplib has a CMake package if it was built with CMake, and a pkg-config file if with Meson.
find_package(httplib QUIET)
if(NOT httplib_FOUND)
  pkg_check_modules(HTTPLIB REQUIRED IMPORTED_TARGET cpp-httplib)
  add_library(httplib::httplib ALIAS PkgConfig::HTTPLIB)
endif()

# An interface target for a library of which we use only the headers.
function(mpitap_headers target header)
  find_path(${target}_INCLUDE_DIR ${header} REQUIRED)
  add_library(${target} INTERFACE)
  target_include_directories(${target} SYSTEM INTERFACE ${${target}_INCLUDE_DIR})
endfunction()

mpitap_headers(xxhash xxhash.h)
target_compile_definitions(xxhash INTERFACE XXH_INLINE_ALL)
mpitap_headers(unwind libunwind.h)

find_path(MPITAP_PROTOZERO protozero/pbf_writer.hpp DOC "The folder that holds protozero's headers")
if(NOT MPITAP_PROTOZERO)
  message(STATUS "protozero not found (-DMPITAP_PROTOZERO=FOLDER): there will be no Perfetto output")
endif()

# It enters the job, hidden, as the program may have another version.
mpitap_headers(zstd zstd.h)
find_library(ZSTD_ARCHIVE libzstd.a REQUIRED)
target_link_libraries(zstd INTERFACE ${ZSTD_ARCHIVE})
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -shared -nostdlib -o ${PROJECT_BINARY_DIR}/CMakeFiles/zstd-test.so
                        -Wl,-u,ZSTD_compress,-u,ZSTD_decompress,--exclude-libs,ALL,-z,text ${ZSTD_ARCHIVE}
                RESULT_VARIABLE failed ERROR_VARIABLE why)
if(failed)
  string(SUBSTRING "${why}" 0 400 why)
  message(FATAL_ERROR "${ZSTD_ARCHIVE} cannot be linked into a shared library. Build zstd with -fPIC (in Spack: "
                      "zstd cflags=-fPIC), and name its libzstd.a with -DZSTD_ARCHIVE=FILE.\n${why}")
endif()

find_path(OTF2_INCLUDE_DIR otf2/otf2.h REQUIRED)
find_library(OTF2_LIBRARY NAMES open-trace-format2 otf2 REQUIRED)
add_library(otf2 INTERFACE)
target_include_directories(otf2 SYSTEM INTERFACE ${OTF2_INCLUDE_DIR})
target_link_libraries(otf2 INTERFACE ${OTF2_LIBRARY})

# The job's process opens these by name when it needs them, and never links them.
find_library(UNWIND_LIBRARY unwind REQUIRED)
find_library(REMOTE_UNWIND_LIBRARY unwind-generic REQUIRED)
option(MPITAP_PORTABLE "Keep no folder of this machine; for scripts/build-tarball.sh" OFF)
option(MPITAP_WITH_PAPI "Record PAPI counters, if PAPI is found" ON)
find_path(PAPI_INCLUDE_DIR papi.h)
find_library(PAPI_LIBRARY papi)
if(MPITAP_WITH_PAPI AND PAPI_INCLUDE_DIR AND PAPI_LIBRARY)
  set(MPITAP_HAS_PAPI ON)
else()
  set(MPITAP_HAS_PAPI OFF)
endif()
