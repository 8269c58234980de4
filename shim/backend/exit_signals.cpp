#include "shim/backend/exit_signals.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdint>

#include "collectors/sampling/thread_status.h"

namespace mpitap::shim {
namespace {

// Sets of signals are as the kernel has them, since the exiting thread may be short of stack.
constexpr std::uint64_t kEndingSignals = 1U << (SIGTERM - 1) | 1U << (SIGINT - 1);

std::atomic<std::uint64_t> blockedByProgram = 0;
std::atomic<std::int64_t> toldToEndAt = 0;

// Returns whether any was pending.
bool takeEndingSignals() {
  const timespec noWait{};
  bool found = false;
  while (syscall(SYS_rt_sigtimedwait, &kEndingSignals, nullptr, &noWait, sizeof kEndingSignals) > 0)
    found = true;
  return found;
}

}  // namespace

void blockSignalsAtExit() {
  std::uint64_t before = 0;
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &before, sizeof before);
  blockedByProgram = before;
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  takeEndingSignals();  // these came earlier, and the program chose not to take them
}

bool wasToldToEnd(std::chrono::nanoseconds ago) {
  if (toldToEndAt == 0 && takeEndingSignals()) toldToEndAt = collectors::monotonicTime();
  return toldToEndAt != 0 && collectors::monotonicTime() - toldToEndAt >= ago.count();
}

void restoreEndingSignals() {
  takeEndingSignals();
  const std::uint64_t unblocked = kEndingSignals & ~blockedByProgram;
  syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &unblocked, nullptr, sizeof unblocked);
}

}  // namespace mpitap::shim
