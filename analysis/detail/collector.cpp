#include "analysis/detail/collector.h"

#include <bit>

#include "analysis/detail/calls.h"
#include "analysis/detail/operations.h"
#include "analysis/detail/sample_blocks.h"

namespace mpitap::analysis {

using trace::Call;

DetailCollector::DetailCollector(const Scope& scope, Detail& detail, trace::Slices& slices)
    : scope_(scope),
      detail_(detail),
      slices_(slices),
      forPage_(scope.options.forPage),
      toSenders_(slices.group),
      threads_(scope.job.locations.size()),
      longestCalls_(scope.job.sites.size()),
      longestTransfers_(scope.sites.size()),
      visits_(scope.options.phase ? scope.job.ranks() : 0),
      shown_(scope.window.clip({scope.start, kForever})) {}

Instance DetailCollector::counted(Instance instance) const {
  instance.span = shown_.clip(instance.span);
  if (scope_.options.phase) {
    const std::vector<Span>& visits = visits_[scope_.job.locations[instance.location].rank];
    const auto later = std::ranges::lower_bound(visits, instance.span.end, {}, &Span::begin);
    instance.span = later == visits.begin() ? Span{} : std::prev(later)->clip(instance.span);
  }
  instance.instant = instance.span.clamp(instance.instant);
  return instance;
}

[[gnu::always_inline]] inline void DetailCollector::offer(const Subject& subject, const Instance& instance) {
  if (!forPage_ || !worst_.mayBeWorst(subject, instance.span.length())) return;
  if (const Instance part = counted(instance); part.span.length() > 0) worst_.offer(subject, part);
}

void DetailCollector::addBlock(LocationId location, Layer layer, Span span, std::uint64_t what,
                               std::uint64_t calls) {
  span = shown_.clip(span);
  detail_.threads[location][layer].add(detail_.store, {span.begin, span.end, 0, calls, what});
}

// Nobody knows when a further thread began or ended.
void DetailCollector::addAbsence(LocationId location, Span span) {
  if (location == scope_.mainThread(scope_.job.locations[location].rank)) return;
  addBlock(location, Layer::Pauses, {span.begin, std::min(span.end, threads_[location].pausedSince)}, 1);
}

void DetailCollector::addSlice(const trace::MatchOutcomes& outcomes, std::vector<SingleWait>& waits) {
  for (std::size_t index = 0; index < slices_.size(); ++index) {
    const trace::RankTables& tables = slices_[index];
    if (!scope_.includes(tables.rank)) continue;
    tables.forEachCall(
        [&](const Call& call, std::span<const trace::Entry> entries) { addRow(tables, call, entries); });
  }
  addWaits(waits);
  for (const trace::MatchedMessage& message : outcomes.messages) addMessage(message);
  toSenders_.exchange();
  toSenders_.forEach([&](const MessageRecord& message) {
    detail_.ranks[scope_.job.locations[message.from].rank].sent.add(detail_.store, message);
  });
}

void DetailCollector::addRow(const trace::RankTables& tables, const Call& call,
                             std::span<const trace::Entry> entries) {
  Thread& thread = threads_[call.location];
  if (call.has(Call::kBegins)) enter(thread, tables, call);
  if (thread.depth > 0) {
    for (const trace::Entry entry : entries) addEntry(thread.open[thread.depth - 1], tables, call, entry);
  }
  call.has(Call::kEnds) ? leave(thread, tables, call) : mark(thread, call);
}

void DetailCollector::enter(Thread& thread, const trace::RankTables& tables, const Call& call) {
  // A rank may call MPI_Init after another has returned from it.
  if (thread.calls == 0 && scope_.sites.ofPath(call.site).role == model::Role::Start) {
    addBlock(call.location, Layer::Pauses, {0, call.enter}, 0);
  } else if (thread.calls == 0) {
    addAbsence(call.location, {0, call.enter});
  }
  if (thread.depth == thread.open.size()) thread.open.emplace_back();
  OpenCall& open = thread.open[thread.depth++];
  open.enter = call.enter;
  open.serial = thread.calls++;
  const std::span<const std::int64_t> counters = tables.counters(call, Call::kCountersAtEnter);
  open.counters.assign(counters.begin(), counters.end());
}

// A message has its row at its send, unless the sender was not asked about.
bool DetailCollector::isInDatabase(const trace::RankTables& tables, trace::Entry entry) const {
  if (entry.kind() == trace::Entry::kSendEnds) return !tables.sends[entry.row()].request;
  if (entry.kind() == trace::Entry::kReceiveEnds) return !scope_.options.ranks.empty();
  return entry.kind() != trace::Entry::kReceiveStarts;
}

// An operation that blocks is kept once, at its end, or else at its call's.
void DetailCollector::addEntry(OpenCall& open, const trace::RankTables& tables, const Call& call,
                               trace::Entry entry) {
  if (!forPage_ && !isInDatabase(tables, entry)) return;
  OperationRecord record{open.enter, open.serial};
  if (!describeOperation(tables, entry, record)) return;
  if (record.part == OperationRecord::Part::Whole && !entry.ends()) {
    open.blocking.emplace_back(entry, record);
    return;
  }
  std::erase_if(open.blocking, [&](const auto& started) {
    return started.second.kind == record.kind && started.first.row() == entry.row();
  });
  const Span soFar{open.enter, call.has(Call::kEnds) ? call.leave : kForever};
  if (touch(soFar, scope_.window)) detail_.threads[call.location].operations.add(detail_.store, record);
  if (record.kind == OperationRecord::Kind::FileAccess)
    offer(Subject::file(scope_.job.files[record.object].path),
          Instance::of(call.location, {open.enter, call.leave}));
}

void DetailCollector::leave(Thread& thread, const trace::RankTables& tables, const Call& call) {
  OpenCall& open = thread.open[--thread.depth];
  ThreadLanes& lanes = detail_.threads[call.location];
  const Span span{open.enter, call.leave};
  const trace::Fold fold = tables.foldOf(call);
  thread.lastLeave = call.has(Call::kUnfinished) ? kForever : std::max(call.leave, fold.loopEnd);
  if (touch(span, scope_.window)) {
    lanes.calls.add(detail_.store,
                    {span.begin, span.end, open.serial, call.site, call.has(Call::kFold) ? fold.calls : 0,
                     call.depth, call.has(Call::kUnfinished)});
    for (const auto& [entry, record] : open.blocking) lanes.operations.add(detail_.store, record);
    const std::span<const std::int64_t> counters = tables.counters(call, Call::kCountersAtLeave);
    for (std::size_t index = 0; index < std::min(counters.size(), open.counters.size()); ++index) {
      lanes.operations.add(detail_.store, {.entered = open.enter,
                                           .call = open.serial,
                                           .kind = OperationRecord::Kind::Counter,
                                           .object = scope_.job.processes[tables.rank].counters[index],
                                           .bytes = counters[index] - open.counters[index]});
    }
    if (Instance& longest = longestCalls_[call.site]; span.length() >= longest.span.length()) {
      const Instance instance = counted(Instance::of(call.location, span));
      if (instance.isWorseThan(longest)) longest = instance;
    }
  }
  open.blocking.clear();
}

// A phase may be entered inside itself. The mark's own entry is not among the thread's phases.
bool DetailCollector::isEdgeOfVisit(const Thread& thread, const Call& mark) const {
  return scope_.options.phase == mark.site &&
         mark.location == scope_.mainThread(scope_.job.locations[mark.location].rank) &&
         std::ranges::count(thread.phases, mark.site, &std::pair<std::uint32_t, Time>::first) == 0;
}

void DetailCollector::mark(Thread& thread, const Call& call) {
  const Rank rank = scope_.job.locations[call.location].rank;
  if (call.has(Call::kPhaseBegins | Call::kPhaseEnds)) {
    const Span since{std::exchange(thread.phaseSince, call.enter), call.enter};
    if (!thread.phases.empty()) addBlock(call.location, Layer::Phases, since, thread.phases.back().first, 1);
  }
  if (call.has(Call::kPhaseBegins)) {
    if (isEdgeOfVisit(thread, call)) visits_[rank].push_back({call.enter, kForever});
    thread.phases.emplace_back(call.site, call.enter);
  } else if (call.has(Call::kPhaseEnds)) {
    offer(Subject::phase(call.site), Instance::of(call.location, {thread.phases.back().second, call.enter},
                                                  Instance::Kind::Visit, call.site));
    thread.phases.pop_back();
    if (isEdgeOfVisit(thread, call)) visits_[rank].back().end = call.enter;
  } else if (call.has(Call::kRecording)) {
    const bool records = static_cast<trace::Recording>(call.site) == trace::Recording::On;
    if (records) addBlock(call.location, Layer::Pauses, {thread.pausedSince, call.enter}, 0);
    thread.pausedSince = records ? kForever : std::min(thread.pausedSince, call.enter);
  }
}

void DetailCollector::addMessage(const trace::MatchedMessage& matched) {
  MessageRecord message{matched.send.time, matched.posted, matched.received,        matched.send.location,
                        matched.receiver,  matched.bytes,  matched.receiveOperation};
  const Rank sender = scope_.job.locations[message.from].rank;
  const Rank receiver = scope_.job.locations[message.to].rank;
  // The database has only the messages that were sent in the window, each once.
  if (!forPage_ && !scope_.window.holds(message.sent)) return;
  if (scope_.includes(receiver) && (forPage_ || !scope_.includes(sender)))
    detail_.ranks[receiver].received.add(detail_.store, message);
  if (scope_.includes(sender)) {
    message.operation = matched.sendOperation;
    toSenders_.to(slices_.workerOf(sender)) = message;
  }
  if (!forPage_) return;
  // Clocks may put the arrival at the send.
  const Span flight{std::min(message.sent, message.received - 1),
                    std::max(message.sent + 1, message.received)};
  const Instance instance = scope_.includes(receiver)
                                ? Instance{flight, message.received - 1, message.to, message.from}
                                : Instance{flight, message.sent, message.from, message.to};
  if (!includes(instance.location)) return;
  offer(Subject::pair(sender, receiver), instance);
  offer(Subject::size(std::bit_width(message.bytes)), instance);
}

void DetailCollector::addWaits(std::vector<SingleWait>& waits) {
  for (const SingleWait& wait : waits) {
    ThreadLanes& lanes = detail_.threads[wait.location];
    lanes.waits.add(detail_.store, wait);
    if (!forPage_) continue;
    lanes[Layer::Waits].add(
        detail_.store, {wait.begin, wait.end, wait.outsideMpi, 1, static_cast<std::uint64_t>(wait.kind)});
    const Instance instance{wait.span(), wait.begin, wait.location, wait.cause};
    offer(Subject::wait(wait.kind, wait.site, scope_.sites.of(wait.causePath)), instance);
    offer(Subject::waitFor(scope_.job.locations[wait.cause].rank, wait.site), instance);
  }
  waits.clear();
}

void DetailCollector::endFirstPass(Span run, std::vector<SingleWait>& waits) {
  addWaits(waits);
  shown_ = run;
  for (const Rank rank : slices_.ranks()) {
    detail_.ranks[rank].sent.close(detail_.store);
    detail_.ranks[rank].received.close(detail_.store);
    for (const LocationId location : scope_.job.processes[rank].locations) {
      const Thread& thread = threads_[location];
      addBlock(location, Layer::Pauses, {thread.pausedSince, run.end}, 0);
      if (thread.pausedSince == kForever) addAbsence(location, {thread.lastLeave, run.end});
      if (!thread.phases.empty())
        addBlock(location, Layer::Phases, {thread.phaseSince, run.end}, thread.phases.back().first, 1);
      ThreadLanes& lanes = detail_.threads[location];
      lanes.knownUntil = std::min(thread.pausedSince, run.end);
      lanes.calls.close(detail_.store);
      lanes.operations.close(detail_.store);
      lanes.waits.close(detail_.store);
    }
  }
  threads_ = {};
}

void DetailCollector::addPiece(LocationId location, const Piece& piece, std::uint64_t calls) {
  if (forPage_ && includes(location)) addBlock(location, Layer::Calls, piece.span, piece.site, calls);
}

void DetailCollector::addCriticalPath(LocationId location, Span segment) {
  if (forPage_ && includes(location)) addBlock(location, Layer::CriticalPath, segment, 0, 1);
}

void DetailCollector::addPass(LocationId location, const Pass& pass, Time onPath) {
  if (!forPage_ || !includes(location) || !pass.counts) return;
  const Instance whole = Instance::ofPass(location, pass.span, pass.from, pass.to);
  offer(Subject::region(pass.from, pass.to), whole);
  offer(Subject::rank(scope_.job.locations[location].rank), whole);
  if (onPath > 0)
    offer(Subject::regionOnPath(pass.from, pass.to),
          Instance::ofPass(location, {pass.span.end - onPath, pass.span.end}, pass.from, pass.to));
}

// A call waits first, so its transfer is its last part.
void DetailCollector::offerTransfers(LocationId location) {
  const auto mayBeLongest = [&](const CallRecord& call) {
    return !call.unfinished && call.span().length() >= longestTransfers_[scope_.sites.of(call.path)];
  };
  forEachCallWithWaits(detail_, location, mayBeLongest, [&](const WholeCall& call) {
    Span transfer = call.record.span();
    for (const SingleWait& wait : call.waits) transfer.begin += call.record.span().overlap(wait.span());
    if (transfer.length() <= 0) return;
    const CallSiteId site = scope_.sites.of(call.record.path);
    const Instance instance = counted(Instance::of(location, transfer));
    if (instance.span.length() < longestTransfers_[site]) return;
    longestTransfers_[site] = instance.span.length();
    offer(Subject::transfer(site), instance);
  });
}

void DetailCollector::endRank(Rank rank, Time recordedUntil, const trace::SampledCode& code,
                              const Routines& routines) {
  Time& knownUntil = detail_.threads[scope_.mainThread(rank)].knownUntil;
  knownUntil = std::min(knownUntil, recordedUntil);
  if (forPage_ && scope_.includes(rank))
    addSampleBlocks(scope_, code, routines, rank, shown_, detail_,
                    [this](const Subject& subject, const Instance& instance) { offer(subject, instance); });
  for (const LocationId location : scope_.job.processes[rank].locations) {
    if (forPage_) offerTransfers(location);
    for (std::size_t layer = 0; layer < kLayers; ++layer)
      detail_.threads[location].layers[layer].close(detail_.store, mergingOf(static_cast<Layer>(layer)));
  }
}

// The longest calls were chosen before the run's end was known. They are cut there only after the choice
// among the workers, or the choice would depend on how the ranks are shared out.
void DetailCollector::finish() {
  const auto parts = support::gather(slices_.group, std::move(longestCalls_));
  worst_.gather(slices_.group);
  if (!slices_.group.leads()) return;
  for (trace::SiteId path = 0; path < scope_.job.sites.size(); ++path) {
    Instance longest;
    for (const std::vector<Instance>& part : parts) {
      if (part[path].isWorseThan(longest)) longest = part[path];
    }
    longest.span = shown_.clip(longest.span);
    if (longest.span.length() == 0) continue;
    for (const Subject& subject :
         {Subject::site(scope_.sites.of(path)), Subject::callPath(scope_.sites.callPathOf(path)),
          Subject::function(scope_.job.functionOf(path))})
      worst_.offer(subject, longest);
  }
  detail_.worst = std::move(worst_);
}

}  // namespace mpitap::analysis
