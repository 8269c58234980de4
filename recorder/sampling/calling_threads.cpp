#include "recorder/sampling/calling_threads.h"

#include <array>
#include <atomic>

#include "collectors/sampling/thread_status.h"

namespace mpitap::recorder {
namespace {

struct CallingThread {
  std::atomic<int> tid = 0;  // 0 while the place is free
  std::atomic<const std::uint8_t*> openCalls = nullptr;
};

std::array<CallingThread, 256> callingThreads;

}  // namespace

void showCallsToSampler(const std::uint8_t* openCalls) {
  const int own = collectors::ownTid();
  for (CallingThread& thread : callingThreads) {
    int expected = openCalls != nullptr ? 0 : own;
    if (!thread.tid.compare_exchange_strong(expected, own)) continue;
    thread.openCalls = openCalls;
    if (openCalls == nullptr) thread.tid = 0;
    return;
  }
}

std::optional<bool> isInMpiCall(int tid) {
  for (const CallingThread& thread : callingThreads) {
    const std::uint8_t* const openCalls = thread.tid == tid ? thread.openCalls.load() : nullptr;
    if (openCalls != nullptr) return *openCalls > 0;  // one byte, which its thread may be writing
  }
  return std::nullopt;
}

}  // namespace mpitap::recorder
