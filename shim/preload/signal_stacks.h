// The sampler's timers send a signal, whose frame takes kilobytes. The stack that a thread is on may be a
// fiber's, with no room for that. So each thread gets an alternate stack from mpitap when it starts, and only
// a thread that has one gets a timer. The program does not see these stacks, and one that it sets itself
// wins.
#pragma once

namespace mpitap::shim {

// Gives the calling thread such a stack, unless it has one of the program's. From now on, a thread calls
// `beforeLoss` before it gives its stack up.
void useSignalStacks(void (*beforeLoss)());

bool hasSignalStack(int tid);

}  // namespace mpitap::shim
