// Divides one thread's time into pieces that do not overlap: each is computing, or belongs to one call.
//
// A call that a callback makes interrupts the call around it. The work between polls is computing, unless
// the loop only spins: then all of it belongs to the poll.
#pragma once

#include <vector>

#include "analysis/call_sites.h"
#include "analysis/span.h"

namespace mpitap::analysis {

// A loop that spends no more than this between polls, on average, does nothing but poll.
constexpr Time kSpinGap = 1000;

struct Piece {
  Span span;
  CallSiteId site;
};

class CallClock {
 public:
  // The time since the previous piece: first what belongs to a call, then computing. Either may be empty.
  struct Gap {
    Piece inMpi;
    Span computing;
  };

  Gap enter(Time time, CallSiteId site, Role role) {
    const Gap gap = advance(time, role == Role::Poll);
    if (role != Role::Poll) spinAllowance_ = 0;
    open_.push_back(site);
    completed_ = false;
    return gap;
  }

  // The open call ended an operation, so it is no fruitless poll.
  void completed() { completed_ = true; }

  // An unfinished call gets no time, since nobody knows how long it took.
  Piece leave(Time time, const trace::Leave& call, Role role) {
    const Piece piece{{since_, call.unfinished ? since_ : std::max(time, since_)}, open_.back()};
    open_.pop_back();
    since_ = piece.span.end;
    previous_ = piece.site;
    const bool fruitless = role == Role::Poll && !completed_;
    spinAllowance_ = fruitless ? spinAllowance_ + static_cast<Time>(call.calls) * kSpinGap : 0;
    folded_ = call.fold;
    if (call.fold) loopEnd_ = std::max(loopEnd_, call.loopEnd);
    return piece;
  }

  // Accounts for the time up to something that is not a call.
  Gap advance(Time time, bool pollFollows = false) {
    const Span gap{since_, std::max(time, since_)};
    since_ = gap.end;
    if (!open_.empty()) return {{gap, open_.back()}, {gap.end, gap.end}};
    const Time spinEnd = spinAllowance_ == 0 ? gap.begin : takeSpin(gap, pollFollows);
    return {{{gap.begin, spinEnd}, previous_}, {spinEnd, gap.end}};
  }

  // Where the piece that is under way began.
  Time since() const { return since_; }
  CallSiteId site() const { return open_.empty() ? previous_ : open_.back(); }
  // The last poll of the latest fold, which may be yet to come.
  Time loopEnd() const { return loopEnd_; }

 private:
  Time takeSpin(Span gap, bool pollFollows) {
    Time end = pollFollows ? gap.end : gap.begin;
    if (folded_) end = gap.clamp(loopEnd_);
    spinAllowance_ = std::max<Time>(spinAllowance_ - (end - gap.begin), 0);
    return spinAllowance_ > 0 ? end : gap.begin;
  }

  Time since_ = 0;
  Time loopEnd_ = 0;
  Time spinAllowance_ = 0;  // how much time between the polls so far would still be spinning
  std::vector<CallSiteId> open_;
  CallSiteId previous_ = kNoSite;
  bool completed_ = false;
  bool folded_ = false;
};

}  // namespace mpitap::analysis
