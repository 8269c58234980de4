// What all parts of the recorder ask: the settings, and whether calls are being recorded. It takes no lock.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include "journal/format/events.h"
#include "recorder/settings.h"

namespace mpitap::recorder {

class State {
 public:
  // Before all else.
  void setSettings(Settings settings) { settings_ = std::move(settings); }
  const Settings& settings() const { return settings_; }

  bool active() const { return active_.load(std::memory_order_relaxed); }
  void start() { active_ = true; }
  // No later call is recorded or counted.
  void stop() {
    active_ = false;
    noteChange();
  }

  journal::Recording recording() const {
    if (full_) return journal::Recording::Full;
    return isPaused() ? journal::Recording::Paused : journal::Recording::On;
  }
  enum PauseReason : std::uint64_t { kByProgram = 1, kOutsideWindow = 2 };
  bool isPaused(std::uint64_t reasons = kByProgram | kOutsideWindow) const {
    return (pauses_ & reasons) != 0;
  }
  // Tells a pause from the one before, for a thread that has made no call between them.
  std::uint64_t pausesBegun() const { return pauses_ / kOnePause; }
  void setPaused(PauseReason reason, bool paused) {
    for (std::uint64_t before = pauses_;;) {
      const std::uint64_t begun = paused && before % kOnePause == 0 ? kOnePause : 0;
      if (pauses_.compare_exchange_weak(before, (paused ? before | reason : before & ~reason) + begun)) break;
    }
    noteChange();
  }
  // Later calls are only counted. Returns false if that was so already.
  bool setFull() {
    if (full_.exchange(true)) return false;
    noteChange();
    return true;
  }
  // The same, because events can no longer be stored.
  void setFailed() {
    if (!full_) failed_ = true;
    full_ = true;
    noteChange();
  }
  bool hasFailed() const { return failed_; }

  // The most threads that have used MPI at once.
  std::uint32_t threadCount() const { return threads_.load(std::memory_order_relaxed); }
  // Returns the new thread's number.
  std::uint32_t addThread() { return threads_++; }

  // Raised whenever active() or recording() may have changed.
  static std::uint32_t changes() { return changeCount.load(std::memory_order_acquire); }
  // Sends each thread's next call down the careful path.
  static void noteChange() { ++changeCount; }

 private:
  static constexpr std::uint64_t kOnePause = 4;

  // Alone in its cache line, since every call of every thread reads it.
  alignas(64) static inline std::atomic<std::uint32_t> changeCount = 1;

  Settings settings_;
  std::atomic<bool> active_ = false;
  std::atomic<std::uint64_t> pauses_ = 0;  // the present reasons, and above them how many have begun
  std::atomic<bool> full_ = false;
  std::atomic<bool> failed_ = false;  // and that is why it is full
  std::atomic<std::uint32_t> threads_ = 0;
};

// Never destroyed: MPI calls come from static destructors too.
inline State& state() {
  static State& instance = *new State;
  return instance;
}

}  // namespace mpitap::recorder
