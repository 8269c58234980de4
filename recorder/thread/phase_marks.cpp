// Writes where a thread's phases begin and end.
#include <algorithm>

#include "recorder/output/output.h"
#include "recorder/thread/recorder.h"
#include "recorder/thread/slow_path.h"

namespace mpitap::recorder {

using journal::Recording;

namespace {

constexpr std::uint64_t kDeepestPhase = 1000;

}  // namespace

void Recorder::markPhase(const char* name) {
  if (depth_ > 0 || busy_) return;  // a phase in a callback would not nest with the call around it
  if (name == nullptr && openPhases_ == 0) return;
  beginWork();
  catchUp();
  const std::uint64_t level = name != nullptr ? ++openPhases_ : openPhases_--;
  if (level == kDeepestPhase + 1 && name != nullptr) {
    slowPath([] {
      output().remark("deep-phases", "phases nest too deep, so those inside " +
                                         std::to_string(kDeepestPhase) +
                                         " others are left out; is a call of mpitap_phase_end missing?");
    });
  }
  if (recording_ != Recording::Full && level <= kDeepestPhase)
    writePhaseMark(name != nullptr ? phaseNames_.idOf(name) : 0);
  endWork();
}

// The thread is the outermost phase, so an end with no other phase open is its own.
void Recorder::markEndOfThread() {
  beginWork();
  // A digest keeps only so many ends, and those of requests and phases matter more.
  if (recording_ != Recording::Full && store_.segments() == nullptr) writePhaseMark(0);
  endWork();
}

void Recorder::writePhaseMark(std::uint32_t phase) {
  openFolds_ = 0;
  // On a slow counter a short visit would have no length, and readers pass over those.
  lastPhaseMark_ = std::max(collectors::Clock::now(), lastPhaseMark_ + 1);
  writer_.write(journal::PhaseMark{lastPhaseMark_, phase});
  writer_.publish();
}

}  // namespace mpitap::recorder
