#include "recorder/window.h"

#include <algorithm>
#include <thread>

#include "recorder/process.h"
#include "recorder/quiet_thread.h"

namespace mpitap::recorder {
namespace {

using Timer = std::chrono::steady_clock;

// Returns false if recording ends first.
bool sleepUntil(Timer::time_point end) {
  while (process().active() && Timer::now() < end)
    std::this_thread::sleep_until(std::min(end, Timer::now() + std::chrono::seconds(1)));
  return process().active();
}

}  // namespace

void startWindow() {
  const Settings& settings = process().settings();
  const bool opensLater = settings.from && settings.from->time.count() > 0;
  if (!opensLater && !settings.until) return;
  process().setOutsideWindow(opensLater);
  const std::error_code error = startQuietThread([&settings, start = Timer::now()] {
    if (settings.from && sleepUntil(start + settings.from->time)) process().setOutsideWindow(false);
    if (settings.until && sleepUntil(start + settings.until->time)) process().setOutsideWindow(true);
  });
  if (!error) return;
  process().setOutsideWindow(false);
  process().remark("window",
                   "all of the run is recorded, as --from and --until need a thread: " + error.message());
}

}  // namespace mpitap::recorder
