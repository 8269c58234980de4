#include "finalize/progress_watch.h"

#include <ctime>
#include <filesystem>
#include <utility>

#include "support/in_job/system.h"

namespace mpitap::finalize {
namespace {

// Linux's clocks of the time spent outside the kernel. getrusage() would give a share of all time instead.
constexpr clockid_t kProcessUserTime = -7;
constexpr clockid_t kThreadUserTime = -3;

std::chrono::nanoseconds timeUsed(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

ProgressWatch::ProgressWatch(std::chrono::milliseconds interval, std::function<void()> onProgress)
    : ticker_(interval, [this, onProgress = std::move(onProgress)] {
        const bool noted = noted_.exchange(false);
        const bool computed = othersHaveComputed();
        if (othersHaveMovedData() || computed || noted) onProgress();
      }) {}

// This thread's own time goes on between the readings, so the others' is known only within two bounds.
bool ProgressWatch::othersHaveComputed() {
  const auto ownBefore = timeUsed(kThreadUserTime);
  const auto all = timeUsed(kProcessUserTime);
  const auto ownAfter = timeUsed(kThreadUserTime);
  if (all - ownAfter <= mostUsed_) return false;
  mostUsed_ = all - ownBefore;
  return true;
}

bool ProgressWatch::othersHaveMovedData() {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::path self = fs::read_symlink("/proc/thread-self", error).filename();
  if (error) return false;
  std::string traffic;
  for (fs::directory_iterator thread("/proc/self/task", error); !error && thread != fs::directory_iterator();
       thread.increment(error)) {
    if (thread->path().filename() != self) traffic += support::readFile(thread->path() / "io");
  }
  return std::exchange(traffic_, traffic) != traffic;
}

}  // namespace mpitap::finalize
