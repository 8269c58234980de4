// Works out how much one rank computed in the job's gaps, and when. Its totals tell how much, and its samples
// when. A rank that went on recording meanwhile tells how much by its passes.
#pragma once

#include <tuple>
#include <vector>

#include "analysis/sampled/routines.h"
#include "analysis/scope.h"
#include "trace/read/rank_reader.h"

namespace mpitap::analysis {

struct RankGaps {
  struct Stretch {
    double computing = 0;  // as a share of it
    double samples = 0;
  };
  struct Site {
    CallSiteId site;
    std::uint64_t calls;
    Time time;
    std::uint64_t bytes;
  };

  std::vector<Stretch> stretches;  // none if the run has no gaps
  std::vector<Site> sites;         // the main thread's counted calls, whatever the time filter
  bool byTotals = false;           // the time filter has nearly all of those, and so the profile has them

  static auto fields(auto& g) { return std::tie(g.stretches, g.sites, g.byTotals); }
};

class GapTally {
 public:
  // Of the rank's own gaps, within the filters. The rest of them is computing.
  struct Split {
    Time inMpi = 0;
    Time unknown = 0;
    bool byTotals = false;
  };

  GapTally(const Scope& scope, const trace::SampledCode& code, const Routines& routines, Span run);

  const Stretches& stretches() const { return stretches_; }
  bool liesInOwnGaps(Rank rank, const trace::Total& total) const;

  // Both are of the main thread. `counts` is what the filters leave of the span.
  void addOwnGap(Span span, Time counts);
  void addRecorded(Time computing) { recorded_ += computing; }
  // `whole` is the rank's run as far as its totals cover it, whatever the filters.
  Split endRank(Rank rank, Span whole, const std::vector<trace::Total>& totals);
  RankGaps take() { return std::exchange(rank_, {}); }

 private:
  struct Sampled;

  Sampled readSamples(Rank rank, const Gaps& own) const;
  Time addSites(Rank rank, const std::vector<trace::Total>& totals);
  void spread(const Sampled& sampled, Span run, Time computing);

  const Scope& scope_;
  const trace::SampledCode& code_;
  const Routines& routines_;
  Stretches stretches_;

  // Of the rank being added.
  std::vector<Span> own_;
  Time ownThatCounts_ = 0;
  Time recorded_ = 0;
  RankGaps rank_;
};

}  // namespace mpitap::analysis
