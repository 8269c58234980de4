#pragma once

#include <functional>

namespace mpitap::support {

// Runs `work` in the calling thread, but on a stack of its own if the thread's is nearly used up.
void withEnoughStack(const std::function<void()>& work);

}  // namespace mpitap::support
