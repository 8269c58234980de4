#include "shim/backend/signal_filter.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>

#include "collectors/sampling/timer_source.h"
#include "journal/write/tail_memory.h"
#include "recorder/process.h"
#include "recorder/thread/slow_path.h"
#include "shim/backend/ending.h"
#include "shim/backend/lifecycle.h"
#include "shim/backend/private_signal.h"

namespace mpitap::shim {
namespace {

bool isCrash(int number) {
  return number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL || number == SIGABRT;
}

// The thread may hold a lock that the last copy needs. So a timer sends the signal again a millisecond later.
bool putOff(int number) {
  static std::atomic<int> triesLeft = 100;
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = number;
  const itimerspec soon{.it_value = support::toTimespec(support::kSecond / 1000)};
  int timer = 0;
  return --triesLeft >= 0 && syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0 &&
         syscall(SYS_timer_settime, timer, 0, &soon, nullptr) == 0;
}

// A handler for a crash mostly ends the process, and some do so past mpitap's handler. But virtual machines
// handle faults all the time and go on, so only the first few count.
bool isLikelyFatal() {
  static std::atomic<int> left = 8;
  return left > 0 && --left >= 0;
}

bool filterSignal(const CaughtSignal& signal) {
  recorder::Sampler& sampler = recorder::process().sampler();
  if (signal.isMended) return sampler.recordRecovery(), false;
  if (signal.number == SIGBUS && signal.isFault && journal::TailMemory::repair(signal.info->si_addr))
    return true;
  if (isCrash(signal.number)) {
    sampler.recordFault(signal.number, signal.isFault ? signal.info->si_addr : nullptr, signal.context,
                        signal.isFatal || signal.number == SIGABRT);
  } else if (hasCallsToSend() && recorder::SlowPath::underWay() && putOff(signal.number)) {
    return true;
  }
  if (signal.isFatal || isLikelyFatal()) beforeDeath(signal.isFatal);
  return false;
}

}  // namespace

void guardTails() { host().catchSignal(SIGBUS, filterSignal); }

void watchDeaths() {
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGILL, SIGTRAP, SIGABRT, SIGFPE, SIGUSR1, SIGSEGV,
                           SIGUSR2, SIGPIPE, SIGALRM, SIGTERM, SIGXCPU, SIGXFSZ, SIGSYS})
    host().catchSignal(number, filterSignal);
  host().watchAborts(beforeDeath);
}

void startSampling() {
  host().useSignalStacks(collectors::dropOwnTimer);  // the exit needs them too
  collectors::limitTimersTo(host().hasSignalStack);
  if (!recorder::process().startSampling([] { return catchPrivateSignal(collectors::takeTimerSnapshot); }))
    return;
  for (const int number : {SIGSEGV, SIGFPE, SIGILL, SIGABRT}) host().catchSignal(number, filterSignal);
}

}  // namespace mpitap::shim
