// What each pass of each rank's main thread consists of, as far as the samples tell. Scenarios are worked out
// from this, at the leader.
#pragma once

#include <array>
#include <bit>
#include <functional>
#include <set>
#include <vector>

#include "analysis/gaps/gap_load.h"
#include "analysis/results.h"
#include "analysis/retime/rank_passes.h"

namespace mpitap::analysis {

// Whether a call needs another rank, and so is held up when that one has no core.
enum Company : std::uint8_t { kWithPeer, kAlone };
template <class Value>
using ByCompany = std::array<Value, 2>;

// A rank's time in something, and the part of it on the critical path.
struct Spent {
  double all = 0;
  double onPath = 0;

  void add(const Spent& other, double part = 1) {
    all += part * other.all;
    onPath += part * other.onPath;
  }
};

// The part of a time in which a thread can lose its core, if it is blocked for so much of that time.
constexpr double exposedToQueueing(double time, double blocked) {
  return time - (1 - kChanceOfRareQueueing) * blocked;
}

class Workload {
 public:
  static constexpr std::uint32_t kOtherRegions = ~0U;

  struct Class {
    Rank rank = kNoRank;
    std::uint32_t region = kOtherRegions;  // into `regions`
    unsigned length = 0;                   // or, in the gaps, its first stretch
    Spent spent;
    ByUse<float> uses;  // shares of its time on a core, or blocked
    float heldUp = 0;   // one more such share: waiting for threads that have no core
    float queued = 0;   // the share of all its time in which it had no core
    float work = 0;     // the share of all its time that another rank could take over
  };

  struct RankLoad {
    std::uint32_t firstClass = 0;  // which stands for the rank's other regions
    double queued = 0;             // the share of its computing in which it had no core
    ByCompany<double> stalled{};   // the same of its transfer, in which it or the call's peer had none
    double queuedInRest = 0;       // its time without a core in the rest of the gaps
    double busyThreads = 1;        // the share of its threads that work while its main thread does
    ByUse<Spent> uses;
    Spent noCore;
    std::vector<std::pair<CallSiteId, Spent>> transfers;

    Spent work() const;
  };

  Workload(const Results& results, std::vector<RankPasses> passes);

  [[gnu::always_inline]] std::uint32_t classOf(Rank rank, std::uint32_t region, Time computing) const {
    if (region == kOtherRegions) return ranks[rank].firstClass;
    const Row row = rows_[rank * regions.size() + region];
    const std::uint32_t bit = 1U << lengthClassOf(computing);
    if ((row.lengths & bit) == 0) return ranks[rank].firstClass;
    // Few bits are set, and not every processor can count them at once.
    std::uint32_t index = row.firstClass;
    for (std::uint32_t shorter = row.lengths & (bit - 1); shorter != 0; shorter &= shorter - 1) ++index;
    return index;
  }
  std::uint32_t regionOf(RegionKey key) const;

  // For each class, the share of its main thread's samples that are `so`, from 0 to 1. Ranks get shares of
  // their own only as far as they differ by more than chance.
  std::vector<float> sharesOf(const std::function<double(const JoinedSample&)>& so,
                              double withoutSamples = 0) const;

  Company companyOf(CallSiteId site) const { return withoutPeer_.contains(site) ? kAlone : kWithPeer; }

  GapLoad gaps;
  std::vector<RegionKey> regions;  // the longest few hundred
  std::vector<Class> classes;      // by rank, after one that is nobody's and that no scenario changes
  std::vector<RankLoad> ranks;
  std::vector<JoinedSample> samples;  // outside MPI, by rank
  std::vector<JoinedSample> samplesInMpi;

 private:
  struct Row {
    std::uint32_t lengths = 0;  // a bit for each length class that the rank has in the region
    std::uint32_t firstClass = 0;
  };

  void chooseRegions(const std::vector<RankPasses>& passes);
  void addClasses(const Results& results, Rank rank, const RankPasses& passes);
  void addClassesOfGaps(Rank rank);
  void findUses();
  void calibrate(Use use, std::vector<float>& shares) const;
  void addTransfers(const Results& results, const std::vector<RankPasses>& passes);
  bool hasLength(const Class& passes) const {
    return passes.region != kOtherRegions && regions[passes.region] != kRegionOfGaps;
  }
  std::vector<double> mostQueuedByClass(Time period) const;
  void shareOutQueueing(const RankLoad& rank, std::span<Class> own, std::span<const double> mostQueued) const;
  void sumRanks(const Results& results);

  std::set<CallSiteId> withoutPeer_;
  absl::flat_hash_map<RegionKey, std::uint32_t> regionIds_;
  std::vector<Row> rows_;  // by rank and region
};

// Splits off the transfer during which a rank or its peers had no core, as waits.
void addCoreWaits(Results& results, const std::vector<RankPasses>& passes);

}  // namespace mpitap::analysis
