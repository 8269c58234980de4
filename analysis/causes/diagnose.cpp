#include "analysis/causes/diagnose.h"

#include <algorithm>
#include <bit>
#include <functional>

#include "analysis/causes/describe.h"

namespace mpitap::analysis {
namespace {

// Only one thread of each rank is re-timed, and nothing tells when it joins the others. So this finds a rank
// whose other threads wait more in MPI than that one, and for which `also` holds.
bool waitsInOtherThreads(const Results& results, const std::function<bool(Rank)>& also) {
  std::vector<Time> waited(results.scope.job.ranks());
  for (const Wait& wait : results.waits) waited[wait.rank] += wait.time;
  return std::ranges::any_of(results.ranks, [&](const RankBreakdown& rank) {
    const Time ofOthers = waited[rank.rank] - rank.parts.waiting;
    return results.scope.job.processes[rank.rank].locations.size() > 1 && ofOthers > rank.parts.waiting &&
           ofOthers > kLeastGain * results.elapsed() && also(rank.rank);
  });
}

constexpr std::uint32_t only(std::size_t candidate) { return std::uint32_t{1} << candidate; }

}  // namespace

std::optional<Undiagnosed> obstacleOf(const Results& results) {
  if (std::ssize(results.ranks) < results.scope.job.ranks()) return Undiagnosed::SomeRanks;
  if (results.endsInStandstill()) return Undiagnosed::Unfinished;
  if (results.elapsed() == 0) return Undiagnosed::NoTime;
  // The waits of calls that were only counted or are lost would pass for work, unless a gap holds them.
  const auto muchUnrecorded = [&](const RankProfile& rank) {
    return (results.inPhase ? rank.paused : rank.hidden + rank.unknown) > kLeastGain * results.elapsed();
  };
  if (std::ranges::any_of(results.profile.ranks, muchUnrecorded) ||
      (results.scope.filtersTime() && results.scope.job.hasUnmarkedGaps()))
    return Undiagnosed::Unrecorded;
  const auto mostlyBlocked = [&](Rank rank) {
    const SystemProfile* const system = results.sampled.systemOf(rank);
    return system != nullptr && 2 * system->main.blocked() > results.elapsed();
  };
  if (waitsInOtherThreads(results, mostlyBlocked)) return Undiagnosed::OtherThreads;
  return std::nullopt;
}

Diagnoser::Diagnoser(const JobModel& model, std::vector<Candidate> candidates)
    : model_(model),
      candidates_(std::move(candidates)),
      leastGain_(leastGainOf(model.results)),
      all_(only(candidates_.size()) - 1),
      imbalance_(all_ & only(std::ranges::find(candidates_, CauseKind::Imbalance, &Candidate::kind) -
                             candidates_.begin())) {}

Scenario Diagnoser::scenarioOf(Set mended) const {
  const bool lasting = (mended & kLastingShared) != 0;
  Scenario scenario{.shareWork = lasting, .keepNoise = lasting, .removeExcess = mended == kExcessRemoved};
  for (std::size_t index = 0; index < candidates_.size(); ++index) {
    if ((mended & only(index)) != 0) scenario += candidates_[index].mended;
  }
  return scenario;
}

std::vector<Scenario> Diagnoser::firstScenarios() {
  for (std::size_t index = 0; index < candidates_.size(); ++index) {
    first_.push_back(only(index));
    if (index > 0)
      first_.push_back(only(index + 1) - 1);  // with those before, which often spares a second sweep
  }
  if (model_.balance != nullptr && !model_.balance->isNoise())
    first_.insert(first_.end(), {kExcessRemoved, kLastingShared});
  std::vector<Scenario> scenarios;
  for (const Set set : first_) scenarios.push_back(scenarioOf(set));
  return scenarios;
}

void Diagnoser::retimeAll(const std::vector<Set>& sets) {
  std::vector<Set> unknown;
  std::vector<Scenario> scenarios;
  for (const Set set : sets) {
    if (!gains_.try_emplace(set).second) continue;
    unknown.push_back(set);
    scenarios.push_back(scenarioOf(set));
  }
  const std::vector<Time> elapsed = retime(model_, scenarios).elapsed;
  for (std::size_t index = 0; index < unknown.size(); ++index)
    gains_[unknown[index]] = unchanged_ - elapsed[index];
}

// A candidate that gains nothing more once the more specific ones are mended only tells of their loss again.
Diagnoser::Set Diagnoser::dropThoseExplained(Set gaining) {
  std::vector<Set> prefixes;
  for (std::size_t index = 0; index < candidates_.size(); ++index)
    prefixes.push_back(gaining & (only(index + 1) - 1));
  retimeAll(prefixes);
  Set causes = 0;
  Set before = 0;
  for (std::size_t index = 0; index < prefixes.size(); ++index) {
    const Set prefix = prefixes[index];
    if (gains_[prefix] - gains_[before] > leastGainOf(model_.results, candidates_[index]))
      causes |= prefix & ~before;
    before = prefix;
  }
  return causes;
}

// Users can share out only the lasting part of an imbalance.
Diagnoser::Set Diagnoser::asUsersMend(Set set) const {
  return (set & imbalance_) == 0 || model_.balance->isNoise() ? set : (set & ~imbalance_) | kLastingShared;
}

Diagnoser::Set Diagnoser::withoutNoise(Set causes) const {
  const bool isNoise =
      (causes & imbalance_) != 0 && (model_.balance->isNoise() || gains_.at(kLastingShared) <= leastGain_);
  return isNoise ? causes & ~imbalance_ : causes;
}

// Two bottlenecks hide each other if mending both gains much more than the two gains alone.
std::vector<std::pair<std::size_t, std::size_t>> Diagnoser::findHiddenPairs(Set causes) {
  const auto alone = [&](std::size_t index) { return std::max<Time>(gains_[asUsersMend(only(index))], 0); };
  Time named = 0;
  for (std::size_t index = 0; index < candidates_.size(); ++index)
    named += (causes & only(index)) != 0 ? alone(index) : 0;
  retimeAll({asUsersMend(causes)});
  if (gains_[all_] - std::min(named, gains_[asUsersMend(causes)]) <= leastGain_) return {};
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  std::vector<Set> sets;
  for (std::size_t one = 0; one < candidates_.size(); ++one) {
    for (std::size_t other = one + 1; other < candidates_.size(); ++other) {
      const Set both = only(one) | only(other);
      if ((both & imbalance_) != 0 && model_.balance->isNoise()) continue;
      pairs.push_back(alone(one) >= alone(other) ? std::pair(one, other) : std::pair(other, one));
      sets.push_back(asUsersMend(both));
    }
  }
  retimeAll(sets);
  const auto together = [&](const auto& pair) {
    return gains_[asUsersMend(only(pair.first) | only(pair.second))];
  };
  const auto surplus = [&](const auto& pair) {
    return together(pair) - alone(pair.first) - alone(pair.second);
  };
  std::ranges::stable_sort(pairs, std::greater(), surplus);
  Set paired = 0;
  std::erase_if(pairs, [&](const auto& pair) {
    const Set both = only(pair.first) | only(pair.second);
    // Two causes that are named anyway are clearer apart, unless that leaves out much of their gain.
    const double least = (withoutNoise(causes) & both) == both ? kPartOfWorst * together(pair) : 0;
    if (surplus(pair) <= std::max<double>(leastGain_, least) || (paired & both) != 0) return true;
    paired |= both;
    return false;
  });
  return pairs;
}

RootCause Diagnoser::causeOf(std::size_t candidate) const {
  RootCause cause = describe(model_, candidates_[candidate]);
  cause.gain = gains_.at(only(candidate));
  if (cause.kind != CauseKind::Imbalance) return cause;
  cause.gain = std::min(cause.gain, gains_.at(kLastingShared));
  cause.removedGain = std::max(gains_.at(kExcessRemoved), cause.gain);
  if (cause.slowness.isSlowCore) cause.gain = cause.removedGain;  // a faster core gives nobody more work
  return cause;
}

Diagnosis Diagnoser::diagnose(std::span<const Time> gainsOfFirst, Time unchanged) {
  unchanged_ = unchanged;
  for (std::size_t index = 0; index < first_.size(); ++index) gains_[first_[index]] = gainsOfFirst[index];
  Set gaining = 0;
  for (std::size_t index = 0; index < candidates_.size(); ++index)
    gaining |= gains_[only(index)] > leastGainOf(model_.results, candidates_[index]) ? only(index) : 0;
  Set named = dropThoseExplained(gaining);

  const auto hiddenPairs = findHiddenPairs(named);
  // Noise is no cause. It is dropped only now, or its waits would be blamed on ranks that take turns.
  named = withoutNoise(named);

  const Results& results = model_.results;
  Diagnosis diagnosis = results.diagnosis;
  std::vector<RootCause>& causes = diagnosis.causes;
  for (const auto& [one, other] : hiddenPairs) {
    const Set both = only(one) | only(other);
    RootCause& cause = causes.emplace_back(causeOf(one));
    cause.hidden.push_back(causeOf(other));
    cause.jointGain = gains_[asUsersMend(both)];
    if (cause.gain <= leastGain_) {
      cause.gain = cause.jointGain;
      cause.removedGain = 0;
    }
    named &= ~both;
  }
  for (; named != 0; named &= named - 1) causes.push_back(causeOf(std::countr_zero(named)));
  std::ranges::stable_sort(causes, {},
                           [](const RootCause& cause) { return std::pair(-cause.gain, cause.kind); });
  if (causes.empty() && diagnosis.shareInMpi > kMostInMpi) diagnosis.unknown = Undiagnosed::Unexplained;
  if (causes.empty() && waitsInOtherThreads(results, [](Rank) { return true; }))
    diagnosis.unknown = Undiagnosed::OtherThreads;
  return diagnosis;
}

}  // namespace mpitap::analysis
