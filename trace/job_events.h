// Merges the ranks' events, and matches their messages on the way.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "trace/matcher.h"
#include "trace/rank_events.h"
#include "trace/tournament.h"

namespace mpitap::trace {

// A receive waits for its send to be handed on first, which can hold its rank back.
enum class Times : bool {
  Ordered,     // what was held back gets the time at which it went on
  AsRecorded,  // times may go back from one event to the next
};

class JobEvents {
 public:
  JobEvents(const Job& job, const StreamOptions& options, Times times, Matcher::OnLoss onLoss = {});
  JobEvents(const JobEvents&) = delete;
  JobEvents& operator=(const JobEvents&) = delete;

  // Null at the end. Valid until the next call.
  const Slot* next();

  // When the message of the latest Received was sent, if it has an id.
  Time sent() const { return sent_; }
  std::uint64_t messages() const { return matcher_.messages(); }
  // Once at the end.
  Remainder remainder() const;

 private:
  struct DelayedEnter {
    LocationId location;
    std::uint32_t depth;
    Time time;
  };
  struct Lane {
    std::unique_ptr<RankEvents> events;
    Slot* head = nullptr;
    Time due = 0;
    bool held = false;  // the head is a Received that waits for its send
    std::vector<DelayedEnter> delayed;
  };
  struct Tally {
    std::uint64_t count = 0;
    std::vector<bool> ranks;
  };

  void schedule(Rank rank, Time time);
  void prefetchFavourites() const;
  bool holdBack(Rank rank, Lane& lane);
  void release(Rank rank);
  void releaseAll();
  void putInOrder(Lane& lane, Event& event);
  void match(Rank rank, Slot& slot);
  void matchUnshown(Rank rank, const Slot& slot);
  void lose(Rank rank, OperationId operation, Loss loss);

  std::vector<Lane> lanes_;
  Tournament order_;
  Matcher matcher_;
  Matcher::OnLoss onLoss_;
  Times times_;
  Time patience_;
  Time now_ = 0;
  Time sent_ = 0;
  Rank current_ = -1;  // whose head was handed on last
  std::size_t held_ = 0;
  bool closed_ = false;
  std::array<Tally, kLosses> losses_;
  std::uint64_t early_ = 0;  // messages that arrive before they were sent
  Time earliest_ = 0;        // by how much, at most
};

}  // namespace mpitap::trace
