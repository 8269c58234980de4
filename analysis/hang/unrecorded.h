// Completes the open operations of a job with what its tails and digests say of the calls that were only
// counted.
#pragma once

#include "analysis/hang/open_operations.h"

namespace mpitap::analysis {

// Whether the events alone do not tell where the job stands.
bool hasUnrecordedCalls(const trace::Job& job);
// Whether a digest of version 2 stands for calls on windows or files, or for persistent collectives.
bool lacksNumbered(const trace::Job& job, Rank rank);

// One for each of a rank's locations.
using LiveThreads = std::vector<journal::LiveSnapshot>;

// `digested` takes the place of the tails for some ranks.
void addUnrecordedCalls(const Scope& scope, const std::map<Rank, LiveThreads>& digested,
                        OpenOperations& open);

}  // namespace mpitap::analysis
