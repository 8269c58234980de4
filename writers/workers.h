// Independent pieces of work, on the cores that this process may use.
#pragma once

#include <cstddef>
#include <functional>

namespace mpitap::writers {

std::size_t usableCores();

// Calls `work` with each index below `count`, lowest first. After an exception, starts no more and throws it.
void onAllCores(std::size_t count, const std::function<void(std::size_t)>& work);

}  // namespace mpitap::writers
