// Sums one rank's samples.
#pragma once

#include "analysis/sampled/sampled_profile.h"

namespace mpitap::analysis {

struct RankTally {
  struct StackTime {
    StackId stack;  // up to the frame that is charged
    Activity activity;
    Time time;
  };
  struct FileTime {
    std::string path;
    StackId stack = trace::kNoStack;
    Time time = 0;
    static auto fields(auto& f) { return std::tie(f.path, f.stack, f.time); }
  };

  SystemProfile system;
  std::vector<StackTime> stacks;
  std::vector<FileTime> files;
  std::vector<std::pair<RoutineId, Counts>> counts;
  std::vector<LastSeen> lastSeen;  // one, if the rank did not finish
};

RankTally tallyRank(const Scope& scope, const trace::SampledCode& code, const Routines& routines, Rank rank,
                    Span span, const Visits& visits);

}  // namespace mpitap::analysis
