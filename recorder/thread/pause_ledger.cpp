#include "recorder/thread/pause_ledger.h"

#include "recorder/output/output.h"
#include "recorder/state.h"

namespace mpitap::recorder {

void PauseLedger::add(SkippedOperations& skipped) {
  const std::lock_guard lock(mutex_);
  threads_.push_back(&skipped);
}

void PauseLedger::setProgramPauses(bool pauses) {
  if (pauses && !toldOfProgramsPause_.exchange(true))
    output().define(journal::Note{journal::NoteKind::Paused, "paused by MPI_Pcontrol"});
  programPauses_ = pauses;
}

void PauseLedger::setOutsideWindow(bool outside) {
  outsideWindow_ = outside;
  State::noteChange();
}

void PauseLedger::noteWindow() {
  if (toldOfWindow_.exchange(true)) return;
  const Settings& settings = state().settings();
  const std::string options = (settings.from ? " --from " + settings.from->typed : "") +
                              (settings.until ? " --until " + settings.until->typed : "");
  output().define(journal::Note{
      journal::NoteKind::Paused,
      "paused outside the window of" + options + "; give 'mpitap report' the same to look at that alone"});
}

void PauseLedger::followProcess(journal::EventWriter& writer, const MarkTime& markTime) {
  const std::lock_guard lock(mutex_);
  const bool paused = shouldPause();
  if (paused == open_.exchange(paused)) return;
  if (!paused) writeAll(writer, markTime);
  if (paused && outsideWindow_) noteWindow();
  state().setPaused(paused);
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
  for (SkippedOperations* const skipped : threads_) {
    const OwnersLock::Guard guard(skipped->lock());
    skipped->writeAll(writer, markOnce);
  }
  writer.publish();
}

}  // namespace mpitap::recorder
