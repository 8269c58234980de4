#pragma once

#include "collectors/processor.h"
#include "journal/format/definitions.h"

namespace mpitap::collectors {

using journal::Ticks;

class Clock {
 public:
  // Takes the cycle counter if it is steady and allowed. Call it once, before now().
  static void choose(bool forceSystemClock);
  static bool isCycleCounter() { return cycleCounter; }

  [[gnu::always_inline]] static Ticks now() {
    if (cycleCounter) [[likely]]
      return processor::readCounter();
    return systemTicks();
  }

  // Roughly. A reader takes the true rate from the anchors.
  static Ticks ticksPerMicrosecond() { return perMicrosecond; }
  static journal::Anchor anchor();

 private:
  static Ticks systemTicks();
  static inline bool cycleCounter = false;
  static inline Ticks perMicrosecond = 0;
};

}  // namespace mpitap::collectors
