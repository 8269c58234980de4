// Shares one rank's sampled counts among its routines.
//
// A sample has what was counted since its thread's previous one. If both are in one routine, that gives the
// routine's rate. Otherwise the thread went from one routine to the other in between, and the two share the
// counts in proportion to their rates. So nothing is lost, and a busy routine's counts do not spill into an
// idle one that follows it.
#pragma once

#include <map>
#include <utility>
#include <vector>

#include "analysis/counters/counts.h"
#include "analysis/sampled/routines.h"

namespace mpitap::analysis {

class CountTally {
 public:
  CountTally(const trace::SampledCode& code, const Routines& routines, Rank rank)
      : routines_(routines),
        counters_(code.counters.size()),
        period_(code.periods[rank]),
        isThinned_(code.thinned[rank] != 0) {}

  // Takes each of the rank's samples. Only their parts within `asked` count.
  void add(const trace::Sample& sample, bool ofMain, Span asked);
  std::pair<RankCounts, std::vector<std::pair<RoutineId, Counts>>> finish() const;

 private:
  using Place = RoutineId;  // or one of these two
  static constexpr Place kInMpi = ~Place{0};
  static constexpr Place kInNoRoutine = kInMpi - 1;

  // Sums by the places of a sample's predecessor and of itself.
  struct Transitions {
    std::map<std::pair<Place, Place>, Counts> counts;
    std::map<std::pair<Place, Place>, Time> singlePeriods;  // the time of samples of one period
  };

  Place placeOf(const trace::Sample& sample, bool ofMain) const;
  std::map<Place, Counts> shareOut(const Transitions& transitions) const;

  const Routines& routines_;
  std::size_t counters_;
  Time period_;
  bool isThinned_;
  std::map<std::uint32_t, Place> previous_;  // by thread
  Transitions ofMain_;
  Transitions ofOthers_;
  Time mainInKernel_ = 0;
};

}  // namespace mpitap::analysis
