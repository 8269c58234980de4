// Where each rank's run begins. Times that users give count from the earliest of these.
#pragma once

#include <vector>

#include "trace/job.h"

namespace mpitap::trace {

struct RunStart {
  Time time;  // the end of its MPI_Init; without one, its first event, or else the earliest of the others'
  LocationId location;  // the thread that stands for the rank
  bool startedMpi = true;
};

// A rank's thread is the one that started MPI, or else its first; unless another communicates more than twice
// as often. By rank. All the job's processes call it.
std::vector<RunStart> findRunStarts(const Job& job);

// The thread that started MPI, or else the rank's first. For a rank that this process reads.
LocationId starterOf(const Job& job, Rank rank);

}  // namespace mpitap::trace
