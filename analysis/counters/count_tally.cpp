#include "analysis/counters/count_tally.h"

#include <algorithm>
#include <cmath>

#include "analysis/thresholds.h"

namespace mpitap::analysis {
namespace {

std::int64_t partOfCount(std::int64_t count, double part) {
  return part >= 1 ? count : std::llround(part * static_cast<double>(count));
}

double rateOf(const Counts& counts, std::size_t counter) {
  return counts.of(counter) ? share(counts.byCounter[counter].value, counts.byCounter[counter].time) : 0;
}

// The time of some code's samples, and of those that follow one of its own.
struct Succession {
  double all = 0;
  double repeated = 0;

  // If its visits are short, the time between two of its samples is like any other time of the thread.
  double shareOfOtherCode(double ofThread) const {
    const double byChance = share(all, ofThread);
    const double repeats = share(repeated, all);
    return repeats - byChance >= kLeastPersistence * (1 - byChance) ? 0 : 1 - byChance;
  }
};

}  // namespace

CountTally::Place CountTally::placeOf(const trace::Sample& sample, bool ofMain) const {
  if (routines_.endsInMpi(sample.stack)) return kInMpi;
  const StackId charged = routines_.chargedIn(sample.stack);
  const bool counts = charged != trace::kNoStack && countsForRoutine(routines_.activityOf(sample), ofMain);
  return counts ? routines_.routineOf(charged) : kInNoRoutine;
}

void CountTally::add(const trace::Sample& sample, bool ofMain, Span asked) {
  using enum trace::ThreadState;
  if (sample.state == NoCore || sample.state == Asleep || sample.state == Blocked) return;
  const Place place = placeOf(sample, ofMain);
  Place before = std::exchange(previous_.try_emplace(sample.thread, place).first->second, place);
  const Time length = asked.overlap({sample.time - sample.length, sample.time});
  if (length <= 0) return;
  if (ofMain && sample.state != Running) mainInKernel_ += length;
  Transitions& transitions = ofMain ? ofMain_ : ofOthers_;
  // A sample is also long if its timer came late, and then it follows its true predecessor.
  if (sample.length <= period_) {
    transitions.singlePeriods[{before, place}] += length;
  } else if (isThinned_) {
    before = place;
  }
  Counts counts{std::vector<Counts::Count>(counters_), length};
  for (std::size_t counter = 0; counter < sample.counts.size(); ++counter) {
    if (sample.counts[counter] != journal::kNotCounted)
      counts.byCounter[counter] = {partOfCount(sample.counts[counter], share(length, sample.length)), length};
  }
  transitions.counts[{before, place}].add(counts);
}

std::map<CountTally::Place, Counts> CountTally::shareOut(const Transitions& transitions) const {
  std::map<Place, Counts> models;  // for the rates: within the place, or else on the ways to and from it
  for (const auto& [places, counts] : transitions.counts) {
    for (const Place place : {places.first, places.second}) {
      if (places.first == places.second || !transitions.counts.contains({place, place}))
        models[place].add(counts);
    }
  }
  std::map<Place, Counts> sums;
  for (const auto& [places, counts] : transitions.counts) {
    const auto [before, place] = places;
    Counts own = counts;
    Counts earlier{std::vector<Counts::Count>(counters_)};
    for (std::size_t counter = 0; counter < counters_; ++counter) {
      const double rateBefore = rateOf(models[before], counter);
      const double rates = rateBefore + rateOf(models[place], counter);
      std::int64_t& value = own.byCounter[counter].value;
      value -= earlier.byCounter[counter].value = partOfCount(value, rates > 0 ? rateBefore / rates : 0.5);
    }
    sums[place].add(own);
    sums[before].add(earlier);
  }

  std::map<Place, Succession> successions;
  double all = 0;
  for (const auto& [places, time] : transitions.singlePeriods) {
    all += static_cast<double>(time);
    successions[places.second].all += static_cast<double>(time);
    if (places.first == places.second) successions[places.second].repeated += static_cast<double>(time);
  }
  for (const auto& [place, succession] : successions)
    sums[place].ofOtherCode = partOfCount(sums[place].time, succession.shareOfOtherCode(all));
  return sums;
}

std::pair<RankCounts, std::vector<std::pair<RoutineId, Counts>>> CountTally::finish() const {
  RankCounts rank{.mainInKernel = mainInKernel_};
  std::vector<std::pair<RoutineId, Counts>> routines;
  for (const Transitions* const transitions : {&ofMain_, &ofOthers_}) {
    for (const auto& [place, counts] : shareOut(*transitions)) {
      (place == kInMpi ? rank.inMpi : rank.computing).add(counts);
      if (transitions == &ofMain_) (place == kInMpi ? rank.mainInMpi : rank.mainComputing).add(counts);
      if (place < kInNoRoutine) routines.emplace_back(place, counts);
    }
  }
  return {std::move(rank), std::move(routines)};
}

}  // namespace mpitap::analysis
