// The POP efficiencies, of the run or of one phase.
#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <string>
#include <vector>

#include "analysis/retime/scenario.h"
#include "analysis/scope.h"
#include "analysis/steps/durations.h"

namespace mpitap::analysis {

// Each from 0 to 1.
struct Efficiency {
  double parallel = 1;
  double loadBalance = 1;
  double communication = 1;
  double serialisation = 1;
  double transfer = 1;
};

// `computing` has each rank's time outside MPI; `ideal` is the time on a network that costs nothing.
Efficiency efficiencyOf(const std::vector<Time>& computing, Time ideal, Time elapsed);

struct Phase {
  std::uint32_t id;  // into Job::phases
  Rank ranks;        // that entered it
  Time elapsed;      // the longest that any of them spent in it
  Efficiency efficiency;
  Spread visits;              // of all ranks; the count is the most that one has
  bool hasEfficiency = true;  // not if much of it was only counted
};

// Sums what each thread does inside each named phase.
class PhaseTally {
 public:
  explicit PhaseTally(const Scope& scope) : scope_(scope) {}

  // Each thread's come in order, with its clock on the ideal network.
  void add(const RetimedMark& mark);
  // Longest first. Uses the sums up.
  std::vector<Phase> takePhases();

 private:
  struct Sums {
    Time time = 0;
    Time computed = 0;
    Time ideal = 0;
    Time notRecorded = 0;
    std::uint64_t visits = 0;
  };
  struct Visit {
    int depth = 0;  // a phase may be entered inside itself
    Sums entered;
  };
  using Key = std::pair<std::uint32_t, LocationId>;

  void add(const Key& key, const Sums& from, const Sums& to);

  const Scope& scope_;
  absl::flat_hash_map<Key, Visit> open_;
  absl::btree_map<Key, Sums> sums_;
  absl::flat_hash_map<std::uint32_t, Durations> visits_;  // by phase
};

}  // namespace mpitap::analysis
