#include "analysis/counters/short_visits.h"

#include <cmath>

namespace mpitap::analysis {
namespace {

class ShortShare {
 public:
  explicit ShortShare(const Results& results) : longest_(kPeriodsOfLongVisit * results.sampled.period) {}

  void add(Time time, std::uint64_t visits) {
    all_ += static_cast<double>(time);
    if (share(time, visits) < static_cast<double>(longest_)) short_ += static_cast<double>(time);
  }
  double value() const { return share(short_, all_); }

 private:
  Time longest_;
  double all_ = 0;
  double short_ = 0;
};

}  // namespace

double shareInShortCalls(const Results& results) {
  ShortShare calls(results);
  for (const SiteProfile& site : results.profile.sites) {
    if (!results[site.site].outsideRun()) calls.add(site.time.total, site.calls);
  }
  return calls.value();
}

void markCountsOfShortPasses(Results& results) {
  ShortShare passes(results);
  for (const ComputeRegion& region : results.profile.regions) passes.add(region.time.total, region.passes);
  if (2 * passes.value() <= 1) return;
  double onCore = 0;
  for (const SystemProfile& rank : results.sampled.ranks)
    onCore += static_cast<double>(rank.counts.computing.time) + static_cast<double>(rank.counts.inMpi.time);
  for (RoutineProfile& routine : results.sampled.routines) {
    Counts& counts = routine.counts;
    counts.ofOtherCode = std::llround(static_cast<double>(counts.time) * (1 - share(counts.time, onCore)));
  }
}

}  // namespace mpitap::analysis
