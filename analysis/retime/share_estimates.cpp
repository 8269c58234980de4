#include "analysis/retime/share_estimates.h"

#include <absl/container/flat_hash_map.h>

#include <cmath>

namespace mpitap::analysis {
namespace {

// One class on all ranks.
struct Pooled {
  SampledShare all;
  double classes = 0;  // that have samples
  double samples = 0;
  double scatter = 0;  // the squares of their shares' distances from the pooled one, times their samples

  double varianceOfSample() const { return all.share() * (1 - all.share()); }
  // Of the ranks' true shares.
  double variance() const {
    return std::max(share(scatter - (classes - 1) * varianceOfSample(), samples), 0.0);
  }
};

}  // namespace

bool SampledShare::isChanceFrom(double expected) const {
  const double distance = share() - expected;
  return distance * distance * count() <= kBeyondChance * kBeyondChance * expected * (1 - expected);
}

std::vector<float> estimateShares(std::span<const Workload::Class> classes,
                                  std::span<const SampledShare> counts, double withoutSamples) {
  absl::flat_hash_map<std::pair<std::uint32_t, unsigned>, Pooled> byClass;
  absl::flat_hash_map<std::pair<Rank, std::uint32_t>, SampledShare> byRegion;
  absl::flat_hash_map<Rank, SampledShare> byRank;
  const auto pooledOf = [&](std::size_t index) -> Pooled& {
    return byClass[{classes[index].region, classes[index].length}];
  };
  for (std::size_t index = 0; index < classes.size(); ++index) {
    if (counts[index].count() == 0) continue;
    pooledOf(index).all.add(counts[index]);
    byRegion[{classes[index].rank, classes[index].region}].add(counts[index]);
    byRank[classes[index].rank].add(counts[index]);
  }
  for (std::size_t index = 0; index < classes.size(); ++index) {
    if (counts[index].count() == 0) continue;
    Pooled& pooled = pooledOf(index);
    pooled.classes += 1;
    pooled.samples += counts[index].count();
    pooled.scatter += counts[index].count() * std::pow(counts[index].share() - pooled.all.share(), 2);
  }

  std::vector<float> shares(classes.size(), static_cast<float>(withoutSamples));
  for (std::size_t index = 1; index < classes.size(); ++index) {
    const Pooled& pooled = pooledOf(index);
    const double ofAll = pooled.all.share();
    const double differing = pooled.variance() * counts[index].count();
    double estimate =
        ofAll + (counts[index].share() - ofAll) * share(differing, differing + pooled.varianceOfSample());
    if (pooled.classes == 0) {
      const auto region = byRegion.find({classes[index].rank, classes[index].region});
      const SampledShare& alike = region != byRegion.end() ? region->second : byRank[classes[index].rank];
      estimate = alike.count() > 0 ? alike.share() : withoutSamples;
    }
    shares[index] = static_cast<float>(estimate);
  }
  return shares;
}

}  // namespace mpitap::analysis
