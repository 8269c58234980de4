// mpitap's signal handler stands before the program's: for SIGBUS, which a store into a mapped tail gives
// once its file has been cut short, and for the signals that end a process. It passes on whatever is not its
// own. The program does not see it: sigaction, signal and their kin set and give the program's own action.
// It also stands before every other handler, to keep that off the stacks of signal_stacks.h.
#pragma once

#include "shim/back_end.h"

namespace mpitap::shim {

// All signals have the same filter.
void catchSignal(int number, SignalFilter filter);

// Call it before the first thread gets one of mpitap's stacks. It holds for handlers that are set later, too.
void standBeforeAllHandlers();

// Sends the calling thread a signal that it has just taken, with the same details. Returns false if it
// cannot.
bool sendAgain(int number, siginfo_t* info);

}  // namespace mpitap::shim
