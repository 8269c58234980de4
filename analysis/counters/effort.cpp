#include "analysis/counters/effort.h"

#include <algorithm>

#include "analysis/counters/short_visits.h"
#include "analysis/profile/ratios.h"

namespace mpitap::analysis {
namespace {

std::optional<Ratio> instructionsAndCycles(const std::vector<std::string>& counters) {
  for (const Ratio& ratio : ratiosAmong(counters)) {
    if (ratio.name == kInstructionsPerCycle) return ratio;
  }
  return std::nullopt;
}

// The calls tell the time outside MPI exactly, and the samples what share of it was in user mode.
Effort timeOfEffort(const Results& results, const RankBreakdown& rank) {
  const auto computing = static_cast<double>(rank.parts.computing);
  const SystemProfile* const system = results.sampled.systemOf(rank.rank);
  if (system == nullptr) return {.time = computing};
  using enum Activity;
  const ActivityTimes& main = system->main;
  const Time spinning = main.sum(PoolSpinning, LockSpinning, DeviceSpinning);
  Time outsideMpi = system->noCoreOutsideMpi - main.sum(NoCore, MpiRunning, MpiBlocked);
  for (const Time time : main.times) outsideMpi += time;
  return {.time = computing * share(main.sum(Running, Formatting, Pickling) + spinning, outsideMpi),
          .doubtfulTime = computing * share(spinning, outsideMpi),
          .inRuntimes = computing * share(main.sum(Formatting, Pickling) + spinning, outsideMpi)};
}

// These counts are exact, if they are one thread's and each call has its readings.
bool countAtCalls(const Results& results, Rank rank, const Ratio& counters, Effort& effort) {
  const RankProfile& profile = results.profile.ranks[rank];
  if (!results.complete() || results.inPhase || results.scope.job.processes[rank].locations.size() > 1)
    return false;
  for (const CounterSum& sum : profile.counters) {
    if (sum.counter == counters.numerator) effort.instructions = static_cast<double>(sum.computing);
    if (sum.counter == counters.denominator) effort.cycles = static_cast<double>(sum.computing);
  }
  // Time between polls and in calls without records is MPI's, but its counts are not.
  const double miscounted = static_cast<double>(profile.counted + profile.unknown) +
                            share(results.profile.reductions.spinning, results.ranks.size());
  return effort.instructions > 0 && effort.cycles > 0 && share(miscounted, effort.time) < kMostMiscounted;
}

bool countAtSamples(const Results& results, Rank rank, const Ratio& counters, double inShortCalls,
                    Effort& effort) {
  const SystemProfile* const system = results.sampled.systemOf(rank);
  if (system == nullptr) return false;
  const RankCounts& counts = system->counts;
  Counts all = counts.mainComputing;
  all.add(counts.mainInMpi);
  const std::optional<double> perCycle = counts.mainComputing.of(counters);
  if (!perCycle || !all.isWhole(counters.denominator) ||
      counts.mainComputing.time < kLeastSamplesOfEffort * results.sampled.period)
    return false;
  // Wherever the thread is, its core has the same frequency. So that holds even if the counts are mixed.
  const Counts::Count& cycles = all.byCounter[counters.denominator];
  effort.cycles = effort.time * share(cycles.value, cycles.time * (1 - share(counts.mainInKernel, all.time)));
  effort.instructions = effort.cycles * *perCycle;
  effort.doubtfulTime +=
      static_cast<double>(counts.mainInMpi.time) * (counts.mainInMpi.ofOtherCode > 0 ? 1 : inShortCalls);
  return effort.instructions > 0;
}

}  // namespace

Effort meanEffort(const Results& results, const std::function<bool(Rank)>& isChosen) {
  const std::optional<Ratio> atCalls = instructionsAndCycles(results.scope.job.counters);
  const std::optional<Ratio> atSamples = instructionsAndCycles(results.code.counters);
  const double inShortCalls = shareInShortCalls(results);
  Effort sum;
  double ranks = 0;
  for (const RankBreakdown& rank : results.ranks) {
    if (!isChosen(rank.rank)) continue;
    Effort own = timeOfEffort(results, rank);
    if (!(atCalls && countAtCalls(results, rank.rank, *atCalls, own)) &&
        !(atSamples && countAtSamples(results, rank.rank, *atSamples, inShortCalls, own)))
      return {};
    sum = {sum.time + own.time, sum.instructions + own.instructions, sum.cycles + own.cycles,
           sum.doubtfulTime + own.doubtfulTime, sum.inRuntimes + own.inRuntimes};
    ++ranks;
  }
  return sum.times(share(1, ranks));
}

std::optional<double> instructionRateOf(const Results& results, const trace::Frame& routine) {
  const std::optional<Ratio> counters = instructionsAndCycles(results.code.counters);
  const auto found = std::ranges::find(results.sampled.routines, routineNameOf(routine),
                                       [](const RoutineProfile& any) { return routineNameOf(any.frame); });
  if (!counters || found == results.sampled.routines.end() || !found->counts.of(counters->numerator))
    return std::nullopt;
  const Counts::Count& instructions = found->counts.byCounter[counters->numerator];
  return share(instructions.value, instructions.time);
}

std::optional<Factors> factorsOf(const Effort& reference, const Effort& compared, double mostDoubt) {
  if (std::min({reference.time, reference.cycles, compared.time, compared.cycles}) <= 0) return std::nullopt;
  Factors factors{.frequency = (compared.cycles / compared.time) / (reference.cycles / reference.time)};
  if (std::max(reference.doubtfulTime, compared.doubtfulTime) > mostDoubt) return factors;
  factors.instructions = reference.instructions / compared.instructions;
  factors.perCycle = (compared.instructions / compared.cycles) / (reference.instructions / reference.cycles);
  return factors;
}

}  // namespace mpitap::analysis
