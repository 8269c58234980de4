// A thread's part in beginning and ending a pause.
#include "recorder/state.h"
#include "recorder/thread/pause_ledger.h"
#include "recorder/thread/recorder.h"
#include "recorder/thread/slow_path.h"

namespace mpitap::recorder {

void Recorder::setPaused(bool paused) {
  beginWork();
  slowPath([&] {
    pauseLedger().setProgramPauses(paused);
    pauseLedger().followProcess(writer_, [this] { markTime(); });
  });
  openFolds_ = 0;
  catchUp();
  endWork();
}

void Recorder::resumeInCall() {
  slowPath([] { pauseLedger().awaitCounts(); });
  recordFromNow();
}

void Recorder::markTime() {
  openFolds_ = 0;
  if (state().threadCount() > 1) writer_.write(journal::RecordingState{collectors::Clock::now(), recording_});
}

void Recorder::writeOwnCounts() {
  slowPath([this] {
    const OwnersLock::Guard guard(skipped_.lock());
    skipped_.writeCounts(writer_, [this] { markTime(); });
  });
}

void Recorder::writeSkipped() {
  beginWork();
  pauseLedger().flush(writer_, [this] { markTime(); });
  endWork();
}

}  // namespace mpitap::recorder
