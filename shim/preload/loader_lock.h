// The dynamic loader's own lock, which dlopen and dlclose hold, also while constructors run.
#pragma once

#include <functional>

namespace mpitap::shim {

// No other thread loads or unloads a module meanwhile, and `work` may call dlopen and dlsym. A lock of our
// own around those would deadlock with a constructor that calls MPI. The lock is recursive.
void withLoaderLock(const std::function<void()>& work);

}  // namespace mpitap::shim
