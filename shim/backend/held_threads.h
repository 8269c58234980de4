// Without mpitap, a process is gone right after exit() has run its handlers. Its other threads must not run
// on while mpitap finishes: they could print, use what the destructors have destroyed, or exit with another
// status.
#pragma once

namespace mpitap::shim {

// A signal handler may call these.

// Stops the program's other threads. It leaves those that are in mpitap's own code just then, since they may
// hold its locks, so call it again once recording has stopped. It also leaves those without a large
// alternate stack, since they may have no room for the signal.
void holdOtherThreads();

// They stay for one more second, in which the process should end. After that they go on, in case the rest of
// exit() needs one of their locks.
void releaseThreadsSoon();

}  // namespace mpitap::shim
