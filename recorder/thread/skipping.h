// What becomes of the operations of a call that is only counted. Each function that begins one gives Absent
// if the pause has just ended: the call is then in the journal.
#pragma once

#include <cstdint>
#include <optional>

#include "recorder/state.h"
#include "recorder/thread/pause_ledger.h"
#include "recorder/thread/recorder.h"

namespace mpitap::recorder {

// An envelope, with what a LiveState needs to know of its communicator.
struct Address {
  journal::Envelope envelope;
  journal::Members on;
};

// A collective's place among those on its communicator, window or file.
struct Place {
  journal::Members on;
  std::uint64_t object = 0;  // the identity of the window or file
  journal::Sequence sequence{};
};

[[gnu::always_inline]] inline journal::LiveOperation liveMessage(journal::LiveOperation::Kind kind,
                                                                 const Address& address, journal::Mode mode,
                                                                 std::uint64_t bytes) {
  return {.on = {address.on.identity, address.on.group, address.on.remoteGroup},
          .number = bytes,
          .peer = address.envelope.peer,
          .tag = address.envelope.tag,
          .detail = static_cast<std::uint16_t>(mode),
          .kind = kind};
}

[[gnu::always_inline]] inline journal::LiveOperation liveCollective(
    const Place& place, journal::CollectiveKind kind = journal::CollectiveKind::Barrier,
    std::int32_t root = journal::kNobody) {
  return {.on = {place.on.identity, place.on.group, place.on.remoteGroup},
          .object = place.object,
          .number = place.sequence.ordinal,
          .peer = root,
          .series = place.sequence.series,
          .detail = static_cast<std::uint16_t>(kind),
          .kind = journal::LiveOperation::Collective};
}

// `ordered` says that it takes a place on a channel, and has no Sequence instead.
[[gnu::always_inline]] inline Pending skip(Recorder& recorder, const journal::LiveOperation& operation,
                                           journal::ObjectId communicator, bool request, bool ordered) {
  // Past the limit, nothing follows that could match.
  const bool paused = ordered && recorder.recording() == journal::Recording::Paused;
  SkippedOperations& skipped = recorder.skipped();
  SkippedOperation* begun = nullptr;
  bool resumed = false;
  bool full = false;
  {
    const OwnersLock::Guard guard(skipped.lock());
    resumed = paused && !pauseLedger().isOpen();
    if (!resumed) begun = skipped.begin(operation, communicator, request, paused);
    full = skipped.mustWriteCounts();
  }
  if (full) [[unlikely]]
    recorder.writeOwnCounts();
  if (resumed) [[unlikely]] {
    recorder.resumeInCall();
    return {0, Pending::Absent};
  }
  if (begun == nullptr) return {};
  return {reinterpret_cast<std::uintptr_t>(begun),
          operation.kind == journal::LiveOperation::Receive ? Pending::SkippedReceive : Pending::Skipped};
}

// Returns what is left to record of the ending.
[[gnu::always_inline]] inline Pending endSkipped(Recorder& recorder, SkippedOperation& operation,
                                                 bool happened, std::optional<Arrival> arrival) {
  std::optional<journal::OperationId> posted;
  {
    const OwnersLock::Guard guard(operation.owner->lock());
    posted = operation.owner->end(operation, happened, arrival);
  }
  if (!posted) [[likely]]
    return {};
  if (recorder.recording() != journal::Recording::On && state().threadCount() > 1) recorder.recordFromNow();
  return {*posted, Pending::WildReceive};
}

[[gnu::always_inline]] inline Pending skipSend(Recorder& recorder, const Address& to, std::uint64_t bytes,
                                               journal::Mode mode, bool request) {
  const Pending pending = skip(recorder, liveMessage(journal::LiveOperation::Send, to, mode, bytes),
                               to.envelope.communicator, request, mode != journal::Mode::Partitioned);
  recorder.countBytes(bytes);
  return pending;
}

[[gnu::always_inline]] inline Pending skipPost(Recorder& recorder, const Address& from, journal::Mode mode,
                                               bool request) {
  return skip(recorder, liveMessage(journal::LiveOperation::Receive, from, mode, 0),
              from.envelope.communicator, request, mode != journal::Mode::Partitioned);
}

[[gnu::always_inline]] inline Pending skipCollective(Recorder& recorder, const journal::Collective& event,
                                                     const Place& place) {
  const Pending pending = skip(recorder, liveCollective(place, event.kind, event.root), event.communicator,
                               event.request, place.sequence.series == 0);
  recorder.countBytes(event.sent + event.received);
  return pending;
}

}  // namespace mpitap::recorder
