#include "recorder/pauses.h"

#include <algorithm>
#include <thread>

#include "recorder/output/output.h"
#include "recorder/quiet_thread.h"
#include "recorder/state.h"

namespace mpitap::recorder {
namespace {

using Timer = std::chrono::steady_clock;

// Returns false if recording ends first.
bool sleepUntil(Timer::time_point end) {
  while (state().active() && Timer::now() < end)
    std::this_thread::sleep_until(std::min(end, Timer::now() + std::chrono::seconds(1)));
  return state().active();
}

}  // namespace

void setProgramPauses(bool pauses) {
  if (static std::atomic<bool> told = false; pauses && !told.exchange(true))
    output().define(journal::Note{journal::NoteKind::Paused, "paused by MPI_Pcontrol"});
  state().setPaused(State::kByProgram, pauses);
}

void notePause() {
  if (static std::atomic<bool> told = false; !state().isPaused(State::kOutsideWindow) || told.exchange(true))
    return;
  const Settings& settings = state().settings();
  const std::string options = (settings.from ? " --from " + settings.from->typed : "") +
                              (settings.until ? " --until " + settings.until->typed : "");
  output().define(journal::Note{
      journal::NoteKind::Paused,
      "paused outside the window of" + options + "; give 'mpitap report' the same to look at that alone"});
}

void startWindow() {
  const Settings& settings = state().settings();
  const bool opensLater = settings.from && settings.from->time.count() > 0;
  if (!opensLater && !settings.until) return;
  state().setPaused(State::kOutsideWindow, opensLater);
  const std::error_code error = startQuietThread([&settings, start = Timer::now()] {
    if (settings.from && sleepUntil(start + settings.from->time))
      state().setPaused(State::kOutsideWindow, false);
    if (settings.until && sleepUntil(start + settings.until->time))
      state().setPaused(State::kOutsideWindow, true);
  });
  if (!error) return;
  state().setPaused(State::kOutsideWindow, false);
  output().remark("window",
                  "all of the run is recorded, as --from and --until need a thread: " + error.message());
}

}  // namespace mpitap::recorder
