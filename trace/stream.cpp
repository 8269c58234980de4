#include "trace/stream.h"

#include <algorithm>

namespace mpitap::trace {

struct RankStream::Sink {
  RankStream& stream;
  LocationId location;

  template <class What>
  [[gnu::always_inline]] void operator()(Time time, const What& what,
                                         std::span<const std::int64_t> counters = {}) const {
    if (stream.used_ == stream.events_.size()) [[unlikely]]
      stream.events_.resize(stream.used_ + 8);
    Event& event = stream.events_[stream.used_++];
    event.time = time;
    event.location = location;
    event.rank = stream.rank_;
    event.counters = counters;
    std::construct_at(&event.what, std::in_place_type<What>, what);
  }
};

const Event* RankStream::refill() {
  next_ = used_ = 0;
  const std::size_t enough = std::min<std::size_t>(source_->sliceCalls(), 128);
  while (used_ == 0 || (used_ < enough && source_->hasRowAtHand())) {
    const Call* const row = source_->peek();
    if (row == nullptr) return nullptr;
    source_->take(Sink{*this, row->location});
  }
  return &events_[next_++];
}

}  // namespace mpitap::trace
