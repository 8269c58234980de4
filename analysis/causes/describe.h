// Finds what a cause's sentence needs: its ranks, routines, calls and file, and when it began.
#pragma once

#include "analysis/causes/candidates.h"

namespace mpitap::analysis {

// All but its gains.
RootCause describe(const JobModel& model, const Candidate& candidate);

}  // namespace mpitap::analysis
