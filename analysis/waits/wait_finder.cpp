#include "analysis/waits/wait_finder.h"

#include <algorithm>
#include <cmath>

#include "model/collectives.h"

namespace mpitap::analysis {
namespace {

DependencyKind dependencyKindOf(WaitKind kind) {
  switch (kind) {
    case WaitKind::Creation: return DependencyKind::Meeting;
    case WaitKind::LockContention: return DependencyKind::Lock;
    case WaitKind::NoProgress: return DependencyKind::Progress;
    default: return DependencyKind::HandOver;
  }
}

// The first few hundred, and then a prime part, tell the usual time as well as all would.
bool isWorthTiming(std::uint32_t receive) { return receive < 256 || receive % 13 == 0; }

}  // namespace

WaitFinder::WaitFinder(const Scope& scope, trace::Slices& slices, Matching& matching,
                       const CollectiveWaits& collectives, const RareDependencies& dependencies,
                       GraphWriter& graph, Crossings& crossings)
    : scope_(scope),
      slices_(slices),
      matching_(matching),
      collectives_(collectives),
      dependencies_(dependencies),
      graph_(graph),
      crossings_(crossings),
      waits_(scope.job.ranks()) {
  for (std::size_t index = 0; index < slices.size(); ++index) {
    const Rank rank = slices[index].rank;
    firstThreads_.push_back(static_cast<std::uint32_t>(threads_.size()));
    for (const LocationId location : scope.job.processes[rank].locations)
      threads_.push_back(
          {location, rank, scope.includes(rank), PhaseGate(scope, rank).narrow(scope.counted(rank))});
  }
}

void WaitFinder::addRank(std::size_t index, std::span<const Event> events, RankRun& run) {
  matching_.prefetchAfter(index);
  for (auto event = events.begin(); event != events.end();) {
    Thread& thread = threadOf(index, event->location);
    graph_.beginRun({thread.location, event->nextPoint});
    for (; event != events.end() && event->location == thread.location; ++event)
      take(index, thread, *event, run);
    graph_.endRun();
  }
}

[[gnu::always_inline]] inline void WaitFinder::take(std::size_t index, Thread& thread, const Event& event,
                                                    RankRun& run) {
  thread.finalizing = event.finalizing;
  if (event.kind == Event::Kind::Calls || event.kind == Event::Kind::Ends) [[likely]] {
    if (graph_.takesCalls()) {
      graph_.addLocal(event.local);
      graph_.addVertex(event.other, event.computing, thread.counted.overlap(event.span));
    }
    if (event.kind == Event::Kind::Ends) endCall(index, thread, event);
    return;
  }
  switch (event.kind) {
    case Event::Kind::Polls: return keepPolling(thread, {event.span, event.site}, event.computing);
    case Event::Kind::Posts: return endPollsAtPost(index, thread, event);
    case Event::Kind::Begins:
      if (graph_.takesCalls()) {
        graph_.addVertex(0, 0, 0);
        graph_.add({DependencyKind::Meeting, {scope_.mainThread(thread.rank), event.other}, 0});
      }
      return crossings_.add(thread.location, event.span.begin, scope_.mainThread(thread.rank));
    case Event::Kind::Marks:
      graph_.add(RareRecord::Computed, event.span.begin, event.span.end);
      return graph_.add(RareRecord::PhaseMark, event.other, event.local);
    case Event::Kind::Narrows: thread.counted = event.span; return;
    case Event::Kind::EndsRun: run.waiting = thread.waiting; return graph_.add(RareRecord::EndsRun);
    default: return;
  }
}

[[gnu::always_inline]] inline void WaitFinder::endCall(std::size_t index, Thread& thread,
                                                       const Event& event) {
  const Piece piece{event.span, event.site};
  bool settled = false;
  if (event.mayHaveRareDependencies) [[unlikely]] {
    settled = settleWithRareDependencies(index, thread, event);
  } else if (UsualCauses causes{}; findCauses(index, thread, event, causes)) {
    settle(thread, piece, causes);
    settled = true;
  }
  addDependencies(true);
  if (settled) return;
  if (const model::Role role = scope_.sites.role(event.site);
      role == model::Role::Poll || role == model::Role::Probe)
    keepPolling(thread, piece, 0);
}

void WaitFinder::endPollsAtPost(std::size_t index, Thread& thread, const Event& event) {
  const Start* const send = matching_.sendOf(index, event.other);
  if (thread.polling.inMpi == 0 || send == nullptr || send->time > event.span.begin ||
      !thread.polling.span.holds(send->time))
    return;
  endPolling(thread, WaitKind::LateSender, *send);
  depend(thread, event.span.begin, DependencyKind::Message, pointOf(*send), send->time);
  // The graph ends that much before the post.
  if (graph_.takesCalls()) ofCall_.back().late += event.computing + event.local;
  addDependencies(false);
}

[[gnu::always_inline]] inline void WaitFinder::depend(const Thread& thread, Time since, DependencyKind kind,
                                                      Point point, Time time) {
  if (!graph_.takesCalls()) return;
  const Span counted = time > since ? thread.counted : scope_.window;
  ofCall_.append() = {kind, point, counted.clamp(time) - counted.clamp(since)};
  if (ofCall_.back().late > ofCall_[0].late) std::swap(ofCall_.back(), ofCall_[0]);
}

// Writes those of the call at hand, or of polls that no call with a vertex ends.
[[gnu::always_inline]] inline void WaitFinder::addDependencies(bool ofVertex) {
  const Time polled = std::exchange(polled_, 0);
  if (!graph_.takesCalls()) return;
  if (polled > 0 || !ofVertex) [[unlikely]]
    graph_.add(RareRecord::Polled, polled, ofVertex ? 1 : 0);
  for (Dependency& dependency : ofCall_) {
    dependency.late += polled;
    graph_.add(dependency);
  }
  ofCall_.clear();
}

// Only the trace can tell whether a standard send needed its receive: it did if it was still blocked then.
[[gnu::always_inline]] inline bool WaitFinder::neededReceive(const Thread& thread, const Event& event,
                                                             const trace::MessageEnd& send,
                                                             const Start& post) {
  if (!post.happened() || post.time >= event.call->leave || event.call->has(trace::Call::kUnfinished))
    return false;
  const bool blocked = post.time > (thread.polling.inMpi > 0 ? thread.polling.span.begin : event.span.begin);
  return send.state == trace::State::Completed && (blocked || send.mode == trace::Mode::Synchronous);
}

// Returns whether the call needed anybody.
[[gnu::always_inline]] inline bool WaitFinder::findCauses(std::size_t index, Thread& thread,
                                                          const Event& event, UsualCauses& causes) {
  const trace::RankTables& tables = slices_[index];
  bool any = false;
  std::uint64_t received = 0;
  const auto need = [&](WaitKind kind, DependencyKind dependency, const Start& start, Point point)
      __attribute__((always_inline)) {
    depend(thread, event.span.begin, dependency, point, start.time);
    const Start*& latest = causes[static_cast<std::size_t>(kind)];
    if (latest == nullptr || start.time > latest->time) latest = &start;
    any = true;
  };
  for (const trace::Entry entry : tables.entriesOf(*event.call)) {
    if (entry.kind() == trace::Entry::kReceiveEnds) {
      const Start* const send = matching_.sendOf(index, entry.row());
      const trace::MessageEnd& receive = tables.receives[entry.row()];
      if (send == nullptr || receive.state != trace::State::Completed) continue;
      need(WaitKind::LateSender, DependencyKind::Message, *send, pointOf(*send));
      received = std::max(received, receive.bytes);
    } else if (entry.kind() == trace::Entry::kSendEnds) {
      const trace::MessageEnd& send = tables.sends[entry.row()];
      const Start& post = matching_.receiveOf(index, entry.row());
      if (neededReceive(thread, event, send, post)) {
        need(WaitKind::LateReceiver, DependencyKind::HandOver, post, pointOf(post));
        transfers.addBlockedSend(send.bytes);
      } else if (send.bytes > trace::kLargestSurelyEager) {
        addLargeSend(thread, event, send, post);
      }
    } else if (entry.kind() == trace::Entry::kCollectiveEnds) {
      const Prerequisite* const cause = collectives_.causeOf(index, entry.row());
      if (cause == nullptr) continue;
      const bool meets =
          model::infoOf(tables.collectives[entry.row()].collective.kind).pattern == model::Pattern::AllToAll;
      need(WaitKind::Collective, meets ? DependencyKind::Meeting : DependencyKind::HandOver, cause->last,
           cause->point);
    }
  }
  const Start* const send = causes[static_cast<std::size_t>(WaitKind::LateSender)];
  if (send != nullptr && thread.counted.holds(event.span.begin) && isWorthTiming(thread.receives++))
      [[unlikely]]
    transfers.addReceive(received, event.span, send->time);
  return any;
}

// One that did not block either found its receive posted, or shows that its size needs none.
[[gnu::noinline]] void WaitFinder::addLargeSend(const Thread& thread, const Event& event,
                                                const trace::MessageEnd& send, const Start& post) {
  if (send.state != trace::State::Completed || send.mode == trace::Mode::Buffered) return;
  if (post.happened() && post.time <= event.span.begin) {
    depend(thread, event.span.begin, DependencyKind::Rendezvous, pointOf(post), post.time);
  } else if (!event.call->has(trace::Call::kUnfinished)) {
    transfers.addUnblockedSend(send.bytes);
  }
}

// Of the peers' absences, the one that held the call longest after its other waits. The call must end soon
// after it.
const RareDependency* WaitFinder::findStall(std::size_t index, const Event& event, Time after) const {
  const trace::RankTables& tables = slices_[index];
  // It may have waited for a send that the trace lacks.
  if (std::ranges::any_of(tables.entriesOf(*event.call), [&](trace::Entry entry) {
        return entry.kind() == trace::Entry::kReceiveEnds && matching_.sendOf(index, entry.row()) == nullptr;
      }))
    return nullptr;
  const RareDependency* longest = nullptr;
  Time most = 0;
  for (const RareDependency* const need : dependencies_.of(CallRow::of(tables, *event.call))) {
    const Time end = need->cause.last.time;
    const Time stall = end - std::max(after, need->absentSince);
    if (need->kind != WaitKind::NoProgress || stall < need->leastStall || stall <= most ||
        event.span.end - end > stall + need->mostTransfer)
      continue;
    longest = need;
    most = stall;
  }
  return longest;
}

// Returns whether the call needed anybody.
[[gnu::noinline]] bool WaitFinder::settleWithRareDependencies(std::size_t index, Thread& thread,
                                                              const Event& event) {
  const Piece piece{event.span, event.site};
  const auto dependOn = [&](const RareDependency& need) {
    depend(thread, event.span.begin, dependencyKindOf(need.kind), need.cause.point, need.cause.last.time);
  };
  UsualCauses usual{};
  findCauses(index, thread, event, usual);
  Causes<kWaitKinds> causes{};
  std::ranges::copy(usual, causes.begin());
  for (const RareDependency* const need : dependencies_.of(CallRow::of(slices_[index], *event.call))) {
    if (need->kind == WaitKind::NoProgress) continue;
    dependOn(*need);
    causes[static_cast<std::size_t>(need->kind)] = &need->cause.last;
  }
  Time lastCause = -1;
  for (const Start* const cause : causes)
    lastCause = std::max(lastCause, cause != nullptr ? cause->time : -1);

  // A loop that works between its polls is not held up by a stall.
  const PollingInterval& open = thread.polling;
  const bool spun = scope_.sites.role(event.site) == model::Role::Poll && open.inMpi > 0 &&
                    2 * open.inMpi >= event.span.begin - open.span.begin;
  const Time after = std::max(lastCause, spun ? open.span.begin : event.span.begin);
  const RareDependency* const stall = findStall(index, event, after);
  const PollingInterval polling = spun && stall != nullptr ? open : PollingInterval{};
  if (lastCause >= 0) settle(thread, piece, causes);
  if (stall == nullptr) return lastCause >= 0;
  dependOn(*stall);
  const Start& cause = stall->cause.last;
  settleStall(thread, piece, polling, {std::max(after, stall->absentSince), cause.time}, cause);
  return true;
}

void WaitFinder::settleStall(Thread& thread, const Piece& piece, const PollingInterval& polling, Span stalled,
                             const Start& cause) {
  if (polling.inMpi > 0) chargePolls(thread, polling, WaitKind::NoProgress, stalled.begin, cause);
  thread.polling = {};
  if (cause.time <= piece.span.begin) return;
  thread.waiting += record(thread, WaitKind::NoProgress, {piece.span.clip(stalled), piece.site}, 1, cause);
  crossings_.add(thread.location, cause.time, cause.location);
}

// Ends a call that needed others. It waited for a late sender first; only what is left of its time can be
// a wait of the next kind.
template <std::size_t Kinds>
[[gnu::always_inline]] inline void WaitFinder::settle(Thread& thread, const Piece& piece,
                                                      const Causes<Kinds>& causes) {
  const auto* const last = std::ranges::max_element(
      causes, {}, [](const Start* cause) { return cause != nullptr ? cause->time : -1; });
  if (PollingInterval& polling = thread.polling; polling.inMpi > 0) [[unlikely]] {
    const bool awaited = scope_.sites.role(piece.site) == model::Role::Poll ||
                         (*last)->time <= polling.span.end ||
                         piece.span.begin - polling.span.end <= polling.inMpi;
    if (awaited) endPolling(thread, static_cast<WaitKind>(last - causes.begin()), **last);
    polling = {};
  }
  Time waitedUntil = piece.span.begin;
  if ((*last)->time <= waitedUntil) return;
  for (std::size_t kind = 0; kind < Kinds; ++kind) {
    if (causes[kind] == nullptr) continue;
    const Span waited{waitedUntil, std::min(causes[kind]->time, piece.span.end)};
    if (waited.length() <= 0) continue;
    thread.waiting += record(thread, static_cast<WaitKind>(kind), {waited, piece.site}, 1, *causes[kind]);
    waitedUntil = waited.end;
  }
  if (waitedUntil > piece.span.begin) crossings_.add(thread.location, waitedUntil, (*last)->location);
}

void WaitFinder::keepPolling(Thread& thread, const Piece& piece, Time loopEnd) {
  PollingInterval& polling = thread.polling;
  if (polling.inMpi == 0 || piece.span.begin - polling.span.end > polling.inMpi) polling = {piece.span};
  polling.span.end = std::max({polling.span.end, piece.span.end, loopEnd});
  polling.inMpi += piece.span.length();
  polling.counted += thread.counted.overlap(piece.span);
  polling.bySite[piece.site] += piece.span.length();
}

void WaitFinder::endPolling(Thread& thread, WaitKind kind, const Start& cause) {
  const PollingInterval polling = std::exchange(thread.polling, {});
  chargePolls(thread, polling, kind, polling.span.begin, cause);
}

// The wait is the part of the polls' time that came before the cause. The critical path crosses only if
// the thread did little else meanwhile.
void WaitFinder::chargePolls(Thread& thread, const PollingInterval& polling, WaitKind kind, Time from,
                             const Start& cause) {
  if (cause.time <= from) return;
  polled_ = polling.counted;
  const Span waited = polling.span.clip({from, cause.time});
  const auto density = [&](Time inMpi) { return share(inMpi, polling.span.length()); };
  for (const auto& [site, inMpi] : polling.bySite)
    thread.waiting += record(thread, kind, {waited, site}, density(inMpi), cause);
  if (2 * density(polling.inMpi) * waited.length() >= cause.time - waited.begin)
    crossings_.add(thread.location, cause.time, cause.location);
}

[[gnu::always_inline]] inline Time WaitFinder::record(const Thread& thread, WaitKind kind,
                                                      const Piece& waited, double density,
                                                      const Start& cause) {
  const auto scaled = [&](Time time) { return density < 1 ? std::llround(density * time) : time; };
  const Span span = thread.counted.clip(waited.span);
  const Time time = scaled(span.length());
  if (time == 0 || thread.finalizing || !thread.included) return 0;
  waits_.add({kind, thread.rank, waited.site, scope_.job.locations[cause.location].rank,
              scope_.sites.of(cause.site), time, scaled(cause.stamp.computing.overlap(span, cause.time)),
              scaled(cause.stamp.held.overlap(span, cause.time)), cause.stamp.heldAt});
  if (scope_.options.detail) [[unlikely]]
    singleWaits.push_back({span.begin, span.end, span.length() - time, kind, thread.location, waited.site,
                           cause.location, cause.site, cause.time});
  return time;
}

void WaitFinder::addFinalize(std::size_t index, RankRun& run, const RankRun& last, Rank lastRank) {
  if (run.finalize.site == kNoSite || last.finalize.site == kNoSite) return;
  Thread& main = threadOf(index, scope_.mainThread(slices_[index].rank));
  main.finalizing = false;
  const Start cause{{last.end, scope_.sites.anyPathOf(last.finalize.site), scope_.mainThread(lastRank)},
                    last.stamp};
  run.waitInFinalize =
      record(main, WaitKind::Collective,
             {{run.finalize.span.begin, run.finalize.span.clamp(last.end)}, run.finalize.site}, 1, cause);
}

}  // namespace mpitap::analysis
