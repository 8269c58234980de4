// Lets the sampling thread see whether another thread is in an MPI call, with no lock and at no cost to the
// call.
#pragma once

#include <optional>

namespace mpitap::recorder {

class Recorder;

// A thread calls this when it takes a recorder, and with null when it gives that back.
void showRecorderToSampler(const Recorder* recorder);

// Nothing for a thread that has made no call.
std::optional<bool> isInMpiCall(int tid);

}  // namespace mpitap::recorder
