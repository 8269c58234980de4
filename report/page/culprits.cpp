#include "report/page/culprits.h"

#include <set>

namespace mpitap::report {
namespace {

// By rank, whether a call that has not returned waits for it.
std::vector<bool> awaitedInHang(const Results& report) {
  std::set<RankSet> sets;
  for (const Unfinished& thread : report.hang.threads) {
    for (const BlockedOn& blocker : thread.blockedOn) sets.insert(blocker.ranks);
  }
  std::vector<bool> awaited(report.scope.job.ranks());
  for (const RankSet& ranks : sets) {
    for (const Rank rank : *ranks) awaited[rank] = true;
  }
  return awaited;
}

}  // namespace

std::vector<Rank> culpritsOf(const Results& report) {
  std::vector<Rank> ranks;
  std::vector<bool> named(report.scope.job.ranks());
  const auto add = [&](Rank rank) {
    if (report.scope.includes(rank) && !named[rank]) ranks.push_back(rank);
    named[rank] = true;
  };
  const auto addRoots = [&](const RootCause& cause) {
    const std::vector<Rank>& roots = cause.awaited.empty() ? cause.ranks : cause.awaited;
    if (roots.size() < report.ranks.size()) std::ranges::for_each(roots, add);
  };
  for (const RootCause& cause : report.diagnosis.causes) {
    addRoots(cause);
    std::ranges::for_each(cause.hidden, addRoots);
  }
  for (const std::vector<Rank>& cycle : report.hang.deadlocks) std::ranges::for_each(cycle, add);
  const std::vector<bool> awaited = awaitedInHang(report);
  for (const Unfinished& thread : report.hang.threads) {
    if (thread.signal != 0 || thread.killed.time != 0 || (!thread.inMpi() && awaited[thread.rank]))
      add(thread.rank);
  }
  return ranks;
}

std::vector<LocationId> firstRowsAndCulprits(const Results& report, std::size_t first, std::size_t culprits) {
  const Scope& scope = report.scope;
  std::set<LocationId> rows;
  for (LocationId location = 0; location < scope.job.locations.size() && rows.size() < first; ++location) {
    if (scope.includes(scope.job.locations[location].rank)) rows.insert(location);
  }
  const std::size_t most = rows.size() + culprits;
  const auto add = [&](Rank rank) {
    if (rows.size() < most && rank != kNoRank && scope.includes(rank)) rows.insert(scope.mainThread(rank));
  };
  std::ranges::for_each(culpritsOf(report), add);
  for (const Wait& wait : report.waits) add(wait.causeRank);
  return {rows.begin(), rows.end()};
}

}  // namespace mpitap::report
