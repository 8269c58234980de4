// Divides one thread's time into intervals that do not overlap: computing, in a call, or not recorded. Every
// analysis takes its intervals from here, so that no two can disagree.
//
// A call that a callback makes interrupts the call around it. The time between polls is computing, unless the
// loop only spins or sleeps: then all of it belongs to the poll.
#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "analysis/call_sites.h"
#include "analysis/span.h"
#include "analysis/thresholds.h"
#include "trace/tables.h"

namespace mpitap::analysis {

// Time in one call.
struct Piece {
  Span span;
  CallSiteId site;
  trace::SiteId path = 0;
};

// One pass of a compute region: all computing between two calls that are not local.
struct Pass {
  CallSiteId from;
  CallSiteId to;
  Span span;       // with the local calls in it
  Time computing;  // within Walker::counted
  bool counts;     // some of it lies there
};

// Whether a span holds the times from some instant on, and until when that stays so. A loop over calls asks
// once, and need then clip none of them.
struct Stay {
  Stay(Span span, Time now)
      : inside(span.length() > 0 && span.clamp(now) == now),
        until(inside                                  ? span.end
              : now < span.begin && span.length() > 0 ? span.begin
                                                      : kForever) {}

  [[gnu::always_inline]] Time overlap(Span span) const { return span.length() & -Time{inside}; }

  bool inside;
  Time until;
};

// What a Walker tells of. A visitor derives from this, and hides the functions that it needs.
struct IntervalVisitor {
  static void computing(Span /*span*/) {}
  // Time in a call before a row: an outer call's before its callback's, or a poll's while its loop only
  // waits.
  static void inCall(const Piece& /*piece*/) {}
  // Calls may have been made here that were only counted, or the location had no thread.
  static void notRecorded(Span /*span*/) {}
  // Computing that has been told of already, and lies between unsuccessful polls.
  static void betweenPolls(const Piece& /*piece*/) {}
  static void pass(const Pass& /*pass*/) {}
  // A whole call that Walker::takeUsual() has met, after the computing and the pass before it. `counted`
  // is its time within Walker::counted.
  static void usualCall(const trace::Call& /*call*/, CallSites::OfPath /*site*/, Time /*counted*/) {}
};

class Walker {
 public:
  // A rank's main thread computes from the run's start. Nobody knows when another began, so its time begins
  // with its first row. `sleepyPolls` are the sites whose loops sleep between their polls.
  Walker(const CallSites& sites, bool isMain, std::span<const CallSiteId> sleepyPolls)
      : sites_(&sites), sleepyPolls_(sleepyPolls), isMain_(isMain), started_(isMain) {}

  // Takes the location's rows, for a visitor that needs nothing but intervals. The others use the steps
  // below.
  void take(const trace::RankTables& tables, LocationId location, auto& visitor) {
    for (std::span<const trace::Call> rows = tables.calls(); !rows.empty(); rows = rows.subspan(1)) {
      rows = takeUsual(rows, location, kForever, visitor);
      if (rows.empty()) return;
      const trace::Call& call = rows.front();
      if (call.location != location) continue;
      call.has(trace::Call::kBegins) ? enter(call, visitor) : mark(call, visitor);
      if (call.has(trace::Call::kEnds)) visitor.inCall(leave(call, tables.foldOf(call)));
    }
  }

  // A quicker way for the rows at the front that are whole calls of the location and end before `until`, with
  // no poll, callback, pause or edge of `counted` involved. Returns the rest. Meanwhile, the visitor must not
  // ask the Walker for times.
  [[gnu::always_inline]] std::span<const trace::Call> takeUsual(std::span<const trace::Call> rows,
                                                                LocationId location, Time until,
                                                                auto& visitor) {
    constexpr unsigned kWhole = trace::Call::kBegins | trace::Call::kEnds;
    if (!usual_) return rows;
    const Stay stay(counted, since_);
    const Time limit = std::min(until, stay.until);
    const CallSites::OfPath* const sites = sites_->ofPaths().data();
    // Copies stay in registers.
    Time since = since_;
    Time passBegin = passBegin_;
    Time computed = computed_;
    CallSiteId from = from_;
    auto call = rows.begin();
    for (; call != rows.end() && (call->flags & ~trace::Call::kCompletes) == kWhole &&
           call->location == location && call->leave < limit && sites[call->site].usual;
         ++call) {
      const CallSites::OfPath site = sites[call->site];
      const Span gap{std::exchange(since, call->leave), call->enter};
      computed += stay.overlap(gap);
      visitor.computing(gap);
      if (!site.local) {
        const Time computing = std::exchange(computed, 0);
        visitor.pass(Pass{std::exchange(from, site.id),
                          site.id,
                          {std::exchange(passBegin, since), gap.end},
                          computing,
                          stay.inside || computing > 0});
      }
      visitor.usualCall(*call, site, stay.overlap({call->enter, call->leave}));
    }
    if (call != rows.begin()) call_.path = call[-1].site;
    since_ = since;
    passBegin_ = passBegin;
    computed_ = computed;
    from_ = from;
    return {call, rows.end()};
  }

  void enter(const trace::Call& call, auto& visitor) {
    const CallSites::OfPath site = sites_->ofPath(call.site);
    passOverVacancy(call, visitor);
    advance(call.enter, visitor, site.role == model::Role::Poll);
    if (site.role != model::Role::Poll) spinAllowance_ = 0;
    // A region must begin somewhere, so the first call that is read ends one even if it is local.
    if (!inCall_ && !paused_ && (!site.local || from_ == kNoSite)) endPass(site.id, since_, visitor);
    if (inCall_) {
      outer_.push_back(call_);
    } else if (spinAllowance_ == 0) {
      busySince_ = call.enter;
    }
    call_ = {call.enter, call.site};
    inCall_ = true;
    usual_ = false;
  }

  // Returns the call's last piece. An unfinished call gets no time, since nobody knows how long it took.
  Piece leave(const trace::Call& call, const trace::Fold& fold) {
    const bool unfinished = call.has(trace::Call::kUnfinished);
    const Piece piece = spend({since_, unfinished ? since_ : std::max(call.leave, since_)});
    since_ = piece.span.end;
    inCall_ = !outer_.empty();
    if (inCall_) {
      call_ = outer_.back();
      outer_.pop_back();
    }
    pollFailed_ = sites_->role(piece.site) == model::Role::Poll && !call.has(trace::Call::kCompletes);
    spinAllowance_ = pollFailed_ ? allowanceAfter(piece.site, fold.calls) : 0;
    folded_ = call.has(trace::Call::kFold);
    if (folded_) loopEnd_ = std::max(loopEnd_, fold.loopEnd);
    updateUsual();
    return piece;
  }

  // For a row that begins no call.
  void mark(const trace::Call& call, auto& visitor) {
    passOverVacancy(call, visitor);
    if (call.has(trace::Call::kPhaseBegins | trace::Call::kPhaseEnds)) advance(call.enter, visitor);
    if (!call.has(trace::Call::kRecording)) return;
    end(call.enter, visitor);
    paused_ = static_cast<trace::Recording>(call.site) != trace::Recording::On;
    updateUsual();
  }

  // Tells of the time up to then, and ends the pass that is under way.
  void end(Time time, auto& visitor) {
    advance(time, visitor);
    if (computed_ > 0) endPass(kNoSite, since_, visitor);
    from_ = kNoSite;
    passBegin_ = since_;
    usual_ = false;
  }

  // Where the interval that is under way began.
  Time since() const { return since_; }
  // Of the open call, or else of the last.
  CallSiteId site() const { return sites_->of(call_.path); }
  Time entered() const { return call_.entered; }
  // Whether it is in a call or in a loop that only polls, and since when.
  bool isBusy() const { return inCall_ || spinAllowance_ != 0; }
  Time busySince() const { return busySince_; }
  // The last poll of the latest fold, which may be yet to come.
  Time loopEnd() const { return loopEnd_; }
  bool isPaused() const { return paused_; }
  bool isInPass() const { return computed_ > 0; }

  Span counted;  // the part of the thread's time that the results are about

 private:
  struct OpenCall {
    Time entered = 0;
    trace::SiteId path = 0;
  };

  void endPass(CallSiteId to, Time time, auto& visitor) {
    const Time computing = std::exchange(computed_, 0);
    const bool counts = computing > 0 || (counted.clamp(time) == time && counted.length() > 0);
    visitor.pass(Pass{std::exchange(from_, to), to, {passBegin_, time}, computing, counts});
  }

  Piece spend(Span span) {
    const CallSites::OfPath site = sites_->ofPath(call_.path);
    if (!site.local) passBegin_ = span.end;
    return {span, site.id, call_.path};
  }

  // Between two threads that have had the location, nobody computes there. But the main one stands for its
  // rank, which goes on.
  void passOverVacancy(const trace::Call& call, auto& visitor) {
    if (!call.has(trace::Call::kNewThread) || isMain_ || !started_) return;
    end(std::min(loopEnd_, call.enter), visitor);
    visitor.notRecorded({since_, std::max(call.enter, since_)});
    since_ = passBegin_ = std::max(call.enter, since_);
    spinAllowance_ = 0;
  }

  void advance(Time time, auto& visitor, bool pollFollows = false) {
    if (!std::exchange(started_, true)) since_ = passBegin_ = time;
    Span gap{since_, std::max(time, since_)};
    since_ = gap.end;
    const Time lastPoll = folded_ ? gap.clamp(loopEnd_) : pollFailed_ && pollFollows ? gap.end : gap.begin;
    if (const Time inCallUntil = inCall_ ? gap.end : takeSpin(gap, lastPoll); inCallUntil > gap.begin)
      visitor.inCall(spend({std::exchange(gap.begin, inCallUntil), inCallUntil}));
    if (paused_) return visitor.notRecorded(gap);
    computed_ += counted.overlap(gap);
    visitor.computing(gap);
    if (lastPoll > gap.begin) visitor.betweenPolls(Piece{{gap.begin, lastPoll}, site(), call_.path});
  }

  // Returns until when the loop only waited.
  Time takeSpin(Span gap, Time lastPoll) {
    spinAllowance_ = std::max<Time>(spinAllowance_ - (lastPoll - gap.begin), 0);
    return spinAllowance_ > 0 ? lastPoll : gap.begin;
  }

  Time allowanceAfter(CallSiteId poll, std::uint64_t calls) const {
    constexpr Time kEndless = kForever / 2;
    if (std::ranges::count(sleepyPolls_, poll) > 0) return kEndless;
    return std::min(spinAllowance_ + static_cast<Time>(calls) * kSpinGap, kEndless);
  }

  void updateUsual() { usual_ = !inCall_ && !paused_ && !pollFailed_ && !folded_ && from_ != kNoSite; }

  const CallSites* sites_;
  std::span<const CallSiteId> sleepyPolls_;
  Time since_ = 0;
  Time passBegin_ = 0;
  Time computed_ = 0;  // in the pass that is under way
  Time loopEnd_ = 0;
  Time spinAllowance_ = 0;  // how much more time between the polls would still be spinning
  Time busySince_ = 0;
  OpenCall call_;                // the open one, or else the last
  std::vector<OpenCall> outer_;  // the calls that callbacks have interrupted
  CallSiteId from_ = kNoSite;
  bool isMain_;
  bool started_;
  bool usual_ = false;
  bool inCall_ = false;
  bool pollFailed_ = false;  // this and the next are of the last call
  bool folded_ = false;
  bool paused_ = false;
};

}  // namespace mpitap::analysis
