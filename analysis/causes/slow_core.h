// Tells ranks that have more work from ranks that do the same work more slowly.
#pragma once

#include "analysis/results.h"

namespace mpitap::analysis {

// For an imbalance whose ranks, times and routines are known.
Slowness explainSlowness(const Results& results, const RootCause& imbalance);

}  // namespace mpitap::analysis
