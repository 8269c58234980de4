// Who may run on a host's cores.
#pragma once

#include "analysis/results.h"

namespace mpitap::analysis {

// For a rank that was often ready to run and had no core.
CoreShortage explainShortage(const Results& results, Rank rank);

// How many of the cores within the rank's reach no rank on its host is bound to.
int unusedCores(const trace::Job& job, Rank rank);

}  // namespace mpitap::analysis
