#include "analysis/hang/standstill.h"

#include <algorithm>

namespace mpitap::analysis {

Time reachedByAll(const Scope& scope, const OpenOperations& open) {
  Time reached = kForever;
  for (Rank rank = 0; rank < scope.job.ranks(); ++rank) {
    const OpenOperations::Position& position = open.threads[scope.mainThread(rank)].position;
    if (scope.job.processes[rank].endedEarly() && scope.sites.role(position.site) != model::Role::End)
      reached = std::min(reached, position.since);
  }
  return reached;
}

bool hasFailed(const Results& results) {
  const Hang& hang = results.hang;
  if (hang.threads.empty()) return false;
  const auto isLost = [&](const Unfinished& thread) {
    return thread.signal != 0 || thread.killed.time != 0 || thread.state == ThreadState::Exited ||
           results[thread.site].function == "MPI_Abort";
  };
  const Time longestStep = results.steps ? results.steps->lengths.most : 0;
  return !hang.deadlocks.empty() || std::ranges::any_of(hang.threads, isLost) ||
         hang.lastSeen - hang.reachedByAll > std::max(kLeastStandstill, kTimesLongerThanUsual * longestStep);
}

}  // namespace mpitap::analysis
