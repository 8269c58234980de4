// Estimates what share of some passes goes to something, from a few samples of each.
#pragma once

#include <span>
#include <vector>

#include "analysis/retime/workload.h"

namespace mpitap::analysis {

class SampledShare {
 public:
  void add(double length, double part) {
    all_ += length;
    so_ += part * length;
    squares_ += length * length;
  }
  void add(const SampledShare& other) {
    all_ += other.all_;
    so_ += other.so_;
    squares_ += other.squares_;
  }

  double share() const { return analysis::share(so_, all_); }
  // As many samples of one length would tell as much.
  double count() const { return analysis::share(all_ * all_, squares_); }
  // Whether chance explains that share() is not `expected`.
  bool isChanceFrom(double expected) const;

 private:
  double all_ = 0;
  double so_ = 0;
  double squares_ = 0;
};

// The slowest rank sets the pace, so noise in the ranks' shares would pass for an imbalance. Each class's
// share is therefore drawn towards that of the same class on all ranks, by as much of their spread as chance
// explains. A class without samples takes the share of those most like it, and `withoutSamples` if its rank
// has none.
std::vector<float> estimateShares(std::span<const Workload::Class> classes,
                                  std::span<const SampledShare> counts, double withoutSamples);

}  // namespace mpitap::analysis
