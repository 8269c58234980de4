#include "analysis/waits/efficiency.h"

#include <numeric>

namespace mpitap::analysis {

Efficiency efficiencyOf(const std::vector<Time>& computing, Time ideal, Time elapsed) {
  if (computing.empty() || elapsed <= 0) return {};
  const auto ratio = [](double part, double whole) { return whole > 0 ? part / whole : 1; };
  const double mean = std::accumulate(computing.begin(), computing.end(), 0.0) / computing.size();
  const Time most = std::min(std::ranges::max(computing), elapsed);
  // Ranks enter a phase at other times on the ideal network, which can move time into it.
  ideal = std::clamp(ideal, most, elapsed);
  return {.parallel = ratio(mean, elapsed),
          .loadBalance = ratio(mean, most),
          .communication = ratio(most, elapsed),
          .serialisation = ratio(most, ideal),
          .transfer = ratio(ideal, elapsed)};
}

void PhaseTally::add(const RetimedMark& mark) {
  const Sums now{mark.elapsed, mark.computed, mark.clock, mark.notRecorded};
  const Key key{mark.phase, mark.location};
  Visit& visit = open_[key];
  if (mark.begins) {
    if (visit.depth++ == 0) visit.entered = now;
  } else if (--visit.depth == 0) {
    if (scope_.includes(scope_.job.locations[mark.location].rank) && now.time > visit.entered.time)
      add(key, visit.entered, now);
    open_.erase(key);
  }
}

void PhaseTally::add(const Key& key, const Sums& from, const Sums& to) {
  Sums& sums = sums_[key];
  sums = {sums.time + to.time - from.time, sums.computed + to.computed - from.computed,
          sums.ideal + to.ideal - from.ideal, sums.notRecorded + to.notRecorded - from.notRecorded,
          sums.visits + 1};
  visits_[key.first].add(to.time - from.time);
}

std::vector<Phase> PhaseTally::takePhases() {
  std::vector<Phase> phases;
  std::vector<Time> computing;
  for (auto at = sums_.begin(); at != sums_.end();) {
    const std::uint32_t phase = at->first.first;
    const auto inRank = [&](Rank rank) {
      return at != sums_.end() && at->first.first == phase &&
             scope_.job.locations[at->first.second].rank == rank;
    };
    Sums most;
    computing.clear();
    while (at != sums_.end() && at->first.first == phase) {
      // Of a rank's threads, the one that was longest in the phase stands for it.
      Sums longest;
      for (const Rank rank = scope_.job.locations[at->first.second].rank; inRank(rank);
           at = sums_.erase(at)) {
        if (at->second.time > longest.time) longest = at->second;
      }
      computing.push_back(longest.computed - longest.notRecorded);
      most = {std::max(most.time, longest.time), 0, std::max(most.ideal, longest.ideal),
              std::max(most.notRecorded, longest.notRecorded), std::max(most.visits, longest.visits)};
    }
    phases.push_back({phase, static_cast<Rank>(computing.size()), most.time,
                      efficiencyOf(computing, most.ideal, most.time), visits_[phase].spread(),
                      most.notRecorded <= kLeastGain * most.time});
    phases.back().visits.count = most.visits;
    visits_.erase(phase);
  }
  std::ranges::sort(phases, {}, [](const Phase& phase) { return std::pair(-phase.elapsed, phase.id); });
  return phases;
}

}  // namespace mpitap::analysis
