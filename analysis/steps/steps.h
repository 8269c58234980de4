// The program's repeating step, as one rank saw it. Steps are numbered from 0, and those that it did not
// record have no number.
#pragma once

#include <optional>
#include <tuple>
#include <vector>

#include "analysis/call_sites.h"
#include "analysis/gaps/gaps.h"
#include "analysis/steps/durations.h"

namespace mpitap::analysis {

struct Steps {
  struct Outlier {
    std::uint64_t step;
    Span span;
  };
  struct Change {
    std::uint64_t step;  // the first that is different
    Time time;
    Time before;  // the usual length of a step
    Time after;
  };

  // The step that is under way then.
  std::uint64_t numberAt(Time time) const;
  // For a time that is known only as well as a Series tells it: the change near it, or else its step's start.
  Time nearestStart(Time time, Span run) const;

  Rank rank = 0;
  CallSiteId site = kNoSite;      // the call that follows each step's longest computing
  Spread lengths;                 // but for the last step's and those at a gap, whose end nothing marks
  std::vector<Outlier> outliers;  // longest first
  std::optional<Change> change;
  std::uint64_t stride = 1;
  std::vector<Time> starts;  // of one step in each `stride`

  static auto fields(auto& s) {
    return std::tie(s.rank, s.site, s.lengths, s.outliers, s.change, s.stride, s.starts);
  }
};

// Takes the steps' starts one after another, and keeps a bounded number of them.
class StepTally {
 public:
  void add(Time start, const Gaps& gaps = {});
  std::uint64_t count() const { return count_; }
  Steps finish();  // without starts if gaps leave too few whole

 private:
  Steps steps_;
  Durations lengths_;
  std::uint64_t count_ = 0;
  std::uint64_t atGaps_ = 0;
  Time last_ = 0;
};

}  // namespace mpitap::analysis
