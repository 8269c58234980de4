// mpitap's signal handler stands before the program's: for SIGBUS, which a store into a mapped tail gives
// once its file has been cut short, and for the signals that end a process. It passes on whatever is not its
// own. The program does not see it: sigaction, signal and their kin set and give the program's own action.
#pragma once

#include "shim/back_end.h"

namespace mpitap::shim {

// All signals have the same filter.
void catchSignal(int number, SignalFilter filter);

}  // namespace mpitap::shim
