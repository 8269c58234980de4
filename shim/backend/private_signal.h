// The signal by which mpitap interrupts the program's threads. It is the one that the C library keeps for
// making setuid reach all threads (see nptl(7)). The library lets no program handle it, block it or wait for
// it, and its own handler ignores one that does not come from tkill. So the program never meets ours.
#pragma once

#include <csignal>

namespace mpitap::shim {

// Runs in the handler. Returns false if the signal is not meant for it.
using PrivateSignalUser = bool (*)(const siginfo_t& info, const void* context);

// Returns false if the signal cannot be had. The process must have started a thread.
bool catchPrivateSignal(PrivateSignalUser user);

}  // namespace mpitap::shim
