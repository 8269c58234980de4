// Lets the sampling thread see whether another thread is in an MPI call, with no lock and at no cost to the
// call.
#pragma once

#include <cstdint>
#include <optional>

namespace mpitap::recorder {

// A thread calls this with its count of open calls, which must never be freed, and with null when it ends.
void showCallsToSampler(const std::uint8_t* openCalls);

// Nothing for a thread that has made no call.
std::optional<bool> isInMpiCall(int tid);

}  // namespace mpitap::recorder
