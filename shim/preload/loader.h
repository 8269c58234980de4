// Finds the process's MPI, and opens the back end for it.
#pragma once

#include <cstddef>

#include "shim/back_end.h"

namespace mpitap::shim {

Target route(std::size_t function, bool profiled, const void* caller);

Target routeFortran(std::size_t entry);

// Whether this process will be traced, should it start MPI.
bool mayTrace();

// Null while the process has no MPI, or if there is no back end for it.
const BackEnd* backEnd();

}  // namespace mpitap::shim
