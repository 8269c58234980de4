// The channels that lead to one rank. Each counts its sends and its receives, and has a queue of the side
// that is ahead.
#pragma once

#include <bit>
#include <utility>
#include <vector>

#include "support/in_job/hashing.h"
#include "trace/match/outcomes.h"

namespace mpitap::trace {

class Channels {
 public:
  static constexpr std::uint32_t kNone = ~std::uint32_t{0};

  struct Queue {
    Channel channel{.communicator = kNone};
    std::uint64_t sent = 0;
    std::uint64_t posted = 0;
    std::uint32_t first = kNone;  // a receive if more were posted than sent, and otherwise a send
    std::uint32_t last = kNone;
  };

  // The reference holds until the next call.
  [[gnu::always_inline]] Queue& operator[](const Channel& channel) {
    for (std::size_t at = placeOf(channel);; at = (at + 1) & mask_) {
      if (queues_[at].channel == channel) [[likely]]
        return queues_[at];
      if (queues_[at].channel.communicator == kNone) return add(at, channel);
    }
  }

  void forEachAhead(const auto& visit) {
    for (Queue& queue : queues_) {
      if (queue.sent != queue.posted) visit(queue);
    }
  }

 private:
  std::size_t placeOf(const Channel& channel) const {
    // Senders and tags mostly count up, and the golden ratio spreads small steps best.
    const std::uint64_t key = (std::uint64_t{channel.communicator + (channel.series << 20)} << 32) +
                              static_cast<std::uint64_t>(channel.sender) +
                              std::uint64_t{static_cast<std::uint32_t>(channel.tag)} * 89;
    return (key * support::kGoldenRatio) >> shift_;
  }

  // Even channels stay for their next message, until a program that never repeats a tag has made too many.
  [[gnu::noinline]] Queue& add(std::size_t at, Channel channel) {
    if (2 * ++used_ <= queues_.size()) return queues_[at] = {channel};
    constexpr std::size_t kAlwaysKept = 128;
    std::vector<Queue> kept;
    for (const Queue& queue : queues_) {
      if (queue.channel.communicator != kNone && (queue.sent != queue.posted || used_ <= kAlwaysKept))
        kept.push_back(queue);
    }
    queues_.assign(std::bit_ceil(std::max(4 * kept.size(), std::min(queues_.size(), 2 * kAlwaysKept))), {});
    mask_ = queues_.size() - 1;
    shift_ = std::countl_zero(mask_);
    used_ = 0;
    for (const Queue& queue : kept) (*this)[queue.channel] = queue;
    return (*this)[channel];
  }

  std::vector<Queue> queues_ = std::vector<Queue>(4);
  std::size_t mask_ = 3;
  int shift_ = 62;
  std::size_t used_ = 0;
};

}  // namespace mpitap::trace
