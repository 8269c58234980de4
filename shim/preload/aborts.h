// The ways to end a process that run no exit handler and raise no signal: _exit, and the abort by which MPI
// has the launcher kill the job after a fatal error.
#pragma once

namespace mpitap::shim {

// From now on, a thread calls `tell` before any of those. Call it once MPI has started, and loaded its parts.
void watchAborts(void (*tell)(bool isCertain));

}  // namespace mpitap::shim
