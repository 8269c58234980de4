#include "recorder/output/keeper.h"

#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "collectors/sampling/thread_status.h"
#include "recorder/quiet_thread.h"
#include "recorder/thread/slow_path.h"
#include "support/in_job/thread_sanitizer.h"

namespace mpitap::recorder {
namespace {

// The main thread has left by pthread_exit, and the program's other threads have ended too. The kernel lists
// the main thread until the process ends, but no longer tells its program's file.
bool areOnlyQuietThreadsLeft() {
  char letter = 0;
  struct stat threads {};
  if (readlink("/proc/self/exe", &letter, 1) >= 0) return false;
  // One of them may start or end while the kernel counts.
  const std::vector<int> quiet = quietThreads();
  return stat("/proc/self/task", &threads) == 0 && threads.st_nlink == 2 + 1 + quiet.size() &&
         quiet == quietThreads();
}

// The C library would have called exit when the program's last thread ended. The program's exit handlers get
// a usual stack and their signals.
bool exitInUsualThread() {
  const auto leave = [](void*) -> void* {
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, nullptr);
    std::exit(0);
  };
  pthread_t thread{};
  return pthread_create(&thread, nullptr, leave, nullptr) == 0;
}

}  // namespace

std::error_code Keeper::start(Chores chores) {
  const auto error = startQuietThread([this, chores = std::move(chores)] { serve(chores); });
  if (!error) process_ = getpid();
  return error;
}

void Keeper::serve(const Chores& chores) {
  pthread_setname_np(pthread_self(), "mpitap-keeper");
  for (bool exiting = false;;) {
    const std::uint32_t heard = request_.rings();
    if (const Errand errand = errand_) {
      support::annotateTakeOver(this);
      slowPath(errand);
      support::annotateHandOver(this);
      if (retired_) process_ = 0;
      errand_ = nullptr;
      answer_.ring();
      if (retired_) return;
      continue;
    }
    std::chrono::nanoseconds pause = std::chrono::seconds(1);
    slowPath([&] {
      pause = std::min(pause, chores());
      exiting = exiting || (areOnlyQuietThreadsLeft() && exitInUsualThread());
    });
    request_.wait(heard, std::max<std::int64_t>(pause.count(), 0));
  }
}

bool Keeper::runsHere() const { return process_ == getpid(); }

bool Keeper::run(Errand errand, std::chrono::nanoseconds patience, bool (*isCalledOff)()) {
  if (!runsHere()) return retired_ || (slowPath(errand), true);
  constexpr std::int64_t kSlice = support::kSecond / 10;
  support::annotateHandOver(this);
  bool handedOver = false;
  std::uint32_t progress = progress_;
  for (std::int64_t silence = 0; silence < patience.count();) {
    const std::uint32_t heard = answer_.rings();
    if (!runsHere() || (handedOver && errand_ != errand)) return support::annotateTakeOver(this), true;
    if (isCalledOff != nullptr && isCalledOff()) return false;
    if (Errand none = nullptr; !handedOver && errand_.compare_exchange_strong(none, errand)) {
      handedOver = true;
      request_.ring();
    }
    const std::int64_t before = collectors::monotonicTime();
    answer_.wait(heard, kSlice);
    // The time for which the whole job was suspended is no silence.
    silence += std::min(collectors::monotonicTime() - before, kSlice);
    if (const std::uint32_t now = progress_; std::exchange(progress, now) != now) silence = 0;
  }
  return false;
}

}  // namespace mpitap::recorder
