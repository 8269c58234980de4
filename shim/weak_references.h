// Programs such as mpi4py test weak references to learn which functions their MPI has. The preloaded library
// exports the names of every MPI that it serves, and so would answer yes for all.
#pragma once

namespace mpitap::shim {

// In the modules loaded so far, resets to null each weak reference that leads into this library and
// for whose name `findElsewhere` returns null.
void withdrawWeakReferences(void* (*findElsewhere)(const char* name));

}  // namespace mpitap::shim
