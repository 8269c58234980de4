#pragma once

#include <string>

namespace mpitap::trace {

// A C++ name, or that of a procedure of a Fortran module, as the source spells it. A compiler's copy or part
// of a function, such as an OpenMP region, has the function's name. Others stay as they are.
// A very long name loses its template arguments and parameters: "Kernel<>::run(#1f0c93ab)".
std::string demangle(const std::string& symbol);

}  // namespace mpitap::trace
