// A rank's share of the room on the trace's disk. The job's own results need that room more than the trace
// does. So the trace plans for a part of what is free, and gives room back if the disk fills up all the same.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

#include "recorder/settings.h"

namespace mpitap::recorder {

// In bytes.
struct RoomPlan {
  enum class Bound : std::uint8_t { MaxSize, MaxTotal, FreeRoom };

  // Every rank arrives at about the same plan, with no message.
  static RoomPlan make(const Settings& settings, int ranks, std::optional<std::uint64_t> free);
  // For a rank whose events have reached their bound: which that is, and what to do for more.
  std::string boundWords() const;
  std::string advice() const;

  std::uint64_t folder = 0;  // all of the job's trace
  std::uint64_t events = 0;  // of one rank
  std::uint64_t samples = 0;
  Bound bound = Bound::MaxSize;  // of the events
};

// Its methods belong inside slowPath(). Any thread may call them.
class Room {
 public:
  // A rank keeps so much whatever happens. It holds the start of the run, and would be of little use to the
  // job.
  static constexpr std::uint64_t kAlwaysKept = 64 << 10;

  // What a rank that holds so many bytes may keep of them, if that is not all: the job's trace never holds
  // more than is still free.
  static std::optional<std::uint64_t> toKeep(std::uint64_t held, std::uint64_t free, int ranks);
  // The time until the disk should be looked at again.
  static std::chrono::nanoseconds timeToFill(std::uint64_t free, bool isLocal);

  // Cuts the rank's events and samples down to about so many bytes each. Their writers find out at their next
  // write, as they would after a cut from outside.
  void giveBack(std::uint64_t keep, const std::string& journalFolder, int rank, std::uint32_t threads);
  bool hasGivenBack() const { return hasGivenBack_; }
  // The least `keep` so far.
  std::uint64_t kept() const { return kept_; }

 private:
  std::mutex mutex_;
  std::atomic<bool> hasGivenBack_ = false;
  std::atomic<std::uint64_t> kept_ = UINT64_MAX;
};

}  // namespace mpitap::recorder
