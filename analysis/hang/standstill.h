// Where the useful part of an unfinished job ends, and whether the job had failed by then.
#pragma once

#include "analysis/hang/open_operations.h"
#include "analysis/results.h"

namespace mpitap::analysis {

// The last instant that all ranks' main threads got to. One that is in MPI_Finalize has got to the end.
Time reachedByAll(const Scope& scope, const OpenOperations& open);

// Whether it deadlocked, lost a rank or stood still, and was not just ended or looked at on its way.
bool hasFailed(const Results& results);

}  // namespace mpitap::analysis
