// Names the routines in which some ranks spend what the others do not.
#pragma once

#include <vector>

#include "analysis/causes/causes.h"
#include "analysis/sampled/routines.h"

namespace mpitap::analysis {

// A sample's part in each of three times.
struct ComparedSample {
  StackId stack;
  double ofCause = 0;    // of the mean one of the cause's ranks, where the cause is
  double ofOthers = 0;   // of the mean other rank, in the same place
  double elsewhere = 0;  // of the mean rank, in the rest of the job
  int looks = 1;         // see JoinedSample
};

// The calls tell `time` and `othersTime` better than the samples do, so those are scaled to them. Nothing is
// named for a difference that chance explains.
std::vector<ChiefRoutine> findChiefRoutines(const Routines& routines,
                                            const std::vector<ComparedSample>& samples, double time,
                                            double othersTime);

}  // namespace mpitap::analysis
