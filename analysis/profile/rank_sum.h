// A time summed over ranks, with the least, the mean and the most that one rank has of it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "analysis/span.h"
#include "analysis/thresholds.h"

namespace mpitap::analysis {

class RankSum {
 public:
  // All of one rank's time. A rank that has none need not be added.
  void addRank(Rank rank, Time time) {
    if (time <= 0) return;
    total += time;
    ++ranks_;
    least_ = std::min(least_, time);
    takeMost(rank, time);
  }

  // The same in parts: a rank's times, and then its number.
  void add(Time time) { added_ += time; }
  Time added() const { return added_; }
  void endRank(Rank rank) { addRank(rank, std::exchange(added_, 0)); }

  // `other` is of other ranks.
  void merge(const RankSum& other) {
    total += other.total;
    ranks_ += other.ranks_;
    least_ = std::min(least_, other.least_);
    takeMost(other.mostRank, other.most);
  }

  // That have any time.
  std::uint32_t ranks() const { return ranks_; }
  // Among so many ranks, of which those that were not added have no time.
  Time least(std::size_t ranks) const { return ranks_ == 0 || ranks_ < ranks ? 0 : least_; }
  Time mean(std::size_t ranks) const { return ranks == 0 ? 0 : total / static_cast<Time>(ranks); }

  Time total = 0;
  Time most = 0;
  Rank mostRank = kNoRank;  // the lowest, if several have as much

 private:
  void takeMost(Rank rank, Time time) {
    if (time < most || (time == most && rank > mostRank)) return;
    most = time;
    mostRank = rank;
  }

  std::uint32_t ranks_ = 0;
  Time least_ = kForever;  // among those
  Time added_ = 0;
};

// The ranks that have a good part of what the one with most has.
inline std::vector<Rank> ranksWithMuch(const std::vector<double>& byRank) {
  const double most = std::ranges::max(byRank);
  std::vector<Rank> ranks;
  for (Rank rank = 0; rank < std::ssize(byRank); ++rank) {
    if (byRank[rank] >= kPartOfWorst * most || byRank[rank] == most) ranks.push_back(rank);
  }
  return ranks;
}

}  // namespace mpitap::analysis
