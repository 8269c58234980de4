// One rank's events as values, for a test that asks for one after another.
#pragma once

#include <vector>

#include "trace/rank_events.h"

namespace mpitap::trace {

struct Event {
  Time time;
  LocationId location;
  Rank rank;
  What what;
  // On an Enter or Leave: the values so far of the rank's Process::counters; or empty.
  std::span<const std::int64_t> counters;
};

class RankStream {
 public:
  RankStream(const Job& job, Rank rank, const StreamOptions& options = {})
      : rank_(rank), source_(job, rank, options) {}

  // Null at the end. The event is valid until the next call.
  const Event* next() {
    while (given_ == ofRow_.size()) {
      const Call* const row = source_.peek();
      if (row == nullptr) return nullptr;
      ofRow_.clear();
      given_ = 0;
      source_.take([&](Time time, const auto& what, std::span<const std::int64_t> counters = {}) {
        ofRow_.push_back({time, row->location, rank_, what, counters});
      });
    }
    return &ofRow_[given_++];
  }
  // Once at the end.
  const Remainder& remainder() const { return source_.remainder(); }

 private:
  Rank rank_;
  RankEvents source_;
  std::vector<Event> ofRow_;
  std::size_t given_ = 0;
};

}  // namespace mpitap::trace
