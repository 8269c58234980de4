// Without mpitap, a process is gone right after exit() has run its handlers, and no later signal changes how
// it ends. So while mpitap finishes, the exiting thread blocks them all. SIGTERM or SIGINT only makes mpitap
// hurry, whatever the program has done with these two, and the rank then exits with its own status.
#pragma once

#include <chrono>

namespace mpitap::shim {

// A signal handler may call these.

void blockSignalsAtExit();

// Whether one of the two came at least so long ago. The time counts from the first call that finds it.
bool wasToldToEnd(std::chrono::nanoseconds ago = {});

// Gives the two back to the program, in case the rest of exit() hangs.
void restoreEndingSignals();

}  // namespace mpitap::shim
