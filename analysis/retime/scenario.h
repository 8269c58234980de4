// A scenario says how the durations in a trace are to be edited. The re-timer tells how long the job then
// takes.
#pragma once

#include <bitset>
#include <vector>

#include "analysis/retime/graph_records.h"
#include "analysis/retime/rank_passes.h"

namespace mpitap::analysis {

// Each number is a factor for a time. As it stands, it changes nothing.
struct Scenario {
  static Scenario idealNetwork();

  // Adds the other's edits.
  Scenario& operator+=(const Scenario& other);
  Scenario& drop(DependencyKind kind);

  // Computing.
  std::bitset<kUses> removedUses;
  std::vector<float> classes;  // as Workload::classes, or empty
  bool evenThreads = false;    // each rank's threads share its work evenly
  bool enoughCores = false;
  bool shareWork = false;     // among the ranks; see Balance
  bool keepNoise = false;     // where the work is shared
  bool removeExcess = false;  // the late ranks do no more than the others

  // Calls.
  double calls = 1;
  std::vector<double> sites;  // by CallSiteId, or empty. It applies to a call's time apart from waiting
  std::bitset<kDependencyKinds> dropped;
};

// A thread enters or leaves a phase. The first three times are sums over what counts of its real run so far.
struct RetimedMark {
  LocationId location;
  std::uint32_t phase;
  bool begins;
  Time elapsed;
  Time computed;
  Time notRecorded;  // of that
  Time clock;        // in the scenario
};

}  // namespace mpitap::analysis
