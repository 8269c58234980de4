#include "recorder/thread/call.h"

#include "recorder/state.h"
#include "recorder/thread/slow_path.h"
#include "recorder/thread/threads.h"

namespace mpitap::recorder {
namespace {

using journal::LiveOperation;
using journal::Mode;
using journal::SyncKind;

LiveOperation liveSync(const journal::WindowSync& event, const Place& place) {
  return {.on = place.on,
          .object = place.object,
          .number = event.group,
          .peer = event.target,
          .detail = static_cast<std::uint16_t>(event.kind),
          .kind = LiveOperation::WindowSync};
}

bool isCollective(SyncKind kind) { return kind == SyncKind::Fence || kind == SyncKind::Free; }
bool isSignal(SyncKind kind) { return kind >= SyncKind::Post && kind <= SyncKind::Complete; }

}  // namespace

Recorder* Call::enterOtherwise(FunctionId function, const Caller& caller, CallKind kind) {
  Recorder* const counting = enterCounted(function, caller, kind);
  return counting != nullptr ? counting : Recorder::enterSlowPath(function, caller, kind);
}

void Call::leaveOtherwise(Recorder& recorder, bool unsuccessful) {
  if (!recorder.leaveCounted(unsuccessful)) recorder.leaveSlowPath(unsuccessful);
}

Pending Call::skipSendOutOfLine(Recorder& recorder, Address to, std::uint64_t bytes, Mode mode,
                                bool request) {
  return skipSend(recorder, to, bytes, mode, request);
}

Pending Call::skipPostOutOfLine(Recorder& recorder, Address from, Mode mode, bool request) {
  return skipPost(recorder, from, mode, request);
}

Pending Call::skipCollectiveOutOfLine(Recorder& recorder, const journal::Collective& event, Place place) {
  return skipCollective(recorder, event, place);
}

void Call::probe(const Address& from) {
  if (isRecording()) return writer().write(journal::Probe{from.envelope});
  recorder_->live().block(liveMessage(LiveOperation::Probe, from, Mode::Standard, 0));
}

Pending Call::begin(const journal::FileAccess& event, const Place& place) {
  if (isRecording()) {
    if (event.collective) writer().write(place.sequence);
    return begun(writer().write(event), Pending::FileAccess);
  }
  recorder_->countBytes(event.bytes);
  if (event.collective && event.request) return skip(*recorder_, liveCollective(place), 0, true, false);
  if (event.collective) recorder_->live().block(liveCollective(place));
  return {};
}

void Call::beginSynchronising(const journal::WindowSync& event, const Place& place) {
  if (isRecording()) {
    if (isCollective(event.kind)) writer().write(place.sequence);
    writer().write(event);
    begun(journal::kSynchronisation, Pending::Other);
    return;
  }
  recorder_->live().block(isCollective(event.kind) ? liveCollective(place) : liveSync(event, place));
  if (isSignal(event.kind)) recorder_->live().signal(liveSync(event, place), 1);
}

void Call::endSynchronising(const journal::WindowSync& event, const Place& place, bool succeeded) {
  if (succeeded) {
    if (event.kind >= SyncKind::LockShared && event.kind <= SyncKind::Unlock)
      recorder_->live().setLock(place.object, event.target, event.kind);
  } else if (isRecording()) {
    writer().write(journal::Finished{journal::kSynchronisation, journal::Outcome::Failed, 0});
  } else if (isSignal(event.kind)) {
    recorder_->live().signal(liveSync(event, place), -1);
  }
}

Pending Call::settle(Recorder& recorder, bool quick, Pending pending, int source, int tag,
                     std::uint64_t bytes) {
  if (pending.isSkipped()) pending = endSkipped(recorder, pending.skipped(), true, Arrival{source, tag});
  if (!quick) pending.isRecorded() ? recorder.record() : recorder.countBytes(bytes);
  return pending;
}

Pending Call::settle(Recorder& recorder, bool quick, Pending pending, journal::Outcome outcome) {
  const bool happened = outcome == journal::Outcome::Completed || outcome == journal::Outcome::Freed;
  if (pending.isSkipped()) pending = endSkipped(recorder, pending.skipped(), happened, std::nullopt);
  if (!quick && pending.isRecorded()) recorder.record();
  return pending;
}

void Call::fail(Recorder& recorder, journal::OperationId last, unsigned count) {
  recorder.setBusy(true);
  recorder.writer().publish();  // takes back the awaited requests
  while (count-- > 0) recorder.writer().write(journal::Finished{last - count, journal::Outcome::Failed, 0});
}

Pending Call::takeFromOthers(const Recorder* recorder, std::uint64_t handle, const void* variable) {
  Pending pending{0, Pending::Absent};
  if (state().threadCount() > 1)
    slowPath([&] { pending = threads().takeFromOthers(recorder, handle, variable); });
  return pending;
}

}  // namespace mpitap::recorder
