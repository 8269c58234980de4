#include "trace/read/operation_reader.h"

#include <algorithm>

#include "model/collectives.h"

namespace mpitap::trace {
namespace {

constexpr std::uint64_t kMostSkipped = std::uint64_t{1} << journal::kSerialBits;  // keeps sums in range

bool hasGroup(SyncKind kind) { return kind >= SyncKind::Post && kind <= SyncKind::Wait; }

Entry startOf(Entry ending) {
  return {static_cast<Entry::Kind>(ending.kind() - Entry::kSendEnds + Entry::kSendStarts), ending.row()};
}

State stateAfter(const Completion& completion, bool receive) {
  if (completion.kind == Completion::Kind::Never) return State::Open;
  if (completion.kind == Completion::Kind::Received) return State::Completed;
  switch (completion.outcome) {
    case Outcome::Cancelled:
    case Outcome::Failed: return State::Cancelled;
    case Outcome::Freed: return State::Freed;
    default: return receive ? State::Freed : State::Completed;  // nothing tells what it received
  }
}

}  // namespace

OperationReader::OperationReader(const Job& job, RankTables& tables, Lookahead lookahead)
    : job_(job),
      source_(*job.sources().ranks[tables.rank]),
      tables_(tables),
      objects_(source_.objects),
      wantsWildcards_(lookahead != Lookahead::Off),
      wantsAll_(lookahead == Lookahead::On ||
                (lookahead == Lookahead::ForMatching && job.sources().mayCancel)),
      ordinals_(objects_.size()) {}

void OperationReader::beginSlice(std::uint32_t slice) {
  slice_ = slice;
  tables_.sends.beginSlice(slice);
  tables_.receives.beginSlice(slice);
  tables_.collectives.beginSlice(slice);
  tables_.others.beginSlice(slice);
  countsLimit_ = {};
}

void OperationReader::keep(std::span<const Entry> entries) {
  for (const Entry entry : entries) {
    if (Operation* const row = tables_.operationOf(entry))
      row->lastSlice = std::max(row->lastSlice, slice_ + 1);
  }
}

// A journal that does not number them has one series for each envelope.
void OperationReader::numberPartitioned(MessageEnd& end, bool sending) {
  const std::optional<journal::Sequence> sequence = std::exchange(sequence_, std::nullopt);
  end.series = sequence ? std::max(sequence->series, 1U) : 1;
  if (!sequence || !end.resolved()) return;
  std::uint64_t& next = partitionedOrdinals_[{end.communicator, end.peer, end.tag, end.series, sending}];
  if (sequence->ordinal > next) {
    const std::uint64_t count = std::min(sequence->ordinal - next, kMostSkipped);
    addSkipped(SkippedMessages{count, end.communicator, end.peer, end.tag, end.series, sending});
  }
  next = std::max(next, sequence->ordinal + 1);
}

// Returns false if what arrived makes no sense.
bool OperationReader::resolveWildcards(MessageEnd& receive, const Completion& arrival) const {
  if (receive.resolved()) return true;
  const Object& on = objects_[wildcardCommunicators_.at(receive.communicator)];
  const std::int32_t source = receive.peer == kAny ? arrival.source : receive.localPeer;
  const std::int32_t tag = receive.tag == kAny ? arrival.tag : receive.tag;
  if (!on.hasPeer(source) || tag < 0) return false;
  receive.localPeer = source;
  receive.peer = on.peers[source];
  receive.tag = tag;
  return true;
}

// Takes back the start of an operation that did not happen, if no slice has shown it yet.
bool OperationReader::withdraw(Entry ending) {
  const std::span<Entry> entries = tables_.entries_.from(0);
  const auto start = std::find(entries.rbegin(), entries.rend(), startOf(ending));
  if (start == entries.rend()) return false;
  *start = {Entry::kNothing, 0};
  tables_.operationOf(ending)->state = State::Refused;
  if (ending.kind() == Entry::kOtherEnds) {
    const Entry part = tables_.others[ending.row()].collective;
    return part.kind() == Entry::kNothing || withdraw(part);
  }
  if (ending.kind() != Entry::kCollectiveEnds) return true;
  const CollectivePart& part = tables_.collectives[ending.row()];
  if (part.counted != kUndefined) --ordinals_[part.counted];
  for (auto next = start.base(); next != entries.end() && next->kind() == Entry::kOtherStarts; ++next) {
    if (std::holds_alternative<PeerCounts>(tables_.others[next->row()].what)) *next = {Entry::kNothing, 0};
  }
  return true;
}

void OperationReader::foresee(Entry ending, const Completion& completion) {
  Operation& row = *tables_.operationOf(ending);
  if (std::exchange(row.foreseen, true)) return;
  const bool receive = ending.kind() == Entry::kReceiveEnds;
  const bool failed = completion.kind == Completion::Kind::Finished && completion.outcome == Outcome::Failed;
  if (failed && withdraw(ending)) return;
  lateFailures += failed && ending.kind() <= Entry::kReceiveEnds && wantsWildcards_ ? 1 : 0;
  row.state = stateAfter(completion, receive);
  if (completion.kind != Completion::Kind::Received) return;
  if (receive && resolveWildcards(tables_.receives[ending.row()], completion)) {
    tables_.receives[ending.row()].bytes = completion.bytes;
  } else {
    ++undefined;
    row.state = State::Freed;
  }
}

void OperationReader::endUnusually(Entry ending, const Completion& completion) {
  foresee(ending, completion);
  Operation& row = *tables_.operationOf(ending);
  row.lastSlice = slice_;
  if (ending.kind() == Entry::kReceiveEnds) {
    freedReceives += row.state == State::Freed && completion.kind == Completion::Kind::Finished ? 1 : 0;
    if (tables_.receives[ending.row()].unrecorded) return;
  }
  if (row.state != State::Refused) tables_.entries_.append() = ending;
  if (ending.kind() != Entry::kOtherEnds) return;
  OtherOperation& other = tables_.others[ending.row()];
  other.moved = completion.bytes;
  if (other.collective.kind() == Entry::kNothing) return;
  CollectivePart& part = tables_.collectives[other.collective.row()];
  part.lastSlice = slice_;
  part.state = other.state;
  if (row.state != State::Refused) tables_.entries_.append() = other.collective;
}

// Whether the entry ends this blocking operation, or starts it if it is one that has no ending.
bool OperationReader::belongsTo(Entry entry, OperationId id) const {
  if (entry.kind() == Entry::kSendEnds) return tables_.sends[entry.row()].operation == id;
  if (entry.kind() == Entry::kCollectiveEnds) {
    const CollectivePart& part = tables_.collectives[entry.row()];
    return id == (part.of.on == ObjectKind::Window ? journal::kSynchronisation : part.collective.operation);
  }
  if (entry.kind() == Entry::kOtherEnds) {
    if (std::holds_alternative<WindowSync>(tables_.others[entry.row()].what))
      return id == journal::kSynchronisation;
    const auto* const access = std::get_if<FileAccess>(&tables_.others[entry.row()].what);
    return access != nullptr && access->operation == id;
  }
  const auto* const rma = entry.kind() == Entry::kOtherStarts
                              ? std::get_if<RmaOperation>(&tables_.others[entry.row()].what)
                              : nullptr;
  return rma != nullptr && rma->operation == id;
}

// The operation makes no sense. That is damage, unless MPI goes on to refuse it.
void OperationReader::leaveOut(OperationId id, std::uint32_t counted) {
  constexpr std::size_t kRemembered = 8;  // only an error handler's own calls come between
  sequence_.reset();
  ++undefined;
  if (leftOut_.size() == kRemembered) leftOut_.erase(leftOut_.begin());
  leftOut_.emplace_back(id, counted);
}

void OperationReader::refuseBlocking(OpenCall& call, OperationId id) {
  if (const auto found = std::ranges::find(leftOut_, id, &decltype(leftOut_)::value_type::first);
      found != leftOut_.end()) {
    --undefined;
    if (found->second != kUndefined) --ordinals_[found->second];
    leftOut_.erase(found);
    return;
  }
  const std::size_t begin = tables_.calls_.empty() ? 0 : tables_.calls_.back().entriesEnd;
  for (const std::span<Entry> entries : {tables_.entries_.from(begin), std::span(call.endings)}) {
    for (Entry& entry : entries) {
      if (!belongsTo(entry, id)) continue;
      if (!entry.ends() || withdraw(entry)) {
        entry = {Entry::kNothing, 0};
      } else {
        tables_.operationOf(entry)->state = State::Cancelled;
        lateFailures += entry.kind() == Entry::kSendEnds ? 1 : 0;
      }
    }
  }
}

void OperationReader::loseOrder() {
  cancelledCounted = true;
  note(Entry::kStatus, static_cast<std::uint32_t>(RankStatus::OrderUnknown));
}

void OperationReader::wantEnding(OperationId id, Entry ending) {
  if (const auto known = lookahead_.remembersAny() ? lookahead_.recall(id) : std::nullopt)
    return foresee(ending, *known);
  wanted_.push_back(id);
}

bool OperationReader::needsLookahead(Time time) {
  std::erase_if(wanted_, [&](OperationId id) {
    const Entry* const ending = open_.find(id);
    return ending == nullptr || tables_.operationOf(*ending)->foreseen;
  });
  return std::ranges::any_of(
      wanted_, [&](OperationId id) { return tables_.operationOf(*open_.find(id))->started <= time; });
}

void OperationReader::lookAhead(const std::vector<RequestLookahead::Position>& threads) {
  const auto tell = [this](OperationId id, const Completion& completion, bool inCall) {
    if (!inCall && !counted_.isOpen(id)) return false;
    const Entry* const ending = open_.find(id);
    if (ending != nullptr && ending->kind() <= Entry::kReceiveEnds) foresee(*ending, completion);
    return true;
  };
  bool more = true;
  for (const OperationId id : std::exchange(wanted_, {})) {
    const Entry ending = *open_.find(id);
    if (more && !tables_.operationOf(ending)->foreseen) more = lookahead_.search(threads, id, tell);
    foresee(ending, {});
  }
}

OtherOperation& OperationReader::addOther(const OpenCall& call, Entry::Kind kind,
                                          const decltype(OtherOperation::what)& what) {
  const std::uint32_t row = tables_.others.add();
  OtherOperation& other = tables_.others[row];
  begin(other, call, false);
  other.what = what;
  other.moved = 0;
  other.collective = {Entry::kNothing, 0};
  note(kind, row);
  return other;
}

// The journal's own number, where it has one: that also counts what a pause left out.
std::uint64_t OperationReader::nextOrdinal(journal::ObjectId object, CollectiveSeries& of) {
  if (!sequence_) return ordinals_[object]++;
  const journal::Sequence sequence = *std::exchange(sequence_, std::nullopt);
  const std::uint64_t ordinal = std::min(sequence.ordinal, kMostSkipped);
  of.series = sequence.series;
  std::uint64_t& next = of.series == 0 ? ordinals_[object] : seriesOrdinals_[of];
  if (ordinal > next) addSkipped(SkippedCollectives{of, next, ordinal - next});
  next = std::max(next, ordinal + 1);
  return ordinal;
}

void OperationReader::take(OpenCall& call, const journal::Collective& collective) {
  countsLimit_ = {};
  const model::CollectiveInfo& info = model::infoOf(collective.kind);
  const Object* const on = object(collective.communicator, ObjectKind::Communicator);
  if (on == nullptr) return leaveOut(collective.id);
  const bool counted = !sequence_;
  CollectiveSeries of{ObjectKind::Communicator, on->id, 0};
  const std::uint64_t ordinal = nextOrdinal(collective.communicator, of);
  const std::int32_t root = info.hasRoot ? collective.root : kNobody;
  const bool mayLackRoot = !info.hasRoot || job_.communicators[on->id].otherGroup;
  const Neighbours* const neighbours =
      info.pattern == model::Pattern::Neighbours ? job_.neighbours(on->id, tables_.rank) : nullptr;
  if (!(on->hasPeer(root) || ((root == kNobody || root == kThisRoot) && mayLackRoot)) ||
      (info.pattern == model::Pattern::Neighbours && neighbours == nullptr))
    return leaveOut(collective.id, counted ? collective.communicator : kUndefined);
  const std::uint32_t row = tables_.collectives.add();
  CollectivePart& part = tables_.collectives[row];
  begin(part, call, collective.request);
  const Rank ownRoot = root == kThisRoot ? tables_.rank : kNobody;
  part.collective = {collective.id,
                     ordinal,
                     collective.block,
                     collective.sent,
                     collective.received,
                     on->id,
                     root >= 0 ? on->peers[root] : ownRoot,
                     root,
                     of.series,
                     collective.kind,
                     collective.request,
                     collective.inPlace,
                     collective.reduction};
  part.of = of;
  part.counted = counted ? collective.communicator : kUndefined;
  if (collective.request) {
    endLater(collective.id, part, {Entry::kCollectiveEnds, row});
  } else {
    call.endings.emplace_back(Entry::kCollectiveEnds, row);
  }
  note(Entry::kCollectiveStarts, row);
  const std::size_t peers = collective.kind == CollectiveKind::ReduceScatter ? on->localSize : on->peerCount;
  countsLimit_ = {tables_.entries_.size(), neighbours != nullptr ? neighbours->destinations.size() : peers,
                  neighbours != nullptr ? neighbours->sources.size() : peers};
}

void OperationReader::take(const OpenCall& call, const journal::PeerCounts& counts) {
  if (countsLimit_.position != tables_.entries_.size() || countsLimit_.position == 0)
    return;  // its collective is left out
  if (std::uint64_t{counts.first} + counts.peers >
      (counts.sending ? countsLimit_.sending : countsLimit_.receiving)) {
    ++undefined;
    return;
  }
  addOther(call, Entry::kOtherStarts, counts);
  ++countsLimit_.position;
}

void OperationReader::take(const OpenCall& call, const journal::Probe& probe) {
  const Object* const on = channel(probe.envelope, true);
  if (on == nullptr) return;
  const Rank peer = probe.envelope.peer == kAny ? kAny : on->peers[probe.envelope.peer];
  addOther(call, Entry::kOtherStarts, Probe{on->id, peer, probe.envelope.tag});
}

void OperationReader::take(const OpenCall& call, const journal::Created& created) {
  if (created.object >= objects_.size() || objects_[created.object].id == kUndefined) {
    ++undefined;
    return;
  }
  addOther(call, Entry::kOtherEnds, Created{objects_[created.object].kind, objects_[created.object].id});
}

void OperationReader::take(const OpenCall& call, const journal::RmaOperation& operation) {
  const Object* const window = object(operation.window, ObjectKind::Window);
  if (window == nullptr || !window->hasPeer(operation.target)) return leaveOut(operation.id);
  OtherOperation& row = addOther(
      call, Entry::kOtherStarts,
      RmaOperation{operation.id, operation.sent, operation.received, window->id,
                   window->peers[operation.target], operation.target, operation.kind, operation.request});
  row.request = operation.request;
  if (operation.request) endLater(operation.id, row, {Entry::kOtherEnds, tables_.entries_.back().row()});
}

// Returns the entry that is to end it.
Entry OperationReader::addBarrier(const OpenCall& call, journal::ObjectId object, OperationId id,
                                  bool request) {
  const Object& on = objects_[object];
  const bool counted = !sequence_;
  CollectiveSeries of{on.kind, on.id, 0};
  const std::uint64_t ordinal = nextOrdinal(object, of);
  const std::uint32_t row = tables_.collectives.add();
  CollectivePart& part = tables_.collectives[row];
  begin(part, call, request);
  part.collective = {.operation = id,
                     .ordinal = ordinal,
                     .communicator = job_.communicatorOf(on.kind, on.id),
                     .root = kNobody,
                     .localRoot = kNobody,
                     .kind = CollectiveKind::Barrier,
                     .request = request};
  part.of = of;
  part.counted = counted ? object : kUndefined;
  note(Entry::kCollectiveStarts, row);
  return {Entry::kCollectiveEnds, row};
}

void OperationReader::take(OpenCall& call, const journal::WindowSync& sync) {
  if (sync.target == kNobody && sync.kind >= SyncKind::LockShared && sync.kind <= SyncKind::FlushLocal)
    return;
  const Object* const window = object(sync.window, ObjectKind::Window);
  std::uint32_t group = 0;
  if (hasGroup(sync.kind))
    group = sync.group < source_.groups.size() ? source_.groups[sync.group] : kUndefined;
  if (window == nullptr || group == kUndefined || (sync.target >= 0 && !window->hasPeer(sync.target))) {
    sequence_.reset();
    ++undefined;
    return;
  }
  if (sync.kind == SyncKind::Fence || sync.kind == SyncKind::Free)
    call.endings.push_back(addBarrier(call, sync.window, 0, false));
  addOther(call, Entry::kOtherStarts, WindowSync{window->id, std::max(sync.target, kAny), group, sync.kind});
  call.endings.emplace_back(Entry::kOtherEnds, tables_.entries_.back().row());
}

void OperationReader::take(OpenCall& call, const journal::FileAccess& access) {
  const Object* const file = object(access.file, ObjectKind::File);
  if (file == nullptr) return leaveOut(access.id);
  const Entry part = access.collective ? addBarrier(call, access.file, access.id, access.request)
                                       : Entry{Entry::kNothing, 0};
  OtherOperation& row = addOther(call, Entry::kOtherStarts,
                                 FileAccess{access.id, std::max(access.offset, kUnknownOffset), access.bytes,
                                            file->id, access.kind, access.collective, access.request});
  row.request = access.request;
  const Entry ending{Entry::kOtherEnds, tables_.entries_.back().row()};
  if (access.kind > AccessKind::Write) {
    if (access.collective) call.endings.push_back(part);
    return call.endings.push_back(ending);
  }
  endLater(access.id, row, ending);
  row.collective = part;
  if (!access.collective) return;
  tables_.collectives[part.row()].lastSlice = Operation::kUntilEnded;
  tables_.collectives[part.row()].state = State::Open;
}

void OperationReader::take(const OpenCall& call, const journal::Awaited& awaited) {
  counted_.await(awaited.id, call.location);
  const Entry* const ending = open_.find(awaited.id);
  if (ending == nullptr ||
      (ending->kind() == Entry::kReceiveEnds && tables_.receives[ending->row()].unrecorded))
    return;
  addOther(call, Entry::kOtherEnds, Awaited{awaited.id});
}

// It gets a row, since a recorded call may follow that takes or releases the same lock.
void OperationReader::takeLock(const journal::Skipped& lock, const Object& window) {
  const auto kind = static_cast<SyncKind>(lock.count);
  if (window.kind == ObjectKind::Window && kind >= SyncKind::LockShared && kind <= SyncKind::Unlock)
    addSkipped(WindowSync{window.id, std::max(lock.envelope.peer, kAny), 0, kind});
}

void OperationReader::take(const journal::Unended& unended, LocationId location) {
  if (open_.find(unended.id) != nullptr || unended.id > journal::kSynchronisation) return;
  counted_.add(unended, location);
  if (unended.kind == journal::Unended::Receive && !unended.numbered &&
      unended.id != journal::kSynchronisation &&
      object(unended.envelope.communicator, ObjectKind::Communicator) != nullptr) {
    take(OpenCall{.location = location},
         journal::Post{unended.id, unended.envelope, Mode::Standard, true, true});
  }
}

void OperationReader::take(const journal::Skipped& skipped) {
  using Kind = journal::SkippedKind;
  const std::uint64_t count = std::min(skipped.count, kMostSkipped);
  if (count == 0) return;
  const journal::ObjectId id = skipped.envelope.communicator;
  const bool defined = id < objects_.size() && objects_[id].id != kUndefined;
  if (defined && skipped.kind == Kind::Lock) return takeLock(skipped, objects_[id]);
  if (!defined || skipped.kind >= Kind::NumberedSends) return counted_.add(skipped);
  if (skipped.kind == Kind::Collectives) {
    addSkipped(SkippedCollectives{{objects_[id].kind, objects_[id].id, 0}, ordinals_[id], count});
    return counted_.setCollectives(id, ordinals_[id] += count);
  }
  const bool dropped = skipped.kind >= Kind::DroppedSends;
  const Object* const on = channel(skipped.envelope, dropped && skipped.envelope.peer != kAny);
  if (on == nullptr) return;
  const bool partitioned =
      skipped.kind == Kind::PartitionedSends || skipped.kind == Kind::PartitionedReceives;
  const bool sends = skipped.kind == Kind::Sends || skipped.kind == Kind::PartitionedSends ||
                     skipped.kind == Kind::DroppedSends;
  addSkipped(SkippedMessages{count, on->id, on->peers[skipped.envelope.peer], skipped.envelope.tag,
                             partitioned ? 1U : 0U, sends, dropped});
}

}  // namespace mpitap::trace
