// What the walkers must know of the samples beforehand: which loops sleep between their polls.
#pragma once

#include "analysis/sampled/routines.h"
#include "analysis/scope.h"

namespace mpitap::analysis {

// Fills Scope::sampled for the ranks that this process reads.
void surveySamples(Scope& scope, const trace::SampledCode& code, const Routines& routines);

}  // namespace mpitap::analysis
