// The ranks that the report's causes and hangs point to.
#pragma once

#include <vector>

#include "analysis/results.h"
#include "report/vocabulary.h"

namespace mpitap::report {

// Those of the first cause come first. A cause that all ranks have points to none.
std::vector<Rank> culpritsOf(const Results& report);

// The first so many threads of the ranks asked about, and those of a few culprits and ranks that others wait
// for.
std::vector<LocationId> firstRowsAndCulprits(const Results& report, std::size_t first, std::size_t culprits);

}  // namespace mpitap::report
