#pragma once

#include "journal/definitions.h"

namespace mpitap::collectors {

using journal::Ticks;

class Clock {
 public:
  // Takes the cycle counter if it is steady and allowed. Call it once, before now().
  static void choose(bool forceSystemClock);
  static bool isCycleCounter() { return cycleCounter; }

  // A tick is 2 to 10 ns: coarse enough that most distances take one byte in the journal.
  [[gnu::always_inline]] static Ticks now() {
    if (cycleCounter) [[likely]]
      return __builtin_ia32_rdtsc() >> 3;
    return systemTicks();
  }

  static journal::Anchor anchor();

 private:
  static Ticks systemTicks();
  static inline bool cycleCounter = false;
};

}  // namespace mpitap::collectors
