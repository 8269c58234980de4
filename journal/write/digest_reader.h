// How a Digest takes a block's records. The job waits for this, so all but the rare cases are inlined.
#pragma once

#include <algorithm>
#include <optional>
#include <type_traits>
#include <utility>

#include "journal/write/digest.h"

namespace mpitap::journal {

// Whether the start alone does not tell the operation's place on a channel.
inline bool decidesOrder(const Received& ending) {
  return ending.source != kAsPosted || ending.tag != kAsPosted;
}
inline bool decidesOrder(const Finished& ending) {
  return ending.outcome == Outcome::Cancelled || ending.outcome == Outcome::Failed;
}

inline Channel channelOf(const Send& send) {
  return {send.mode == Mode::Partitioned ? SkippedKind::NumberedSends : SkippedKind::DroppedSends,
          send.envelope};
}
inline Channel channelOf(const Post& post) {
  return {post.mode == Mode::Partitioned ? SkippedKind::NumberedReceives : SkippedKind::DroppedReceives,
          post.envelope};
}
inline Channel seriesOf(ObjectId object, std::uint32_t series) {
  return {SkippedKind::Series, {object, 0, static_cast<std::int32_t>(series)}};
}

// Field by field: a copy of the whole would read back in large pieces what has just been written in small
// ones.
template <class Start>
[[gnu::always_inline]] inline Digest::Operation& Digest::open(const Start& start, const Channel& channel) {
  Operation& operation = recent_[start.id % recent_.size()];
  if (isOpen(operation)) [[unlikely]]
    setAside(operation);
  operation.id = start.id;
  operation.lastCall = start.request ? ~std::uint64_t{0} : serial_;
  operation.channel.kind = channel.kind;
  operation.channel.envelope.communicator = channel.envelope.communicator;
  operation.channel.envelope.peer = channel.envelope.peer;
  operation.channel.envelope.tag = channel.envelope.tag;
  if constexpr (requires { start.mode; }) operation.detail = static_cast<std::uint8_t>(start.mode);
  if constexpr (requires { start.bytes; }) operation.number = start.bytes;
  if constexpr (requires { start.root; }) {
    operation.detail = static_cast<std::uint8_t>(start.kind);
    operation.root = start.root;
  }
  operation.request = start.request;
  operation.span.serial = serial_;
  operation.keepable = false;
  return operation;
}

[[gnu::always_inline]] inline Total& Digest::countCalls(const OpenCall& call, std::uint64_t calls) {
  Total& total = *call.total;
  if (total.calls == 0) [[unlikely]]
    noteCalled(call.span.site);
  total.calls += calls;
  return total;
}

// Takes each record. The usual ones come in whole outermost calls, and have no Sequence.
template <bool IsUsual>
struct Digest::Reader {
  Digest& digest;

  [[gnu::always_inline]] OpenCall& call() const { return IsUsual ? digest.calls_[1] : *digest.call_; }
  [[gnu::always_inline]] bool isInCall() const { return IsUsual || digest.isInCall(); }
  [[gnu::always_inline]] Total& total() const { return *call().total; }
  [[gnu::always_inline]] std::optional<Sequence> takeSequence() const {
    return IsUsual ? std::nullopt : std::exchange(digest.sequence_, std::nullopt);
  }

  // The recorder nests calls less deep than there is room for.
  [[gnu::always_inline]] void operator()(const Enter& enter) const {
    if (enter.site >= digest.sites_) [[unlikely]]
      digest.makeRoomForTotal(enter.site);
    if (IsUsual) {
      digest.call_ = &digest.calls_[1];
    } else {
      const bool isNested = digest.isInCall();
      if (digest.call_ != &digest.calls_.back()) ++digest.call_;
      call().mustVisit = isNested;
    }
    call().span.serial = ++digest.serial_;
    call().span.enter = digest.time_ = enter.time;
    call().span.site = enter.site;
    call().total = &digest.totals_[enter.site];
    call().firstOperation = digest.nextOperation_;
  }
  [[gnu::always_inline]] void leave(Ticks time, std::uint64_t calls, Ticks inMpi) const {
    digest.time_ = time;
    digest.position_.site = call().span.site;
    if (!call().mustVisit || digest.visit(time)) [[likely]]
      digest.countCalls(call(), calls).time += inMpi;
    digest.call_ = &call() - 1;
    if (IsUsual || !digest.isInCall()) digest.endedCalls_ = digest.serial_;
  }
  [[gnu::always_inline]] void operator()(const Leave& end) const {
    if (!isInCall()) return;
    leave(end.time, 1, end.time - call().span.enter);
    digest.position_.latest = end.time;
    digest.position_.polls = 0;
  }
  void operator()(const CountedFold& fold) const {
    if (!digest.isInCall()) return;
    LivePosition& position = digest.position_;
    if (position.polls == 0) position.since = digest.time_;
    position.latest = std::max(position.latest, digest.time_ + fold.span);
    position.polls += fold.calls;
    leave(digest.time_, fold.calls, fold.inMpi);
  }

  [[gnu::always_inline]] void operator()(const Send& send) const {
    total().bytes += send.bytes;
    begin(send, channelOf(send), takeSequence());
  }
  [[gnu::always_inline]] void operator()(const Post& post) const {
    begin(post, channelOf(post), takeSequence());
  }
  [[gnu::always_inline]] void operator()(const Collective& collective) const {
    total().bytes += collective.sent + collective.received;
    begin(collective);
    if (collective.kind == CollectiveKind::FreeCommunicator) digest.noteFreed(collective.communicator);
  }
  [[gnu::always_inline]] void begin(const Collective& start) const {
    const std::optional<Sequence> sequence = takeSequence();
    if (!sequence) return begin(start, {SkippedKind::Collectives, {start.communicator}}, sequence);
    const Channel series = seriesOf(start.communicator, sequence->series);
    digest.counts_.set(series, sequence->ordinal);
    begin(start, series, sequence);
  }
  template <class Start>
  [[gnu::always_inline]] void begin(const Start& start, const Channel& channel,
                                    std::optional<Sequence> sequence) const {
    Operation& operation = digest.open(start, channel);
    digest.nextOperation_ = start.id + 1;
    if (start.request && digest.rules_.wereRecorded && !sequence && (IsUsual || digest.depth() == 1)) {
      operation.keepable = call().mustVisit = true;
      operation.span = {call().span.serial, call().span.enter, call().span.enter, call().span.site};
      if constexpr (std::is_same_v<Start, Collective>) operation.collective = start;
    }
    if constexpr (!std::is_same_v<Start, Post>) {
      const std::uint64_t before = digest.counts_.add(channel, 1, start.request ? 0 : start.id);
      if constexpr (std::is_same_v<Start, Collective>) operation.number = before;
    }
  }
  void operator()(const PeerCounts&) const {
    if (Operation* const collective = digest.find(digest.nextOperation_ - 1)) collective->keepable = false;
  }
  void operator()(const RmaOperation& transfer) const {
    total().bytes += transfer.sent + transfer.received;
    digest.nextOperation_ = transfer.id + 1;
  }
  void operator()(const FileAccess& access) const {
    total().bytes += access.bytes;
    if (digest.sequence_) {
      begin(Collective{
          .id = access.id, .communicator = access.file, .root = kNobody, .request = access.request});
    }
    digest.nextOperation_ = access.id + 1;
    if (access.kind == AccessKind::Close) digest.noteFreed(access.file);
  }
  void operator()(const Sequence& sequence) const { digest.sequence_ = sequence; }
  void operator()(const WindowSync& sync) const { digest.synchronise(sync); }
  void operator()(const Probe& probe) const {
    digest.reopen({.id = kSynchronisation, .envelope = probe.envelope, .kind = Unended::Probe});
  }
  void operator()(const Awaited& awaited) const { digest.awaited_.push_back(awaited.id); }

  template <class End>
  [[gnu::always_inline]] void end(const End& ending) const {
    Operation& operation = digest.recent_[ending.id % digest.recent_.size()];
    if (operation.id != ending.id) [[unlikely]]
      return digest.endOther(End(ending));
    if (std::is_same_v<End, Received> && isInCall()) total().bytes += ending.bytes;
    take(ending, operation);
    operation.close();
  }
  [[gnu::always_inline]] void operator()(const Received& received) const { end(received); }
  [[gnu::always_inline]] void operator()(const Finished& finished) const { end(finished); }

  [[gnu::always_inline]] void take(const Received& received, const Operation& operation) const {
    countReceive(operation.channel.resolvedBy(received), operation.id);
  }
  [[gnu::always_inline]] void take(const Finished& finished, const Operation& operation) const {
    const bool isReceive = operation.isReceive();
    if (decidesOrder(finished)) {
      if (!isReceive) digest.takeBack(operation.channel);
    } else if (isReceive) {
      countReceive(operation.channel, operation.id);
    } else if (digest.rules_.wereRecorded) {
      digest.counts_.add(operation.channel, 0, operation.id);
    }
  }
  // With a wildcard, it was freed before it matched.
  [[gnu::always_inline]] void countReceive(const Channel& channel, OperationId id) const {
    if (!channel.hasWildcard()) digest.counts_.add(channel, 1, id);
  }

  void operator()(const Skipped& skipped) const {
    const Channel channel{skipped.kind, skipped.envelope};
    const bool replaces = skipped.kind == SkippedKind::Series || skipped.kind == SkippedKind::Lock;
    if (replaces) digest.counts_.set(channel, 0);
    digest.counts_.add(channel, skipped.count, digest.nextOperation_);
  }
  void operator()(const Unended& unended) const { digest.reopen(unended); }
  void operator()(const LateObject& object) const { digest.describe(object); }
  void operator()(const NextOperation& next) const {
    // A call that is open has begun nothing, and its leave must not look through all that are left out.
    for (OpenCall& call : digest.calls_) call.firstOperation = next.id;
    digest.nextOperation_ = next.id;
  }
  void operator()(const PhaseMark& phase) const { digest.mark(phase); }
  void operator()(const RecordingState& state) const {
    digest.time_ = state.time;
    digest.recording_ = state.recording;
  }
  void operator()(const auto&) const {}
};

template <bool IsUsual, class Observer>
struct Digest::ObservedReader {
  Reader<IsUsual> reader;
  Observer& observer;

  static bool wantsMore() { return true; }
  template <class Record>
  [[gnu::always_inline]] void operator()(const Record& record) const {
    reader(record);
    observer(record);
  }
};

// In a function of its own, the loop has more registers.
template <class Observer>
[[gnu::noinline]] bool Digest::addUsualCalls(RecordDecoder& decoder, Observer& observer) {
  ObservedReader<true, Observer> reader{{*this}, observer};
  return decoder.decodeUsualCalls(reader);
}

template <class Observer>
void Digest::add(const Block& block, Observer& observer) {
  constexpr SiteId kMostSites = 1 << 20;  // the tail may have been overwritten
  RecordDecoder decoder(block, kMostSites);
  CounterArray counters{};
  ObservedReader<false, Observer> reader{{*this}, observer};
  nextOperation_ = block.header().nextOperation;
  awaited_.clear();
  bool wellFormed = true;
  while (wellFormed && !decoder.atEnd())
    wellFormed = (isInCall() || addUsualCalls(decoder, observer)) &&
                 (decoder.atEnd() || decoder.decode(reader, counters));
  if (!wellFormed) addLacks({.overflows = LiveState::kAnyCount, .order = true});
}

}  // namespace mpitap::journal
