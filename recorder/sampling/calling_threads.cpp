#include "recorder/sampling/calling_threads.h"

#include <array>
#include <atomic>

#include "collectors/sampling/thread_status.h"
#include "recorder/thread/recorder.h"

namespace mpitap::recorder {
namespace {

struct CallingThread {
  std::atomic<int> tid = 0;                         // 0 while the place is free
  std::atomic<const Recorder*> recorder = nullptr;  // recorders are never destroyed
};

std::array<CallingThread, 256> callingThreads;

}  // namespace

void showRecorderToSampler(const Recorder* recorder) {
  const int own = collectors::ownTid();
  for (CallingThread& thread : callingThreads) {
    int expected = recorder != nullptr ? 0 : own;
    if (!thread.tid.compare_exchange_strong(expected, own)) continue;
    thread.recorder = recorder;
    if (recorder == nullptr) thread.tid = 0;
    return;
  }
}

std::optional<bool> isInMpiCall(int tid) {
  for (const CallingThread& thread : callingThreads) {
    const Recorder* const recorder = thread.tid == tid ? thread.recorder.load() : nullptr;
    if (recorder != nullptr) return recorder->isInCall();  // one byte, which its thread may be writing
  }
  return std::nullopt;
}

}  // namespace mpitap::recorder
