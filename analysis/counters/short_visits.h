// A loop can keep step with the samples, so that many in a row meet one place of it and its visits seem long.
// The calls tell where that cannot be true.
#pragma once

#include "analysis/results.h"

namespace mpitap::analysis {

// Of the job's time in MPI.
double shareInShortCalls(const Results& results);

// Marks the routines' counts as mixed if most computing lies in short passes.
void markCountsOfShortPasses(Results& results);

}  // namespace mpitap::analysis
