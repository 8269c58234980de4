// Chooses a job's root causes among the candidates, by what the re-timer says that mending them gains.
#pragma once

#include <map>
#include <vector>

#include "analysis/causes/candidates.h"

namespace mpitap::analysis {

// Why the trace cannot tell, if that is known before anything is re-timed.
std::optional<Undiagnosed> obstacleOf(const Results& results);

class Diagnoser {
 public:
  Diagnoser(const JobModel& model, std::vector<Candidate> candidates);

  // Those that it needs in any case. The caller re-times them, together with its own.
  std::vector<Scenario> firstScenarios();
  // `unchanged` is the elapsed time of the empty scenario.
  Diagnosis diagnose(std::span<const Time> gainsOfFirst, Time unchanged);

 private:
  using Set = std::uint32_t;  // a bit for each candidate that is mended
  static constexpr Set kExcessRemoved = Set{1} << 31;
  // Evening out every pass explains all waits for uneven work, but users can only share what lasts.
  static constexpr Set kLastingShared = Set{1} << 30;

  Scenario scenarioOf(Set mended) const;
  void retimeAll(const std::vector<Set>& sets);
  Set dropThoseExplained(Set gaining);
  std::vector<std::pair<std::size_t, std::size_t>> findHiddenPairs(Set causes);
  Set asUsersMend(Set set) const;
  Set withoutNoise(Set causes) const;
  RootCause causeOf(std::size_t candidate) const;

  const JobModel& model_;
  std::vector<Candidate> candidates_;
  Time leastGain_;
  Time unchanged_ = 0;
  Set all_;
  Set imbalance_;  // empty if that is no candidate
  std::vector<Set> first_;
  std::map<Set, Time> gains_{{0, 0}};
};

}  // namespace mpitap::analysis
