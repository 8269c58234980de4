// Libraries that are known by their files' names.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

namespace mpitap::support {

inline bool fileNameBegins(std::string_view path, std::initializer_list<std::string_view> prefixes) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

inline bool isCLibrary(std::string_view path) {
  return fileNameBegins(path, {"libc.so", "libc-2.", "libpthread.so", "libpthread-2.", "ld-linux", "ld-2."});
}

inline bool isMathLibrary(std::string_view path) {
  return fileNameBegins(path, {"libm.so", "libm-2.", "libmvec"});
}

// MPI's Fortran or C++ interface.
inline bool isLanguageBinding(std::string_view path) {
  return fileNameBegins(
      path, {"libmpi_mpifh", "libmpi_usempi", "libmpi_cxx", "libmpi_ilp64", "libmpi_ibm_mpifh",
             "libmpi_ibm_usempi", "libmpifort", "libmpichfort", "libmpicxx", "libmpichcxx", "libfmpich"});
}

// What MPIs talk through, in threads of their own too.
inline bool isMpiTransport(std::string_view path) {
  return fileNameBegins(path, {"libpmix.", "libucs.", "libucp.", "libuct", "libfabric.", "libpsm"});
}

// Their handler of SIGSEGV prints the stack, and ends the process.
inline bool printsCrashes(std::string_view path) {
  return fileNameBegins(path, {"libopen-pal", "libgfortran"});
}

}  // namespace mpitap::support
