// Hands the ending of a counted request to the digest of the thread that began it, if another has ended it.
// Each thread digests its calls in its own time, so the ending may have to wait here for its start.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <unordered_map>
#include <variant>
#include <vector>

#include "journal/format/events.h"

namespace mpitap::journal {

using Ending = std::variant<Received, Finished>;

class SharedEndings {
 public:
  enum class Start : std::uint8_t {
    Recorded,
    Written,     // as an Unended
    InItsDigest  // which will take the ending from here
  };

  // A thread's calls are counted from this operation on.
  void beginCounting(OperationId first);
  // And no longer from this one on. Returns the last endings for its digest.
  std::vector<Ending> endCounting(OperationId next);

  Start offer(const Ending& ending, std::uint32_t thread);
  // Those of the thread's operations before this one.
  std::vector<Ending> takeBefore(OperationId next);
  // Up to `most` of those that still wait, and that the thread's journal lacks.
  std::vector<Ending> offeredBy(std::uint32_t thread, std::size_t most);
  void noteWrittenBy(std::uint32_t thread);
  bool isInUse() const { return inUse_; }

 private:
  struct Counted {
    OperationId first;
    OperationId end;
  };
  struct Offer {
    std::uint32_t thread;
    Ending ending;
  };
  static constexpr OperationId kGoesOn = ~OperationId{0};

  std::atomic<bool> inUse_ = false;
  std::mutex mutex_;
  std::unordered_map<std::uint32_t, std::deque<Counted>> counted_;  // each thread's latest, the oldest first
  std::multimap<OperationId, Offer> offers_;
  std::unordered_map<std::uint32_t, std::multimap<OperationId, Ending>> unwritten_;  // by who offered them
};

}  // namespace mpitap::journal
