#include "analysis/hang/open_operations.h"

#include "analysis/hang/unrecorded.h"

namespace mpitap::analysis {
namespace {

using trace::Entry;

// Gives the leader's map all workers' entries.
template <class Map>
void gatherMap(support::WorkerGroup& workers, Map& map, const auto& combine) {
  using Entries = std::vector<std::pair<typename Map::key_type, typename Map::mapped_type>>;
  const std::vector<Entries> parts =
      support::gather(workers, workers.leads() ? Entries() : Entries(map.begin(), map.end()));
  for (const Entries& part : parts) {
    for (const auto& [key, value] : part) combine(map[key], value);
  }
}

}  // namespace

OpenOperationsTracker::OpenOperationsTracker(const Scope& scope, trace::Slices& slices)
    : scope_(scope),
      slices_(slices),
      countsMessages_(hasUnrecordedCalls(scope.job)),
      calls_(scope.job.locations.size()) {
  own_.threads.resize(calls_.size());
  own_.requests.resize(scope.job.ranks());
  own_.finalizing.resize(scope.job.ranks());
  own_.counting.resize(scope.job.ranks());
}

void OpenOperationsTracker::addSlice(const trace::MatchOutcomes& outcomes) {
  for (std::size_t index = 0; index < slices_.size(); ++index) {
    const trace::RankTables& tables = slices_[index];
    tables.forEachCall(
        [&](const trace::Call& call, std::span<const Entry> entries) { add(tables, call, entries); });
  }
  for (const trace::LostEnd& end : outcomes.lostEnds) {
    if (end.sending && !end.posted)
      ++own_.unreceived[{end.receiver, end.channel.communicator, end.channel.sender, end.channel.tag}];
  }
}

void OpenOperationsTracker::add(const trace::RankTables& tables, const trace::Call& call,
                                std::span<const Entry> entries) {
  OpenOperations::Thread& thread = own_.threads[call.location];
  OpenOperations::Position& position = thread.position;
  if (call.has(trace::Call::kRecording) && static_cast<trace::Recording>(call.site) >= trace::Recording::Full)
    noteGap(tables.rank);
  if (call.has(trace::Call::kBegins)) {
    calls_[call.location].interrupted.resize(call.depth, position);
    const CallSites::OfPath site = scope_.sites.ofPath(call.site);
    if (site.role != model::Role::Poll) position.polls = 0;
    if (site.role == model::Role::End) own_.finalizing[tables.rank] = true;
    position = {site.id, true, position.polls, position.polls == 0 ? call.enter : position.since};
    thread.blocking.clear();
    if (scope_.sites[site.id].frame.isInScript()) thread.lastInScript = site.id;
  }
  for (const Entry entry : entries) {
    start(tables, thread, entry);
    if (countsMessages_) count(tables, entry);
  }
  if (!call.has(trace::Call::kEnds)) return;
  if (!call.has(trace::Call::kUnfinished) || call.has(trace::Call::kCutShort))
    return leave(tables, call, entries);
  // The innermost call comes first.
  if (std::exchange(calls_[call.location].ended, true)) return;
  for (const Entry entry : entries) stayIn(tables, thread, entry);
}

// If a digest of version 2 has passed over the rank's windows and files, what is known of them is out of
// date.
void OpenOperationsTracker::noteGap(Rank rank) {
  if (!lacksNumbered(scope_.job, rank)) return;
  absl::erase_if(own_.locks, [&](const auto& lock) { return std::get<1>(lock.first) == rank; });
  afterGap_.insert(rank);
}

void OpenOperationsTracker::start(const trace::RankTables& tables, OpenOperations::Thread& thread,
                                  Entry entry) {
  if (entry.kind() == Entry::kCollectiveStarts) {
    const trace::CollectivePart& part = tables.collectives[entry.row()];
    const trace::Communicator& on = scope_.job.communicators[part.collective.communicator];
    if (on.otherGroup || scope_.job.groups[on.group].size() > 1)  // or else nobody can wait for it
      own_.attended[{part.of, tables.rank}] = part.collective.ordinal + 1;
    if (isNumbered(part.of) && afterGap_.contains(tables.rank)) own_.remembered.emplace(part.of, tables.rank);
  }
  if (entry.kind() != Entry::kOtherStarts && entry.kind() != Entry::kSkipped) return;
  const auto& what = tables.others[entry.row()].what;
  if (const auto* const skipped = std::get_if<trace::SkippedCollectives>(&what))
    own_.attended[{skipped->of, tables.rank}] = skipped->first + skipped->count;
  if (const auto* const probe = std::get_if<trace::Probe>(&what)) thread.blocking.emplace_back(*probe);
  const auto* const sync = std::get_if<trace::WindowSync>(&what);
  if (sync != nullptr && entry.kind() == Entry::kSkipped) return noteLock(tables.rank, *sync);
  using enum trace::SyncKind;
  if (sync == nullptr || (sync->kind != Post && sync->kind != Start && sync->kind != Complete)) return;
  for (const Rank other : scope_.job.groups[sync->group])
    ++own_.signals[{sync->window, tables.rank, other, sync->kind}];
}

void OpenOperationsTracker::count(const trace::RankTables& tables, Entry entry) {
  const auto add = [this](const OpenOperations::Channel& channel, std::int64_t change) {
    if ((own_.underWay[channel] += change) == 0) own_.underWay.erase(channel);
  };
  if (entry.kind() == Entry::kSendStarts || entry.kind() == Entry::kSendEnds) {
    const trace::MessageEnd& send = tables.sends[entry.row()];
    if (send.peer >= 0 && (!entry.ends() || send.state == trace::State::Cancelled))
      add({send.peer, send.communicator, tables.rank, send.tag}, entry.ends() ? -1 : 1);
  } else if (entry.kind() == Entry::kReceiveEnds) {
    const trace::MessageEnd& receive = tables.receives[entry.row()];
    if (receive.peer >= 0 && receive.resolved() && receive.state != trace::State::Cancelled)
      add({tables.rank, receive.communicator, receive.peer, receive.tag}, -1);
  } else if (entry.kind() == Entry::kSkipped) {
    const auto* const ends = std::get_if<trace::SkippedMessages>(&tables.others[entry.row()].what);
    if (ends == nullptr || !ends->dropped || ends->peer < 0) return;
    const auto count = static_cast<std::int64_t>(ends->count);
    ends->sends ? add({ends->peer, ends->communicator, tables.rank, ends->tag}, count)
                : add({tables.rank, ends->communicator, ends->peer, ends->tag}, -count);
  }
}

void OpenOperationsTracker::stayIn(const trace::RankTables& tables, OpenOperations::Thread& thread,
                                   Entry ending) {
  if (ending.kind() == Entry::kSendEnds && !tables.sends[ending.row()].request)
    thread.blocking.emplace_back(OpenSend{tables.sends[ending.row()]});
  if (ending.kind() == Entry::kCollectiveEnds && !tables.collectives[ending.row()].request)
    thread.blocking.emplace_back(tables.collectives[ending.row()]);
  if (ending.kind() != Entry::kOtherEnds) return;
  const auto& what = tables.others[ending.row()].what;
  if (const auto* const awaited = std::get_if<trace::Awaited>(&what))
    thread.awaited.push_back(awaited->operation);
  const auto* const sync = std::get_if<trace::WindowSync>(&what);
  if (sync != nullptr && sync->kind != trace::SyncKind::Fence && sync->kind != trace::SyncKind::Free)
    thread.blocking.emplace_back(*sync);
}

void OpenOperationsTracker::noteLock(Rank rank, const trace::WindowSync& sync) {
  const OpenOperations::Lock lock{sync.window, rank, sync.localTarget};
  if (sync.kind == trace::SyncKind::LockShared || sync.kind == trace::SyncKind::LockExclusive)
    own_.locks[lock] = sync.kind;
  if (sync.kind == trace::SyncKind::Unlock) own_.locks.erase(lock);
}

void OpenOperationsTracker::leave(const trace::RankTables& tables, const trace::Call& call,
                                  std::span<const Entry> entries) {
  for (const Entry entry : entries) {
    const auto* const sync = entry.kind() == Entry::kOtherEnds
                                 ? std::get_if<trace::WindowSync>(&tables.others[entry.row()].what)
                                 : nullptr;
    if (sync != nullptr) noteLock(tables.rank, *sync);
  }
  own_.threads[call.location].blocking.clear();
  OpenOperations::Position& position = own_.threads[call.location].position;
  if (auto& around = calls_[call.location].interrupted; !around.empty()) {
    position = around.back();
    return around.pop_back();
  }
  const bool unsuccessful =
      scope_.sites.role(position.site) == model::Role::Poll && !call.has(trace::Call::kCompletes);
  position = {position.site, false, unsuccessful ? position.polls + tables.foldOf(call).calls : 0,
              unsuccessful ? position.since : call.leave};
}

void OpenOperationsTracker::keepUnended(std::size_t index, const IsMatched& isMatched, Requests& requests) {
  const trace::RankTables& tables = slices_[index];
  const auto keep = [&](const trace::Operation& row, trace::OperationId id, const Operation& operation) {
    if (row.lastSlice != trace::Operation::kUntilEnded) return;
    if (row.request) return void(requests.emplace_back(tables.rank, id, operation));
    if (own_.threads[row.location].position.inCall) own_.threads[row.location].blocking.push_back(operation);
  };
  tables.sends.forEachKept(
      [&](std::uint32_t, const trace::MessageEnd& send) { keep(send, send.operation, OpenSend{send}); });
  tables.receives.forEachKept([&](std::uint32_t row, const trace::MessageEnd& receive) {
    if (!receive.unrecorded) keep(receive, receive.operation, OpenReceive{receive, isMatched(index, row)});
  });
  tables.collectives.forEachKept(
      [&](std::uint32_t, const trace::CollectivePart& part) { keep(part, part.collective.operation, part); });
}

OpenOperations OpenOperationsTracker::gather(const IsMatched& isMatched) {
  Requests requests;
  std::vector<std::pair<LocationId, OpenOperations::Thread>> threads;
  std::vector<Rank> finalizing;
  std::vector<std::pair<Rank, LiveThreads>> digested;
  for (std::size_t index = 0; index < slices_.size(); ++index) {
    const trace::RankTables& tables = slices_[index];
    keepUnended(index, isMatched, requests);
    for (const LocationId location : scope_.job.processes[tables.rank].locations)
      threads.emplace_back(location, own_.threads[location]);
    if (own_.finalizing[tables.rank]) finalizing.push_back(tables.rank);
    if (countsMessages_ && !slices_.counted(index).empty())
      digested.emplace_back(tables.rank, slices_.counted(index).addedToTails(scope_.job, tables.rank));
  }
  support::WorkerGroup& workers = slices_.group;
  for (const auto& part : support::gather(workers, std::move(requests))) {
    for (const auto& [rank, id, operation] : part) own_.requests[rank].emplace(id, operation);
  }
  for (auto& part : support::gather(workers, std::move(threads))) {
    for (auto& [location, thread] : part) own_.threads[location] = std::move(thread);
  }
  for (const auto& part : support::gather(workers, std::move(finalizing))) {
    for (const Rank rank : part) own_.finalizing[rank] = true;
  }
  for (const auto& part :
       support::gather(workers, std::vector(own_.remembered.begin(), own_.remembered.end())))
    own_.remembered.insert(part.begin(), part.end());
  const auto assign = [](auto& own, const auto& theirs) { own = theirs; };
  const auto add = [](std::int64_t& own, std::int64_t theirs) { own += theirs; };
  gatherMap(workers, own_.unreceived, add);
  gatherMap(workers, own_.underWay, add);
  gatherMap(workers, own_.attended, assign);
  gatherMap(workers, own_.signals, assign);
  gatherMap(workers, own_.locks, assign);
  std::map<Rank, LiveThreads> allDigested;
  for (auto& part : support::gather(workers, std::move(digested))) {
    for (auto& [rank, live] : part) allDigested[rank] = std::move(live);
  }
  if (workers.leads()) addUnrecordedCalls(scope_, allDigested, own_);
  return std::move(own_);
}

}  // namespace mpitap::analysis
