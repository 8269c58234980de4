#include "recorder/thread/pause_ledger.h"

#include "recorder/thread/recorder.h"

namespace mpitap::recorder {

void PauseLedger::followProcess(journal::EventWriter& writer, const MarkTime& markTime) {
  const std::lock_guard lock(mutex_);
  const bool paused = process().shouldPause();
  if (paused == open_.exchange(paused)) return;
  if (!paused) writeAll(writer, markTime);
  process().setPaused(paused);
}

void PauseLedger::flush(journal::EventWriter& writer, const MarkTime& markTime) {
  const std::lock_guard lock(mutex_);
  writeAll(writer, markTime);
}

void PauseLedger::writeAll(journal::EventWriter& writer, const MarkTime& markTime) {
  bool marked = false;
  const MarkTime markOnce = [&] {
    if (!std::exchange(marked, true)) markTime();
  };
  for (Recorder* const recorder : process().threads().all()) {
    const OwnersLock::Guard guard(recorder->skipped().lock());
    recorder->skipped().writeAll(writer, markOnce);
  }
  writer.publish();
}

}  // namespace mpitap::recorder
