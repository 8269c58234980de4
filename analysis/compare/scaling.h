// Runs of several sizes side by side: what the further ranks gain, and which code keeps them from more.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/compare/code_key.h"
#include "analysis/counters/effort.h"
#include "analysis/results.h"

namespace mpitap::analysis {

// What is kept of a run, so that only one need be open at a time.
struct ScalingRun {
  struct Code {
    std::string function;  // empty for a routine
    trace::Frame frame;
    Time time = 0;  // of the mean rank
  };

  ScalingRun(const Results& results, std::string summaryWords);

  std::string folder;
  std::string program;
  std::string summary;  // that of its report, which the caller puts into words
  Rank ranks;
  Time elapsed;
  TimeBreakdown mean;
  Efficiency parts;
  bool complete;
  bool sampled;
  bool lacksCores;                                         // that is its first cause
  Time withoutCore = 0;                                    // of the mean rank's main thread
  std::map<std::pair<CodeKey, std::uint64_t>, Code> code;  // a call also goes by its line
  Effort effort;                                           // of the mean rank

  // Against the smallest run.
  double speedup = 1;
  double efficiency = 1;
  double computation = 1;          // the computing that it should have needed, over what it did
  std::optional<Factors> factors;  // of `computation`, if counters tell
};

struct ScalingCode {
  std::string function;
  trace::Frame frame;
  std::vector<Time> times;  // by run
  Time excess;              // in the largest run, beyond what it would take if it scaled
};

struct Scaling {
  // With `weak`, each rank is meant to have the same work in all runs; otherwise all ranks together.
  Scaling(std::vector<ScalingRun> all, bool isWeak);

  // The share of the smallest run's time that this one would take if all scaled.
  double idealShare(const ScalingRun& run) const { return weak ? 1 : share(runs.front().ranks, run.ranks); }

  bool weak;
  std::vector<ScalingRun> runs;  // smallest first
  std::vector<ScalingCode>
      routines;  // those with an excess, largest first; none unless all runs have samples
  std::vector<ScalingCode> calls;
};

}  // namespace mpitap::analysis
