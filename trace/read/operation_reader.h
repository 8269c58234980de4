// Turns the records of a rank's operations into rows: the job's ids for the rank's, checked. An ending finds
// the row that its start made, whichever thread made it.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <vector>

#include "trace/open/sources.h"
#include "trace/read/counted_operations.h"
#include "trace/read/lookahead.h"
#include "trace/read/operation_table.h"
#include "trace/tables.h"

namespace mpitap::trace {

// Which requests' endings must be known in the slice in which they start.
enum class Lookahead : std::uint8_t {
  Off,
  ForMatching,  // those that decide the order on a channel: wildcards, and whatever may be cancelled
  On,           // those of all sends and receives
};

// The innermost call that a thread is in.
struct OpenCall {
  Time entered;
  SiteId site;
  LocationId location;
  std::uint16_t flags;  // for its next row
  std::vector<Entry>
      endings;  // for its last row, if they came before that: it was interrupted, or they block
};

class OperationReader {
 public:
  OperationReader(const Job& job, RankTables& tables, Lookahead lookahead);

  void beginSlice(std::uint32_t slice);
  // Keeps the entries' rows for the next slice.
  void keep(std::span<const Entry> entries);

  // The frequent records.
  [[gnu::always_inline]] void take(const OpenCall& call, const journal::Send& send);
  [[gnu::always_inline]] void take(const OpenCall& call, const journal::Post& post);
  [[gnu::always_inline]] void take(OpenCall& call, const journal::Received& received);
  [[gnu::always_inline]] void take(OpenCall& call, const journal::Finished& finished);

  void take(OpenCall& call, const journal::Collective& collective);
  void take(const OpenCall& call, const journal::PeerCounts& counts);
  void take(const OpenCall& call, const journal::Probe& probe);
  void take(const OpenCall& call, const journal::Created& created);
  void take(const OpenCall& call, const journal::RmaOperation& operation);
  void take(OpenCall& call, const journal::WindowSync& sync);
  void take(OpenCall& call, const journal::FileAccess& access);
  void take(const OpenCall& call, const journal::Awaited& awaited);
  void take(const OpenCall&, const journal::Sequence& sequence) { sequence_ = sequence; }
  void take(const journal::Skipped& skipped);
  void take(const journal::Unended& unended, LocationId location);
  void take(const journal::LateObject& object) { counted_.add(object); }
  const CountedOperations& counted() const { return counted_; }
  void add(const OpenCall& call, const Fold& fold) { addOther(call, Entry::kOtherEnds, fold); }

  // Whether Lookahead asks for the ending of a request that started by then, and has not come.
  bool needsLookahead(Time time);
  void lookAhead(const std::vector<RequestLookahead::Position>& threads);

  bool unordered = false;  // for the operations from now on; see Operation

  std::uint64_t undefined = 0;  // records that make no sense with the definitions
  std::uint64_t freedReceives = 0;
  std::uint64_t lateFailures = 0;  // of sends and receives that had been given a place in the order
  bool cancelledCounted = false;   // a request that a digest has counted did not happen

 private:
  // What the PeerCounts that follow a Collective may name.
  struct CountsLimit {
    std::size_t position = 0;  // of the next entry, if one may follow
    std::size_t sending = 0;
    std::size_t receiving = 0;
  };

  [[gnu::always_inline]] void note(Entry::Kind kind, std::uint32_t row) {
    tables_.entries_.append() = {kind, row};
  }
  void begin(Operation& row, const OpenCall& call, bool request) const;
  void endLater(OperationId id, Operation& row, Entry ending);
  const Object* object(journal::ObjectId id, ObjectKind kind) const;
  const Object* channel(const journal::Envelope& envelope, bool wildcards);
  void fill(MessageEnd& end, const Object& on, const journal::Envelope& envelope, Mode mode) const;
  void numberPartitioned(MessageEnd& end, bool sending);
  [[gnu::noinline]] void noteWildcard(CommunicatorId id, journal::ObjectId own) {
    wildcardCommunicators_[id] = own;
  }
  bool resolveWildcards(MessageEnd& receive, const Completion& arrival) const;
  void foresee(Entry ending, const Completion& completion);
  void wantEnding(OperationId id, Entry ending);
  void endUnusually(Entry ending, const Completion& completion);
  bool belongsTo(Entry entry, OperationId id) const;
  void leaveOut(OperationId id, std::uint32_t counted = kUndefined);
  void refuseBlocking(OpenCall& call, OperationId id);
  void loseOrder();
  void takeLock(const journal::Skipped& lock, const Object& window);
  bool withdraw(Entry ending);
  OtherOperation& addOther(const OpenCall& call, Entry::Kind kind,
                           const decltype(OtherOperation::what)& what);
  void addSkipped(const decltype(OtherOperation::what)& what) { addOther({}, Entry::kSkipped, what); }
  std::uint64_t nextOrdinal(journal::ObjectId object, CollectiveSeries& of);
  Entry addBarrier(const OpenCall& call, journal::ObjectId object, OperationId id, bool request);

  const Job& job_;
  const RankSource& source_;
  RankTables& tables_;
  std::span<const Object> objects_;
  std::uint32_t slice_ = 0;
  OperationTable<Entry> open_;  // the entry that will end each
  bool wantsWildcards_;
  bool wantsAll_;
  std::vector<OperationId> wanted_;  // whose endings Lookahead asks for
  RequestLookahead lookahead_;
  CountedOperations counted_;
  absl::flat_hash_map<CommunicatorId, journal::ObjectId> wildcardCommunicators_;  // the journal's ids of them
  std::vector<std::uint64_t> ordinals_;  // by the journal's id of the object
  // The next ordinals of persistent collectives and partitioned messages, which are rare.
  absl::flat_hash_map<CollectiveSeries, std::uint64_t> seriesOrdinals_;
  absl::flat_hash_map<std::tuple<CommunicatorId, Rank, std::int32_t, std::uint32_t, bool>, std::uint64_t>
      partitionedOrdinals_;
  std::optional<journal::Sequence> sequence_;  // for the next record
  CountsLimit countsLimit_;
  std::vector<std::pair<OperationId, std::uint32_t>>
      leftOut_;  // the latest, each with its CollectivePart::counted
};

[[gnu::always_inline]] inline void OperationReader::begin(Operation& row, const OpenCall& call,
                                                          bool request) const {
  row.started = call.entered;
  row.site = call.site;
  row.location = call.location;
  row.state = State::Completed;
  row.request = request;
  row.unordered = unordered;
  row.foreseen = false;
}

[[gnu::always_inline]] inline void OperationReader::endLater(OperationId id, Operation& row, Entry ending) {
  row.state = State::Open;
  row.lastSlice = Operation::kUntilEnded;
  open_.add(id) = ending;
}

[[gnu::always_inline]] inline const Object* OperationReader::object(journal::ObjectId id,
                                                                    ObjectKind kind) const {
  return id < objects_.size() && objects_[id].id != kUndefined && objects_[id].kind == kind ? &objects_[id]
                                                                                            : nullptr;
}

// The communicator, if the envelope makes sense.
[[gnu::always_inline]] inline const Object* OperationReader::channel(const journal::Envelope& envelope,
                                                                     bool wildcards) {
  const Object* const on = object(envelope.communicator, ObjectKind::Communicator);
  if (on != nullptr && (on->hasPeer(envelope.peer) || (wildcards && envelope.peer == kAny)) &&
      (envelope.tag >= 0 || (wildcards && envelope.tag == kAny))) [[likely]]
    return on;
  ++undefined;
  sequence_.reset();
  return nullptr;
}

[[gnu::always_inline]] inline void OperationReader::fill(MessageEnd& end, const Object& on,
                                                         const journal::Envelope& envelope, Mode mode) const {
  end.communicator = on.id;
  end.peer = envelope.peer == kAny ? kAny : on.peers[envelope.peer];
  end.localPeer = envelope.peer;
  end.tag = envelope.tag;
  end.series = 0;
  end.mode = mode;
}

inline void OperationReader::take(const OpenCall& call, const journal::Send& send) {
  const Object* const on = channel(send.envelope, false);
  if (on == nullptr) return;
  const std::uint32_t row = tables_.sends.add();
  MessageEnd& end = tables_.sends[row];
  begin(end, call, send.request);
  fill(end, *on, send.envelope, send.mode);
  end.operation = send.id;
  end.bytes = send.bytes;
  if (send.mode == Mode::Partitioned) [[unlikely]]
    numberPartitioned(end, true);
  note(Entry::kSendStarts, row);
  if (!send.request) return note(Entry::kSendEnds, row);
  endLater(send.id, end, {Entry::kSendEnds, row});
  if (wantsAll_) [[unlikely]]
    wantEnding(send.id, {Entry::kSendEnds, row});
}

inline void OperationReader::take(const OpenCall& call, const journal::Post& post) {
  const Object* const on = channel(post.envelope, true);
  if (on == nullptr) return;
  const std::uint32_t row = tables_.receives.add();
  MessageEnd& end = tables_.receives[row];
  begin(end, call, post.request);
  fill(end, *on, post.envelope, post.mode);
  end.operation = post.id;
  end.bytes = 0;
  end.anySource = post.envelope.peer == kAny;
  end.anyTag = post.envelope.tag == kAny;
  end.unrecorded = post.unrecorded;
  if (post.mode == Mode::Partitioned) [[unlikely]]
    numberPartitioned(end, false);
  note(post.unrecorded ? Entry::kUnrecordedReceive : Entry::kReceiveStarts, row);
  endLater(post.id, end, {Entry::kReceiveEnds, row});
  const bool wildcard = (post.envelope.peer | post.envelope.tag) < 0;
  if (wildcard) [[unlikely]]
    noteWildcard(on->id, post.envelope.communicator);
  if (wantsAll_ || (wildcard && wantsWildcards_)) [[unlikely]]
    wantEnding(post.id, {Entry::kReceiveEnds, row});
}

inline void OperationReader::take(OpenCall& call, const journal::Received& received) {
  call.flags |= Call::kCompletes;
  const Entry* const found = open_.find(received.id);
  if (found == nullptr) [[unlikely]]
    return counted_.end(received);
  const Entry ending = *found;
  open_.erase(received.id);
  if (ending.kind() == Entry::kReceiveEnds) [[likely]] {
    MessageEnd& end = tables_.receives[ending.row()];
    if (!end.unrecorded && !end.foreseen &&
        (end.resolved() || resolveWildcards(end, Completion::of(received)))) [[likely]] {
      end.bytes = received.bytes;
      end.state = State::Completed;
      end.lastSlice = slice_;
      tables_.entries_.append() = ending;
      return;
    }
  }
  counted_.end(received);
  endUnusually(ending, Completion::of(received));
}

inline void OperationReader::take(OpenCall& call, const journal::Finished& finished) {
  call.flags |= Call::kCompletes;
  const Entry* const found = open_.find(finished.id);
  if (found == nullptr) [[unlikely]] {
    if (finished.outcome == Outcome::Failed) refuseBlocking(call, finished.id);
    if (finished.outcome == Outcome::Cancelled && source_.reachedLimit) loseOrder();
    return counted_.end(finished);
  }
  const Entry ending = *found;
  open_.erase(finished.id);
  if (ending.kind() != Entry::kSendEnds || finished.outcome != Outcome::Completed) [[unlikely]] {
    counted_.end(finished);
    return endUnusually(ending, {Completion::Kind::Finished, finished.outcome, 0, 0, finished.bytes});
  }
  MessageEnd& end = tables_.sends[ending.row()];
  end.state = State::Completed;
  end.lastSlice = slice_;
  tables_.entries_.append() = ending;
}

}  // namespace mpitap::trace
