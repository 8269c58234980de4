// One rank's events, for a reader that asks for one after another.
#pragma once

#include <memory>
#include <vector>

#include "trace/rank_events.h"

namespace mpitap::trace {

class RankStream {
 public:
  RankStream(const Job& job, Rank rank, const StreamOptions& options = {})
      : rank_(rank), source_(std::make_unique<RankEvents>(job, rank, options)) {}

  // Null at the end. The event is valid until the next call.
  const Event* next() { return next_ != used_ ? &events_[next_++] : refill(); }
  // Once at the end.
  const Remainder& remainder() const { return source_->remainder(); }

 private:
  struct Sink;

  const Event* refill();

  Rank rank_;
  std::unique_ptr<RankEvents> source_;
  std::vector<Event> events_;  // those of a few rows
  std::size_t next_ = 0;
  std::size_t used_ = 0;
};

}  // namespace mpitap::trace
