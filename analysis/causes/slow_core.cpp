#include "analysis/causes/slow_core.h"

#include <cmath>
#include <set>

#include "analysis/counters/effort.h"

namespace mpitap::analysis {
namespace {

void findHosts(const Results& results, const RootCause& cause, Slowness& slowness) {
  std::set<std::string> late;
  std::set<std::string> others;
  for (const RankBreakdown& rank : results.ranks)
    (cause.has(rank.rank) ? late : others).insert(results.scope.job.processes[rank.rank].host);
  slowness.hosts.assign(late.begin(), late.end());
  slowness.isWholeHosts = std::ranges::none_of(late, [&](const auto& host) { return others.contains(host); });
}

// Extra work that waits for memory adds few instructions. It shows in routines that the other ranks hardly
// run, or whose own rates explain the instructions that there are.
bool isExtraWork(const Results& results, const RootCause& cause, double extraInstructions) {
  double atOwnRates = 0;
  double shareOfCause = 0;
  for (const ChiefRoutine& routine : cause.routines) {
    if (share(routine.othersTime, routine.time) < 1 / kMostSlowdown) return true;
    if (const std::optional<double> rate = instructionRateOf(results, routine.frame)) {
      atOwnRates += *rate * static_cast<double>(routine.time - routine.othersTime);
      shareOfCause += routine.share;
    }
  }
  return atOwnRates > 0 && 2 * shareOfCause * extraInstructions > atOwnRates;
}

// Factors multiply, so their logarithms tell what part of the slowdown each explains.
bool isSameWork(const Results& results, const RootCause& cause, const Factors& factors, const Effort& late,
                const Effort& others) {
  const auto explainsLittle = [&](double factor) {
    return std::abs(std::log(factor)) <= kMostOfSameInstructions * std::log(late.time / others.time);
  };
  // Only samples tell a slow core from pauses, and from extra work that waits for memory.
  if (std::ranges::any_of(cause.ranks, [&](Rank rank) { return results.sampled.systemOf(rank) == nullptr; }))
    return false;
  if (explainsLittle(late.cycles / others.cycles)) return true;
  return factors.instructions && explainsLittle(*factors.instructions) &&
         !isExtraWork(results, cause, late.instructions - others.instructions);
}

// Returns how many large routines are slower on the late ranks, or 0 unless all are.
std::size_t routinesSlowerAlike(const Results& results, const RootCause& cause) {
  struct Means {
    double late = 0;
    double others = 0;
  };
  Means all;
  std::vector<Means> routines;
  for (const RoutineProfile& routine : results.sampled.routines) {
    Means& own = routines.emplace_back();
    for (const auto& [rank, time] : routine.selfByRank) {
      if (cause.has(rank)) {
        own.late += share(time, cause.ranks.size());
      } else {
        own.others += share(time, results.ranks.size() - cause.ranks.size());
      }
    }
    all = {all.late + own.late, all.others + own.others};
  }
  const double excess = share(all.late, all.others) - 1;
  std::erase_if(routines, [&](const Means& own) {
    return own.late < kLeastOfCause * all.late && own.others < kLeastOfCause * all.others;
  });
  const auto isAlike = [&](const Means& own) {
    const double ownExcess = share(own.late, own.others) - 1;
    return ownExcess >= kLeastOfSameSlowdown * excess && kLeastOfSameSlowdown * ownExcess <= excess;
  };
  return excess > 0 && excess < kMostSlowdown - 1 && std::ranges::all_of(routines, isAlike) ? routines.size()
                                                                                            : 0;
}

}  // namespace

Slowness explainSlowness(const Results& results, const RootCause& imbalance) {
  Slowness slowness;
  if (imbalance.lateChanges || imbalance.onDevice || imbalance.ranks.size() >= results.ranks.size())
    return slowness;
  findHosts(results, imbalance, slowness);
  const Effort late = meanEffort(results, [&](Rank rank) { return imbalance.has(rank); });
  const Effort others = meanEffort(results, [&](Rank rank) { return !imbalance.has(rank); });
  const auto excess = static_cast<double>(imbalance.time - imbalance.othersTime);
  const std::optional<Factors> factors = factorsOf(others, late, kMostOfSameInstructions * excess);
  if (!factors) {
    // With one rank on the host and one routine, any imbalance would look so.
    slowness.mayBeHost = slowness.isWholeHosts && slowness.hosts.size() == 1 &&
                         routinesSlowerAlike(results, imbalance) * imbalance.ranks.size() > 1;
    return slowness;
  }
  // The counters see only user mode, and only the run as a whole.
  const double inRuntimes = std::max(late.inRuntimes - others.inRuntimes, 0.0);
  if (late.time - others.time - inRuntimes < kNearlyAll * excess || excess <= 0) return slowness;
  slowness.factors = factors;
  slowness.isSlowCore = isSameWork(results, imbalance, *factors, late, others);
  return slowness;
}

}  // namespace mpitap::analysis
