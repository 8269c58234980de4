// What a sampled thread was doing.
#pragma once

#include <array>
#include <cstdint>

#include "analysis/span.h"

namespace mpitap::analysis {

// The first are those of trace::ThreadState, where the stack tells no more.
enum class Activity : std::uint8_t {
  Running,
  NoCore,  // wherever it is
  PageFaults,
  SystemCalls,
  FileIo,
  Asleep,
  Blocked,
  Unseen,
  PoolSpinning,  // in the runtime of OpenMP, TBB or a library's threads
  PoolAsleep,
  MpiRunning,
  MpiBlocked,
  Formatting,  // or compressing, for a file
  Pickling,
  LockSpinning,
  LockBlocked,
  DeviceSpinning,
  DeviceBlocked,
  Children,  // blocked until another process has done something
};
constexpr std::size_t kActivities = static_cast<std::size_t>(Activity::Children) + 1;

inline bool isInMpi(Activity activity) {
  return activity == Activity::MpiRunning || activity == Activity::MpiBlocked;
}

// The program's own work, in a place that the sample shows.
inline bool isWork(Activity activity) {
  using enum Activity;
  return activity == Running || activity == PageFaults || activity == SystemCalls || activity == FileIo ||
         activity == Formatting || activity == Pickling;
}

// Threads other than the main one wait for work most of the time, which costs nothing.
inline bool countsForRoutine(Activity activity, bool ofMainThread) {
  using enum Activity;
  if (isWork(activity) || activity == LockSpinning) return true;
  return ofMainThread && (activity == Asleep || activity == Blocked || activity >= LockBlocked);
}

struct ActivityTimes {
  using enum Activity;

  std::array<Time, kActivities> times{};

  Time& operator[](Activity activity) { return times[static_cast<std::size_t>(activity)]; }
  Time operator[](Activity activity) const { return times[static_cast<std::size_t>(activity)]; }
  void add(const ActivityTimes& other) {
    for (std::size_t index = 0; index < kActivities; ++index) times[index] += other.times[index];
  }

  Time sum(auto... activities) const { return ((*this)[activities] + ...); }
  // The program's own work, on a core.
  Time computing() const { return sum(Running, PageFaults, SystemCalls, Unseen, Formatting, Pickling); }
  Time useful() const { return computing() + sum(FileIo); }
  Time onCore() const { return computing() + sum(PoolSpinning, LockSpinning, DeviceSpinning, MpiRunning); }
  Time blocked() const { return sum(Asleep, Blocked, LockBlocked); }
  Time inPool() const { return sum(PoolSpinning, PoolAsleep); }
  Time atLocks() const { return sum(LockSpinning, LockBlocked); }
  Time forDevice() const { return sum(DeviceSpinning, DeviceBlocked); }
  // A device or a child process does the thread's work meanwhile.
  Time delegated() const { return forDevice() + sum(Children); }
  Time idle() const { return blocked() + inPool() + sum(LockSpinning); }
};

}  // namespace mpitap::analysis
