#include "recorder/window.h"

#include <algorithm>
#include <thread>

#include "recorder/output/output.h"
#include "recorder/quiet_thread.h"
#include "recorder/state.h"
#include "recorder/thread/pause_ledger.h"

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

void startWindow() {
  const Settings& settings = state().settings();
  const bool opensLater = settings.from && settings.from->time.count() > 0;
  if (!opensLater && !settings.until) return;
  pauseLedger().setOutsideWindow(opensLater);
  const std::error_code error = startQuietThread([&settings, start = Timer::now()] {
    if (settings.from && sleepUntil(start + settings.from->time)) pauseLedger().setOutsideWindow(false);
    if (settings.until && sleepUntil(start + settings.until->time)) pauseLedger().setOutsideWindow(true);
  });
  if (!error) return;
  pauseLedger().setOutsideWindow(false);
  output().remark("window",
                  "all of the run is recorded, as --from and --until need a thread: " + error.message());
}

}  // namespace mpitap::recorder
