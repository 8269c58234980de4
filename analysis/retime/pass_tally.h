// Makes a worker's RankPasses, as the TimeProfiler goes through its ranks. It joins each sample to the main
// thread's pass or call in which it was taken.
#pragma once

#include <vector>

#include "analysis/retime/rank_passes.h"
#include "analysis/scope.h"
#include "analysis/timeline/phase_gate.h"
#include "support/outside_job/workers.h"

namespace mpitap::analysis {

class PassTally {
 public:
  PassTally(const Scope& scope, const trace::SampledCode& code, const Routines& routines, Span run);

  void beginRank(Rank rank);
  // Of the main thread. `region` is the caller's number for it.
  [[gnu::always_inline]] void add(std::uint32_t region, const Pass& pass) {
    if (hasGaps_) [[unlikely]]
      return addOutsideGaps(region, pass);
    addWhole(region, pass);
  }
  // Each of the rank's regions, then its sites, and then its end. Returns the main thread's passes.
  std::uint64_t endRegion(std::uint32_t region, RegionKey key, double shareOnPath);
  void addSite(CallSiteId site, Time time);
  void endRank(Time onPath, const Visits& visits);

  // All workers call it. The leader gets all of theirs, by rank.
  std::vector<RankPasses> gather(support::WorkerGroup& workers);

  GapTally gaps;

 private:
  struct Region {
    std::uint64_t passes = 0;
    std::array<Time, kLengthClasses> byLength{};
  };

  [[gnu::always_inline]] void addWhole(std::uint32_t region, const Pass& pass) {
    if (region >= regions_.size()) [[unlikely]]
      regions_.resize(region + 1);
    Region& sums = regions_[region];
    const unsigned length = lengthClassOf(pass.computing);
    if (pass.span.end >= nextSampleAt_) [[unlikely]]
      join(pass, region * kLengthClasses + length, sums.passes);
    sums.byLength[length] += pass.computing;
    sums.passes += pass.counts ? 1 : 0;
  }
  void addOutsideGaps(std::uint32_t region, Pass pass);
  void readSamples(Rank rank);
  void addSample(const JoinedSample& sample);
  bool isKept(const JoinedSample& sample) const;
  void join(const Pass& pass, std::uint32_t tallied, std::uint64_t number);

  const Scope& scope_;
  const trace::SampledCode& code_;
  const Routines& routines_;
  Span run_;
  bool hasGaps_;
  Time leastNotable_;
  std::size_t mostSamples_;
  std::vector<RankPasses> ranks_;

  // Of the rank being added.
  RankPasses rank_;
  std::vector<Region> regions_;
  absl::flat_hash_map<std::uint32_t, std::uint32_t> classes_;  // by the region's number and the length class
  std::vector<JoinedSample> samples_;
  float quantum_ = 0;  // a shorter sample is kept only by chance, and then stands for this much
  std::size_t joined_ = 0;
  Time nextSampleAt_ = kForever;
};

}  // namespace mpitap::analysis
