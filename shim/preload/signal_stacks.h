// The sampler's timers and the exit send a signal, whose frame takes kilobytes. The stack that a thread is on
// may be a fiber's, with no room for that. So each thread gets an alternate stack from mpitap when it starts,
// and only a thread that has one gets a timer. The program does not see these stacks, its handlers do not
// run on them, and a stack that it sets itself wins.
#pragma once

#include <csignal>

namespace mpitap::shim {

// Gives the calling thread such a stack, unless it has one of the program's. From now on, a thread calls
// `beforeLoss` before it gives its stack up.
void useSignalStacks(void (*beforeLoss)());

bool hasSignalStack(int tid);

// Whether it has that, or a large one of the program's. This will do for the exit's one signal.
bool hasAnyLargeSignalStack(int tid);

// Call it before each handler of the program's. Returns true if that must not run now, because the kernel has
// put the signal on mpitap's stack. The signal then comes again, on the stack that it would have had.
bool divertFromSignalStack(int number, siginfo_t* info, void* context, bool isFault);

}  // namespace mpitap::shim
