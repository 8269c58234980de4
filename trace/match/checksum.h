// Shows that all of a job's operations have their other sides, without bringing the sides together.
// A send adds a hash of its channel and size, and a receive subtracts it. The members of a collective cancel
// out likewise. So each rank is summed alone, and the ranks' sums add up to zero.
#pragma once

#include <cstdint>
#include <vector>

#include "trace/job.h"
#include "trace/tables.h"

namespace mpitap::trace {

struct MatchChecksum {
  std::uint64_t sum = 0;
  std::int64_t openReceives = 0;
  bool unusual = false;  // only matching can tell what became of some operation

  MatchChecksum& operator+=(const MatchChecksum& other) {
    sum += other.sum;
    openReceives += other.openReceives;
    unusual |= other.unusual;
    return *this;
  }
  // Of all ranks together.
  bool addsUp() const { return sum == 0 && openReceives == 0 && !unusual; }
};

// Sums one rank's slices. The Job may be of that rank alone.
class RankChecksum {
 public:
  RankChecksum(const Job& job, Rank rank) : job_(job), rank_(rank) {}

  void add(const RankTables& tables);
  const MatchChecksum& value() const { return value_; }

 private:
  void add(const RankTables& tables, Entry entry);
  void add(const CollectivePart& part);
  std::uint64_t hashOf(const MessageEnd& end, Rank sender, Rank receiver) const;
  std::uint64_t weightIn(CommunicatorId id);

  const Job& job_;
  Rank rank_;
  MatchChecksum value_;
  std::vector<std::uint64_t> lowestOfGroup_;  // each group's lowest rank plus one, or 0 until it is needed
};

}  // namespace mpitap::trace
