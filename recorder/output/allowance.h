// How a rank's room for events is shared out. Most of it is for a process's first events, and the rest for
// its newest.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "journal/format/format.h"

namespace mpitap::recorder {

class Allowance {
 public:
  void setLimit(std::uint64_t bytes) {
    segment_ = std::min(bytes / 8, kLargestSegment);
    start_ = bytes - journal::kSegments * segment_;
  }

  // Roughly what the process's events take on the disk.
  std::uint64_t taken() const {
    return std::min<std::uint64_t>(spent_, start_) + (threads_ > 0 ? journal::kSegments * segment_ : 0);
  }

  // Takes bytes from what the events files may hold together, and returns what is left.
  std::uint64_t spend(std::uint64_t bytes) {
    return start_ - std::min<std::uint64_t>(start_, spent_ += bytes);
  }
  // Less room than this is not worth a block.
  std::uint64_t leastRoom() const { return std::min<std::uint64_t>(segment_ / 8, journal::kBlockSize); }

  void addThreadWithSegments() { ++threads_; }
  // For one of those threads.
  std::uint64_t segment() const { return std::max(segment_ / threads_, kLeastSegment); }

  // For the definitions of communicators and the like, which are never dropped. They count as first events
  // until there are segments, and then have an allowance of their own. Returns false once that is used up.
  bool spendOnDefinition(std::uint64_t bytes) {
    if (threads_ == 0) return spend(bytes), true;
    return (defined_ += bytes) <= std::max(journal::kSegments * segment_, kLeastForDefinitions);
  }

 private:
  static constexpr std::uint64_t kLargestSegment = 32 << 20;
  static constexpr std::uint64_t kLeastSegment = 512;
  static constexpr std::uint64_t kLeastForDefinitions = 16 << 10;

  std::atomic<std::uint64_t> start_ = 0;
  std::atomic<std::uint64_t> segment_ = 0;
  std::atomic<std::uint64_t> spent_ = 0;
  std::atomic<std::uint64_t> defined_ = 0;
  std::atomic<std::uint32_t> threads_ = 0;
};

}  // namespace mpitap::recorder
