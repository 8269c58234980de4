// Turns a thread from recording its calls to counting them, and back.
#include "recorder/output/output.h"
#include "recorder/pauses.h"
#include "recorder/state.h"
#include "recorder/thread/recorder.h"
#include "recorder/thread/slow_path.h"

namespace mpitap::recorder {

using journal::Recording;
using journal::Unrecorded;

std::optional<Unrecorded> Recorder::reasonToCount() const {
  if (recording_ == Recording::Full) return state().hasFailed() ? Unrecorded::Failed : Unrecorded::Full;
  if (recording_ == Recording::Paused) return Unrecorded::Paused;
  return !attached_ && store_.isBacklogFull() ? std::optional(Unrecorded::Early) : std::nullopt;
}

bool Recorder::mustWriteDigest() const {
  return counted_.isCrowded() || (counted_.hasOutgrownCheckpoint() && state().threadCount() > 1);
}

// A digest goes where the counting began. So its counts come before all that any thread records after the
// pause, however late this one hears of that.
void Recorder::followRecording() {
  const Ticks now = collectors::Clock::now();  // first, so that no later change seems to come before this
  const std::uint64_t pausesBegun = state().pausesBegun();
  const Recording recording = state().recording();
  const bool changes =
      recording != recording_ || (recording == Recording::Paused && pausesBegun != pausesBegun_);
  const bool ends = changes || (counted_.reason() && counted_.reason() != reasonToCount());
  const bool interrupts = ends || mustWriteDigest() || (wantsSegment_ && attached_);
  if (interrupts && depth_ > 0) {
    caughtUpAt_ = 0;  // not inside a call
  } else if (interrupts) {
    interruptCounting();
    if (ends) counted_.end();
    if (wantsSegment_ && attached_) beginSegment();
    if (changes) writer_.write(journal::RecordingState{now, recording_ = recording});
    if (changes && recording == Recording::Paused) notePause();
    pausesBegun_ = pausesBegun;
    writer_.publish();
  }

  const std::optional<Unrecorded> reason = counted_.reason() ? counted_.reason() : reasonToCount();
  if (!reason || counted_.hasWriter()) return;
  // The call around a callback may have more to record, unless it is one that is always recorded.
  if (depth_ > 0 && recording_ == Recording::On) return void(caughtUpAt_ = 0);
  if (wantsBlock_) changeBlock();
  openFolds_ = 0;
  countedFromDepth_ = depth_;
  counted_.begin(*reason, recording_);
}

void Recorder::interruptCounting() {
  openFolds_ = 0;
  if (counted_.hasWriter()) wantsBlock_ = false;
  counted_.interrupt();
}

void Recorder::recordUntilNextCall() {
  slowPath([this] { interruptCounting(); });
  usualAt_ = caughtUpAt_ = 0;
}

void Recorder::setPaused(bool paused) {
  beginWork();
  slowPath([&] { setProgramPauses(paused); });
  catchUp();
  endWork();
}

journal::Total& Recorder::totalOf(SiteId site, Unrecorded reason) {
  journal::Total* total = &lostTotal_;
  slowPath([&] {
    journal::Total*& known = totals_[keyOfTotal(site, reason)];
    if (known == nullptr) known = store_.addTotal(site, reason);
    if (known != nullptr) return void(total = known);
    known = &lostTotal_;
    output().lose("no room to count the calls from further call sites");
  });
  return *total;
}

journal::Total* Recorder::totalInTail(SiteId site, Unrecorded reason) {
  journal::Total* const known = knownTotalOf(site, reason);
  journal::Total* const total = known != nullptr ? known : &totalOf(site, reason);
  return total != &lostTotal_ ? total : nullptr;
}

}  // namespace mpitap::recorder
