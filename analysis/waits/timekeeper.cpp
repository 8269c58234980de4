#include "analysis/waits/timekeeper.h"

#include <algorithm>
#include <array>

namespace mpitap::analysis {
namespace {

using trace::Call;
using trace::Entry;

// By the kind of entry, how it changes the number of open messages and collectives.
constexpr auto kOpens = [] {
  std::array<std::int32_t, 16> opens{};
  opens[Entry::kSendStarts] = opens[Entry::kReceiveStarts] = opens[Entry::kCollectiveStarts] = 1;
  opens[Entry::kSendEnds] = opens[Entry::kReceiveEnds] = opens[Entry::kCollectiveEnds] = -1;
  return opens;
}();

// A span stays the notable one until a longer one comes, or until it is longer ago than it lasted.
[[gnu::always_inline]] inline bool displaces(Span newer, Span notable) {
  return std::max(newer.length(), newer.begin - notable.end - 1) >= notable.length();
}

}  // namespace

[[gnu::always_inline]] inline void Timekeeper::Thread::spend(const Piece& piece, Time counted, bool local) {
  inMpi += counted;
  if (displaces(piece.span, longCall.span)) {
    longCall.span.begin = piece.span.begin;
    longCall.span.end = piece.span.end;
    longCall.site = piece.site;
  }
  if (!local) gapBegin = piece.span.end;
}

[[gnu::always_inline]] inline void Timekeeper::Thread::computeUntil(Time time) {
  if (const Span gap{gapBegin, time}; displaces(gap, longGap)) {
    longGap = gap;
  } else if (kTimesShorterThanComputing * (gap.begin - longGap.end) <= gap.length()) {
    longGap.end = time;  // only a short call came between them
  }
}

Timekeeper::Timekeeper(const Scope& scope, trace::Slices& slices, Matching& matching,
                       TrafficProfiler& traffic, DependencyFinders& others)
    : scope_(scope), matching_(matching), traffic_(traffic), others_(others), slices_(slices) {
  for (std::size_t index = 0; index < slices.size(); ++index) {
    const Rank rank = slices[index].rank;
    const std::vector<LocationId>& locations = scope.job.processes[rank].locations;
    const auto first = static_cast<std::uint32_t>(threads_.size());
    ranks_.push_back({rank,
                      first,
                      first + scope.mainThread(rank) - locations.front(),
                      slices.skippedItsStart(index),
                      {scope, rank}});
    const Span counted = ranks_.back().gate.narrow(scope.counted(rank));
    for (const LocationId location : locations) {
      threads_.push_back({.walker = scope.walkerOf(location), .origin = counted.begin, .location = location});
      threads_.back().walker.counted = counted;
    }
    // The run begins before most ranks have left MPI_Init.
    if (!scope.options.phase)
      threads_[ranks_.back().mainThread].inMpiInGraph = scope.window.clamp(scope.start) - counted.begin;
  }
}

void Timekeeper::beginSlice(bool inGraph) {
  events_.clear();
  if (std::exchange(inGraph_, inGraph)) return;
  // The graph goes on from here, and will never have the point of the stamps that were given meanwhile.
  for (Thread& thread : threads_) {
    thread.computingInGraph = thread.computed(thread.walker.since());
    thread.inMpiInGraph = thread.inMpi;
    thread.endedRegion = kNoRegion;
    ++thread.nextPoint;
  }
}

[[gnu::always_inline]] inline Event& Timekeeper::addEvent(const Thread& thread, Event::Kind kind,
                                                          const Piece& piece) {
  // Field by field, since a copy of a whole Event would wait for the stores that have just made it.
  Event& event = events_.append();
  event.span.begin = piece.span.begin;
  event.span.end = piece.span.end;
  event.computing = event.local = 0;
  event.location = thread.location;
  event.site = piece.site;
  event.nextPoint = thread.nextPoint;
  event.kind = kind;
  event.finalizing = thread.finalizing;
  event.mayHaveRareDependencies = false;
  return event;
}

[[gnu::always_inline]] inline Event& Timekeeper::addEventAfterComputing(const Thread& thread,
                                                                        Event::Kind kind,
                                                                        const Piece& piece) {
  Event& event = addEvent(thread, kind, piece);
  event.computing = std::max<Time>(thread.computed(piece.span.begin) - thread.computingInGraph, 0);
  event.local = thread.inMpi - thread.inMpiInGraph;
  return event;
}

// The piece has yet to be spent.
[[gnu::always_inline]] inline Event& Timekeeper::addVertex(Thread& thread, Event::Kind kind,
                                                           const Piece& piece) {
  if (!inGraph_) return addEvent(thread, kind, piece);
  Event& event = addEventAfterComputing(thread, kind, piece);
  event.other = std::exchange(thread.endedRegion, kNoRegion);
  if (event.other == kNoRegion) [[unlikely]]
    event.other = regions_.of(kNoPass, piece.site);
  thread.computingInGraph += event.computing;
  thread.inMpiInGraph = thread.inMpi + thread.walker.counted.overlap(piece.span);
  ++thread.nextPoint;
  return event;
}

// What lies in the job's gaps goes into the graph as time that no scenario changes.
[[gnu::noinline]] void Timekeeper::endPassNearGaps(Thread& thread, Pass pass) {
  const Pass rest = scope_.gaps.outside(pass, scope_.window);
  const bool counts = rest.counts && !thread.runHasEnded;
  thread.endedRegion =
      regions_.of(counts ? pass.from : kNoPass, rest.counts == pass.counts ? pass.to : kNoSite);
  const Time inGaps =
      std::min(pass.computing - rest.computing, thread.computed(pass.span.end) - thread.computingInGraph);
  if (!counts || inGaps <= 0) return;
  Event& event = addEvent(thread, Event::Kind::Calls, {{pass.span.end, pass.span.end}, kNoSite});
  event.computing = inGaps;
  event.other = regions_.of(kNoPass, kNoSite);
  thread.computingInGraph += inGaps;
  ++thread.nextPoint;
}

struct Timekeeper::Intervals : IntervalVisitor {
  Intervals(Timekeeper& of, Thread& walked) : keeper(of), thread(walked) {}

  [[gnu::always_inline]] void computing(Span span) const { thread.computeUntil(span.end); }
  void notRecorded(Span span) const {
    thread.notRecorded += thread.walker.counted.overlap(span);
    computing(span);
  }
  void inCall(const Piece& piece) const {
    const CallSites::OfPath site = keeper.scope_.sites.ofPath(piece.path);
    thread.spend(piece, thread.walker.counted.overlap(piece.span), site.local);
    if (site.role == model::Role::Poll) keeper.addEvent(thread, Event::Kind::Polls, piece);
  }
  [[gnu::always_inline]] void pass(const Pass& pass) const {
    if (!keeper.inGraph_) return;
    if (!keeper.scope_.gaps.empty()) [[unlikely]]
      return keeper.endPassNearGaps(thread, pass);
    thread.endedRegion =
        keeper.regions_.of(pass.counts && !thread.runHasEnded ? pass.from : kNoPass, pass.to);
  }

  Timekeeper& keeper;
  Thread& thread;
};

void Timekeeper::begin(Own& own, Thread& thread, Time time) {
  Thread& main = threads_[own.mainThread];
  thread.started = true;
  if (&thread == &main) return;
  thread.inMpi = main.inMpi;
  thread.computingInGraph = main.computingInGraph;
  thread.inMpiInGraph = main.inMpiInGraph;
  addEvent(main, Event::Kind::Calls, {{time, time}, kNoSite}).other = regions_.of(kNoPass, kNoSite);
  addEvent(thread, Event::Kind::Begins, {{time, time}, kNoSite}).other = main.nextPoint++;
  ++thread.nextPoint;
}

void Timekeeper::enter(Own& own, Thread& thread, const Call& call) {
  const CallSites::OfPath site = scope_.sites.ofPath(call.site);
  Intervals intervals(*this, thread);
  thread.walker.enter(call, intervals);
  if (site.role == model::Role::Start) {
    ++own.openSessions;
    own.run.finalize.site = kNoSite;
    threads_[own.mainThread].runHasEnded = false;
  } else if (site.role == model::Role::End && --own.openSessions <= 0) {
    endRun(own, call.enter);
    own.run.finalize = {{call.enter, call.enter}, site.id};
    thread.finalizing = true;
  }
}

[[gnu::always_inline]] inline void Timekeeper::endCall(Thread& thread, const Call& call, const Piece& piece,
                                                       bool endsOperations) {
  Event& event = addVertex(thread, endsOperations ? Event::Kind::Ends : Event::Kind::Calls, piece);
  event.call = &call;
  if (endsOperations && (piece.span.length() >= kLeastStall || thread.endsRareOperation)) [[unlikely]]
    event.mayHaveRareDependencies = askForDependencies(thread, call, piece.span);
}

[[gnu::always_inline]] inline void Timekeeper::spendInCall(Thread& thread, const Piece& piece, Time counted,
                                                           bool local) {
  thread.spend(piece, counted, local);
  if (thread.file != TrafficProfiler::kNoFile) [[unlikely]]
    traffic_.addFileTime(std::exchange(thread.file, TrafficProfiler::kNoFile), piece.span);
}

void Timekeeper::leave(Own& own, Thread& thread, const Call& call, const trace::Fold& fold, bool hasEntries,
                       bool endsOperations) {
  const CallSites::OfPath site = scope_.sites.ofPath(call.site);
  const Piece piece = thread.walker.leave(call, fold);
  const bool looks = site.role == model::Role::Poll || site.role == model::Role::Probe;
  thread.stuck = call.has(Call::kUnfinished) && call.has(Call::kThreadsLast);
  if (site.progresses) thread.progressed = std::max(piece.span.end, thread.walker.loopEnd());
  if (creates(call)) others_.creations.end(slices_[index_], call);
  thread.endsRareOperation |= endsOperations && site.role == model::Role::Poll && thread.hasPolled;
  thread.hasPolled |= looks;
  if (looks && !endsOperations) {
    // Its time goes into the graph as a local call's, until a later call shows that it was waiting.
    addVertex(thread, Event::Kind::Calls, {{piece.span.begin, piece.span.begin}, piece.site});
    addEvent(thread, Event::Kind::Polls, piece).computing = call.has(Call::kFold) ? fold.loopEnd : 0;
  } else if (!site.local || hasEntries || thread.endedRegion != kNoRegion) {
    endCall(thread, call, piece, endsOperations);
  }
  spendInCall(thread, piece, thread.walker.counted.overlap(piece.span), site.local);
  if (site.role == model::Role::End && std::exchange(thread.finalizing, false))
    own.run.finalize.span.end = piece.span.end;
}

[[gnu::always_inline]] inline void Timekeeper::enterProgress(Thread& thread, const Call& call) {
  if (call.enter - thread.progressed >= kLeastStall) [[unlikely]]
    noteAbsence(thread, call);
}

// A rank is absent only while all its threads are.
[[gnu::noinline]] void Timekeeper::noteAbsence(const Thread& thread, const Call& call) {
  const Own& own = ranks_[index_];
  Time since = thread.progressed;
  std::int32_t open = 0;
  for (const Thread& any : threadsOf(own)) {
    if (any.walker.isPaused() || (&any != &thread && any.walker.isBusy())) return;
    if (any.progressed != kForever) since = std::max(since, any.progressed);
    open += any.openOperations;
  }
  if (call.enter - since >= kLeastStall && call.depth == 0)
    others_.stalls.addAbsence(index_, since,
                              {{call.enter, call.site, call.location}, thread.stamp(call.enter)}, open > 0);
}

[[gnu::noinline]] void Timekeeper::addRareEntry(Thread& thread, const Call& call, Entry entry, Time time) {
  const trace::RankTables& tables = slices_[index_];
  const trace::OtherOperation& row = tables.others[entry.row()];
  if (const auto* const sync = std::get_if<trace::WindowSync>(&row.what)) {
    if (entry.ends()) {
      thread.endsRareOperation = true;
    } else {
      others_.windows.start(tables.rank, *sync, {{row.started, row.site, row.location}, thread.stamp(time)});
    }
  } else if (const auto* const access = std::get_if<trace::RmaOperation>(&row.what)) {
    if (!entry.ends()) others_.stalls.start(row, *access);
  } else if (std::holds_alternative<trace::Created>(row.what)) {
    thread.endsRareOperation |= creates(call);
  }
}

// Returns whether an answer may come.
[[gnu::noinline]] bool Timekeeper::askForDependencies(Thread& thread, const Call& call, Span span) {
  const trace::RankTables& tables = slices_[index_];
  thread.endsRareOperation = false;
  if (call.has(Call::kUnfinished)) return false;
  // A poll may be the last of a loop, which began nobody knows yet when.
  const bool polls = scope_.sites.ofPath(call.site).role == model::Role::Poll;
  bool asked =
      (polls || span.length() >= kLeastStall) && others_.stalls.ask(tables, call, polls ? 0 : span.begin);

  for (const Entry entry : tables.entriesOf(call)) {
    if (entry.kind() != Entry::kOtherEnds) continue;
    const trace::OtherOperation& row = tables.others[entry.row()];
    if (const auto* const sync = std::get_if<trace::WindowSync>(&row.what)) {
      others_.stalls.end(row, *sync);
      others_.windows.end(CallRow::of(tables, call), *sync, span);
      asked = true;
    }
  }
  return asked || creates(call);
}

void Timekeeper::mark(Own& own, Thread& thread, const Call& call) {
  Intervals intervals(*this, thread);
  thread.walker.mark(call, intervals);
  if (call.has(Call::kRecording)) {
    thread.progressed = kForever;
    addVertex(thread, Event::Kind::Calls, {{thread.walker.since(), thread.walker.since()}, kNoSite});
  }
  if (!call.has(Call::kPhaseBegins | Call::kPhaseEnds)) return;
  call.has(Call::kPhaseBegins) ? thread.phases.push_back(call.site) : thread.phases.pop_back();
  Event& event = addEvent(thread, Event::Kind::Marks, {{call.enter, call.enter}, kNoSite});
  event.span = {thread.elapsed(call.enter), thread.computed(call.enter)};
  event.local = thread.notRecorded;
  event.other = 2 * call.site + (call.has(Call::kPhaseBegins) ? 1 : 0);
  if (!own.gate.take(call)) return;
  traffic_.narrowTo(own.gate.narrow(scope_.window));
  const Span counted = own.gate.narrow(scope_.counted(own.rank));
  for (Thread& any : threadsOf(own)) {
    any.origin = counted.begin - any.elapsed(call.enter);
    any.walker.counted = counted;
    addEvent(any, Event::Kind::Narrows, {counted, kNoSite});
  }
}

// Returns whether any of them ends an operation.
[[gnu::always_inline]] inline bool Timekeeper::addEntries(Matching::Ends& ends, Thread& thread,
                                                          const Call& call, std::span<const Entry> entries,
                                                          Time time) {
  bool endsOperations = false;
  for (const Entry entry : entries) {
    endsOperations |= entry.ends();
    matching_.add(
        ends, call, entry, [&]() __attribute__((always_inline)) { return thread.stamp(time); });
    traffic_.add(ends.tables, call, entry, thread.file);
    thread.openOperations += kOpens[entry.kind()];
    if (entry.kind() == Entry::kOtherStarts || entry.kind() == Entry::kOtherEnds) [[unlikely]]
      addRareEntry(thread, call, entry, time);
    if (entry.kind() == Entry::kReceiveStarts && thread.hasPolled) [[unlikely]]
      addEventAfterComputing(thread, Event::Kind::Posts, {{call.enter, call.enter}, kNoSite}).other =
          entry.row();
  }
  return endsOperations;
}

struct Timekeeper::UsualIntervals : Intervals {
  [[gnu::always_inline]] void usualCall(const Call& call, CallSites::OfPath site, Time counted) {
    if (site.progresses) {
      keeper.enterProgress(thread, call);
      thread.progressed = call.leave;
    }
    const std::span entries(next, first + call.entriesEnd);
    next = first + call.entriesEnd;
    const bool endsOperations = keeper.addEntries(ends, thread, call, entries, call.enter);
    const Piece piece{{call.enter, call.leave}, site.id, call.site};
    if (endsOperations || (keeper.inGraph_ && (!site.local || !entries.empty())))
      keeper.endCall(thread, call, piece, endsOperations);
    keeper.spendInCall(thread, piece, counted, site.local);
  }

  Matching::Ends& ends;
  const Entry* first;  // of the slice
  const Entry* next;
};

[[gnu::noinline]] void Timekeeper::addRow(Own& own, Matching::Ends& ends, Thread& thread, const Call& call,
                                          std::span<const Entry> entries) {
  if (!thread.started && !call.has(Call::kJournalEnds)) begin(own, thread, call.enter);
  // What the index let the reader skip is not known to be computing.
  const bool followsSkip = own.skippedItsStart && thread.walker.since() == 0;
  call.has(Call::kBegins) ? enter(own, thread, call) : mark(own, thread, call);
  const Time since = thread.walker.since();
  if (followsSkip) {
    thread.longGap = {};
    thread.gapBegin = since;
  }
  if (call.has(Call::kBegins)) {
    if (scope_.sites.ofPath(call.site).progresses) enterProgress(thread, call);
    if (creates(call))
      others_.creations.start({{call.enter, call.site, call.location}, thread.stamp(call.enter)});
  }
  const bool endsOperations = addEntries(ends, thread, call, entries, since);
  if (call.has(Call::kEnds)) {
    leave(own, thread, call, ends.tables.foldOf(call), !entries.empty(),
          endsOperations && !call.has(Call::kFold));
  } else if (call.has(Call::kBegins) &&
             (!scope_.sites.ofPath(call.site).local || thread.endedRegion != kNoRegion)) {
    addVertex(thread, Event::Kind::Calls, {{since, since}, scope_.sites.of(call.site)});
  } else if (!entries.empty() && thread.started) {
    addVertex(thread, Event::Kind::Calls, {{since, since}, kNoSite});
  }
}

void Timekeeper::addRank(std::size_t index) {
  Own& own = ranks_[index];
  Matching::Ends& ends = matching_.beginRank(index);
  const std::vector<LocationId>& locations = scope_.job.processes[own.rank].locations;
  index_ = index;
  own.firstEvent = events_.size();
  traffic_.beginRank(index, own.rank);
  traffic_.narrowTo(own.gate.narrow(scope_.window));
  const trace::RankTables& tables = ends.tables;
  const auto threadOf = [&](const Call& call) -> Thread& {
    return threads_[own.firstThread + call.location - locations.front()];
  };
  for (std::span<const Call> rows = tables.calls(); !rows.empty(); rows = rows.subspan(1)) {
    Thread& thread = threadOf(rows.front());
    UsualIntervals intervals{{*this, thread},
                             ends,
                             tables.entriesOf(tables.calls().front()).data(),
                             tables.entriesOf(rows.front()).data()};
    rows = thread.walker.takeUsual(rows, thread.location, kForever, intervals);
    if (rows.empty()) break;
    addRow(own, ends, threadOf(rows.front()), rows.front(), tables.entriesOf(rows.front()));
  }
  traffic_.endRank();
  own.endEvent = events_.size();
  if (locations.size() > 1) std::ranges::stable_sort(events_.from(own.firstEvent), {}, &Event::location);
}

void Timekeeper::endRun(Own& own, Time time) {
  Thread& main = threads_[own.mainThread];
  Intervals intervals(*this, main);
  main.walker.end(time, intervals);
  own.run.end = std::max(time, scope_.starts[own.rank].time);
  own.run.stamp = main.stamp(time);
  own.run.computing = main.computed(time);
  own.run.inMpi = main.inMpi;
  addVertex(main, Event::Kind::Calls, {{time, time}, kNoSite});
  main.runHasEnded = true;
  addEvent(main, Event::Kind::EndsRun, {{time, time}, kNoSite});
}

bool Timekeeper::isBusySince(Time time) const {
  return std::ranges::any_of(threads_,
                             [&](const Thread& thread) {
                               return thread.walker.isBusy() && thread.walker.busySince() <= time;
                             }) ||
         std::ranges::any_of(
             ranks_, [&](const Own& own) { return own.run.finalize.site != kNoSite && own.run.end <= time; });
}

void Timekeeper::endRuns(Time notBefore) {
  beginSlice(true);
  for (Own& own : ranks_) {
    own.firstEvent = events_.size();
    if (own.run.finalize.site == kNoSite) {
      Time latest =
          std::max({scope_.starts[own.rank].time, notBefore, scope_.job.sources().lastCounted(own.rank)});
      for (const Thread& thread : threadsOf(own))
        latest = std::max({latest, thread.walker.since(), thread.walker.loopEnd()});
      own.run.lastSampled = scope_.sampled[own.rank].last;
      const Thread& main = threads_[own.mainThread];
      endRun(own, main.stuck || main.walker.isBusy() ? latest : std::max(latest, own.run.lastSampled));
    }
    // Only a pass that stops early leaves phases open.
    for (Thread& main = threads_[own.mainThread]; !main.phases.empty();)
      mark(own, main, {notBefore, notBefore, main.phases.back(), main.location, 0, 0, Call::kPhaseEnds});
    own.endEvent = events_.size();
  }
}

}  // namespace mpitap::analysis
