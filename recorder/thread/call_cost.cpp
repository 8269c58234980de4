#include <algorithm>
#include <chrono>

#include "recorder/thread/recorder.h"

namespace mpitap::recorder {

std::int64_t Recorder::measureCallCost() {
  constexpr int kRounds = 5;  // the fastest counts, as the others may have been interrupted
  constexpr int kCalls = 64;
  using Timer = std::chrono::steady_clock;
  journal::BlockStore store;
  journal::EventWriter writer(store, 0);
  const auto stamp = [&] {
    if (ofThisThread != nullptr && ofThisThread->counters_) writer.counters(ofThisThread->readCounters());
    return collectors::Clock::now();
  };
  auto least = Timer::duration::max();
  for (int round = 0; round < kRounds; ++round) {
    const Timer::time_point start = Timer::now();
    for (int call = 0; call < kCalls; ++call) {
      writer.enter(0, stamp());
      writer.send({1, call % 2, 0}, sizeof(double), journal::Mode::Standard, false);
      writer.publish();
      writer.leave(stamp());
      writer.publish();
    }
    least = std::min(least, Timer::now() - start);
  }
  return std::chrono::nanoseconds(least).count() / kCalls;
}

}  // namespace mpitap::recorder
