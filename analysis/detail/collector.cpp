#include "analysis/detail/collector.h"

#include "analysis/detail/operations.h"

namespace mpitap::analysis {

using trace::Call;
using trace::Entry;

namespace {

// Whether the entry starts a send, receive or collective that blocks, and whose end is among the others.
bool isStartOfWhole(const trace::RankTables& tables, Entry entry, std::span<const Entry> entries) {
  const auto endsHere = [&](const trace::Operation& operation, Entry::Kind ending) {
    return !operation.request && std::ranges::find(entries, Entry(ending, entry.row())) != entries.end();
  };
  switch (entry.kind()) {
    case Entry::kSendStarts: return endsHere(tables.sends[entry.row()], Entry::kSendEnds);
    case Entry::kReceiveStarts: return endsHere(tables.receives[entry.row()], Entry::kReceiveEnds);
    case Entry::kCollectiveStarts: return endsHere(tables.collectives[entry.row()], Entry::kCollectiveEnds);
    default: return false;
  }
}

}  // namespace

DetailCollector::DetailCollector(const Scope& scope, Detail& detail, trace::Slices& slices,
                                 PageCollector* page)
    : scope_(scope),
      detail_(detail),
      slices_(slices),
      page_(page),
      keepsEveryEnd_(page != nullptr),
      toSenders_(slices.group),
      threads_(scope.job.locations.size()) {}

// A message has its row at its send, unless the sender was not asked about.
[[gnu::always_inline]] inline bool DetailCollector::isWanted(const trace::RankTables& tables,
                                                             Entry entry) const {
  if (keepsEveryEnd_) return true;
  if (entry.kind() == Entry::kSendEnds) return !tables.sends[entry.row()].request;
  if (entry.kind() == Entry::kReceiveEnds) return !scope_.options.ranks.empty();
  return entry.kind() != Entry::kReceiveStarts;
}

// An operation that blocks is kept once, at its end, or else at its call's.
[[gnu::always_inline]] inline void DetailCollector::addEntries(OpenCall& open,
                                                               const trace::RankTables& tables,
                                                               std::span<const Entry> entries) const {
  for (const Entry entry : entries) {
    if (!isWanted(tables, entry) || isStartOfWhole(tables, entry, entries)) continue;
    OperationRecord& record = open.operations.emplace_back();
    record.entered = open.enter;
    if (!describeOperation(tables, entry, record)) {
      open.operations.pop_back();
    } else if (record.part == OperationRecord::Part::Whole && !entry.ends()) {
      open.blocking.emplace_back(entry, record);
      open.operations.pop_back();
    } else if (!open.blocking.empty()) {
      std::erase_if(open.blocking, [&](const auto& started) {
        return started.second.kind == record.kind && started.first.row() == entry.row();
      });
    }
  }
}

[[gnu::always_inline]] inline void DetailCollector::leave(OpenCall& open, const trace::RankTables& tables,
                                                          const Call& call) {
  for (const auto& [entry, record] : open.blocking) open.operations.push_back(record);
  const std::span<const std::int64_t> counters = tables.counters(call, Call::kCountersAtLeave);
  for (std::size_t index = 0; index < std::min(counters.size(), open.counters.size()); ++index) {
    open.operations.push_back({.entered = open.enter,
                               .kind = OperationRecord::Kind::Counter,
                               .object = scope_.job.processes[tables.rank].counters[index],
                               .bytes = counters[index] - open.counters[index]});
  }
  if (touch({open.enter, call.leave}, scope_.window)) {
    detail_.threads[call.location].calls.add(
        detail_.store,
        {open.enter, call.leave, call.has(Call::kFold) ? tables.foldOf(call).calls : 0, call.site,
         static_cast<std::uint32_t>(open.operations.size()), call.depth, call.has(Call::kUnfinished)},
        open.operations);
  }
  if (page_ != nullptr) page_->addCall(tables, call, open.enter, open.operations);
  open.operations.clear();
  open.blocking.clear();
}

[[gnu::always_inline]] inline void DetailCollector::addRow(const trace::RankTables& tables, const Call& call,
                                                           std::span<const Entry> entries) {
  Thread& thread = threads_[call.location];
  if (call.has(Call::kBegins)) {
    if (thread.depth == thread.open.size()) [[unlikely]] {
      if (thread.open.empty() && page_ != nullptr) page_->addFirstCall(call);
      thread.open.emplace_back();
    }
    OpenCall& open = thread.open[thread.depth++];
    open.enter = call.enter;
    open.counters.clear();
    for (const std::int64_t value : tables.counters(call, Call::kCountersAtEnter))
      open.counters.push_back(value);
  }
  if (thread.depth > 0) addEntries(thread.open[thread.depth - 1], tables, entries);
  if (call.has(Call::kEnds)) return leave(thread.open[--thread.depth], tables, call);
  mark(thread, call);
}

void DetailCollector::mark(Thread& thread, const Call& call) {
  if (page_ != nullptr) page_->addMark(call);
  if (!call.has(Call::kPhaseBegins | Call::kPhaseEnds)) return;
  endStretchOfPhase(call.location, call.enter, scope_.window.clip({scope_.start, kForever}));
  if (call.has(Call::kPhaseBegins)) return void(thread.phases.emplace_back(call.site, call.enter));
  if (page_ != nullptr) page_->addVisit(call.location, call.site, {thread.phases.back().second, call.enter});
  thread.phases.pop_back();
}

void DetailCollector::endStretchOfPhase(LocationId location, Time time, Span shown) {
  Thread& thread = threads_[location];
  const Span span = shown.clip({std::exchange(thread.phaseSince, time), time});
  if (thread.phases.empty()) return;
  detail_.threads[location][Layer::Phases].add(detail_.store,
                                               {span.begin, span.end, 0, 1, thread.phases.back().first});
}

[[gnu::always_inline]] inline void DetailCollector::addMessage(const trace::MatchedMessage& matched) {
  const MessageRecord message{matched.send.time,       matched.posted,   matched.received,
                              matched.send.location,   matched.receiver, matched.bytes,
                              matched.receiveOperation};
  const Rank sender = scope_.job.locations[message.from].rank;
  const Rank receiver = scope_.job.locations[message.to].rank;
  // The database has only the messages that were sent in the window, each once.
  if (!keepsEveryEnd_ && !scope_.window.holds(message.sent)) return;
  if (scope_.includes(receiver) && (keepsEveryEnd_ || !scope_.includes(sender)))
    detail_.ranks[receiver].received.add(detail_.store, message);
  if (!scope_.includes(sender)) return;
  MessageRecord& forSender = toSenders_.to(slices_.workerOf(sender)) = message;
  forSender.operation = matched.sendOperation;
}

void DetailCollector::addWaits(std::vector<SingleWait>& waits) {
  for (const SingleWait& wait : waits) detail_.threads[wait.location].waits.add(detail_.store, wait);
  waits.clear();
}

void DetailCollector::addSlice(const trace::MatchOutcomes& outcomes, std::vector<SingleWait>& waits) {
  for (std::size_t index = 0; index < slices_.size(); ++index) {
    const trace::RankTables& tables = slices_[index];
    if (!scope_.includes(tables.rank)) continue;
    tables.forEachCall(
        [&](const Call& call, std::span<const Entry> entries) { addRow(tables, call, entries); });
  }
  if (page_ != nullptr) page_->addMatches(outcomes, waits);
  addWaits(waits);
  for (const trace::MatchedMessage& message : outcomes.messages) addMessage(message);
  toSenders_.exchange();
  toSenders_.forEach([&](const MessageRecord& message) {
    detail_.ranks[scope_.job.locations[message.from].rank].sent.add(detail_.store, message);
  });
}

void DetailCollector::finish(Span run, std::vector<SingleWait>& waits) {
  if (page_ != nullptr) page_->endFirstPass(run, waits);
  addWaits(waits);
  for (const Rank rank : slices_.ranks()) {
    detail_.ranks[rank].sent.close(detail_.store);
    detail_.ranks[rank].received.close(detail_.store);
    for (const LocationId location : scope_.job.processes[rank].locations) {
      endStretchOfPhase(location, run.end, run);
      ThreadLanes& lanes = detail_.threads[location];
      lanes.calls.close(detail_.store);
      lanes.waits.close(detail_.store);
      lanes[Layer::Phases].close(detail_.store, mergingOf(Layer::Phases));
    }
  }
}

}  // namespace mpitap::analysis
