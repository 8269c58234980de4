// What the watched threads share.
#pragma once

#include <functional>

#include "collectors/counters.h"
#include "collectors/sampling/memory_map.h"
#include "collectors/sampling/open_files.h"
#include "recorder/sampling/stack_taker.h"

namespace mpitap::recorder {

constexpr Nanoseconds kMillisecond = 1'000'000;
// How long the sampler stays alert after a thread has given it reason to.
constexpr Nanoseconds kAlertFor = 500 * kMillisecond;
// How long the place where a thread was seen doing something may stand in for one that was not seen.
constexpr Nanoseconds kLongestGuess = 2000 * kMillisecond;

struct Watch {
  Nanoseconds period;
  SampleLog& log;
  StackTaker& stacks;
  // Makes ready for the timers' signal. False if they must not be used.
  std::function<bool()> allowTimers;
  // A place in the stack of the thread that started MPI, which may never be caught blocked.
  std::uintptr_t stackOfMpiThread = 0;
  collectors::SampledCounters counters = {};
  // Until then the sampler looks at the threads once a period; and wakes for each snapshot.
  Nanoseconds pollUntil = 0;
  Nanoseconds promptUntil = 0;

  collectors::OpenFiles openFiles{log.folder()};
  collectors::MappedFiles mappedFiles{log.folder()};
  int faultSources = 0;  // that are open

  // A fault in a mapped file is that file's I/O.
  void markFault(Sighting& seen, std::uintptr_t address, Nanoseconds now) {
    const std::string path = address == 0 || seen.inMpi ? "" : mappedFiles.pathAt(address, now);
    seen.state = path.empty() ? ThreadState::PageFault : ThreadState::FileIo;
    seen.file = log.fileId(path);
    if (!path.empty()) promptUntil = now + kAlertFor;  // the file may not stay mapped for long
  }
};

}  // namespace mpitap::recorder
