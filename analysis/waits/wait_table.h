// Waits summed by rank, site and cause, in memory that does not grow with the trace's length.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <tuple>
#include <vector>

#include "analysis/call_sites.h"
#include "analysis/span.h"

namespace mpitap::analysis {

// A call that needs several kinds waits for them in this order.
enum class WaitKind : std::uint8_t {
  LateSender,
  Collective,
  LateReceiver,
  Creation,        // of a window, a file, or a communicator that has no parent's collective
  LatePost,        // MPI_Win_post
  LateComplete,    // MPI_Win_complete
  LockContention,  // the cause is the holder's unlock
  NoProgress,      // a transfer stalled; the cause is the peer's next call
  NoCore,          // a transfer stalled while the rank or a peer had no core; estimated from the samples
};
constexpr std::size_t kWaitKinds = static_cast<std::size_t>(WaitKind::NoCore) + 1;

struct Wait {
  WaitKind kind;
  Rank rank;
  CallSiteId site;
  Rank causeRank;  // kNoRank: the sum of many small causes
  CallSiteId causeSite;
  Time time;
  // What the cause is known to have been doing meanwhile.
  Time causeComputing = 0;
  Time causeHeld = 0;  // in an earlier MPI call
  CallSiteId heldAt = kNoSite;

  void add(const Wait& other) {
    if (other.causeHeld > causeHeld) heldAt = other.heldAt;
    time += other.time;
    causeComputing += other.causeComputing;
    causeHeld += other.causeHeld;
  }
};

// One of the waits that a Wait sums up.
struct SingleWait {
  Time begin;
  Time end;
  Time outsideMpi;  // between polls
  WaitKind kind;
  LocationId location;
  CallSiteId site;
  LocationId cause;
  trace::SiteId causePath;
  Time causeTime;

  Span span() const { return {begin, end}; }
  Time time() const { return end - begin - outsideMpi; }
};

void sortLongestFirst(std::vector<Wait>& waits);

class WaitTable {
 public:
  explicit WaitTable(Rank ranks);

  // A loop's wait is mostly like the one before.
  [[gnu::always_inline]] void add(const Wait& wait) {
    const Key key = keyOf(wait);
    if (latest_ == nullptr || keyOf(*latest_) != key) latest_ = &sumOf(key);
    latest_->add(wait);
  }
  // Longest first.
  std::vector<Wait> take();

 private:
  struct Key {
    WaitKind kind;
    Rank rank;
    CallSiteId site;
    Rank causeRank;
    CallSiteId causeSite;
    bool operator==(const Key&) const = default;
  };
  struct Candidate {
    Wait wait;
    Time inherited;  // from the cause whose place it took
  };
  struct Slot {
    std::vector<Candidate> causes;
    Time others = 0;
  };

  static Key keyOf(const Wait& wait) {
    return {wait.kind, wait.rank, wait.site, wait.causeRank, wait.causeSite};
  }
  Wait& sumOf(const Key& key);

  std::size_t mostCauses_;
  Wait* latest_ = nullptr;
  absl::flat_hash_map<std::uint64_t, Slot> slots_;  // by rank, site and kind
};

}  // namespace mpitap::analysis
