#include "shim/backend/held_threads.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <charconv>

#include "collectors/sampling/thread_status.h"
#include "collectors/sampling/timer_source.h"
#include "recorder/quiet_thread.h"
#include "recorder/thread/recorder.h"
#include "recorder/thread/slow_path.h"
#include "shim/backend/lifecycle.h"
#include "shim/backend/private_signal.h"
#include "support/in_job/bell.h"
#include "support/in_job/folder_names.h"

namespace mpitap::shim {
namespace {

constexpr int kHoldMark = 0x70d4'401d;

support::Bell releaseBell;

bool stayIfAsked(const siginfo_t& info, const void* /*context*/) {
  if (info.si_code != SI_QUEUE || info.si_value.sival_int != kHoldMark) return false;
  const recorder::Recorder* const own = recorder::Recorder::current();
  if (recorder::SlowPath::underWay() || (own != nullptr && own->isBusy()) || releaseBell.rings() != 0)
    return true;
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);  // until this handler returns
  while (releaseBell.rings() == 0) releaseBell.wait(0, support::kSecond);
  releaseBell.wait(1, support::kSecond);
  return true;
}

}  // namespace

void holdOtherThreads() {
  if (!catchPrivateSignal(stayIfAsked)) return;
  siginfo_t info{};
  info.si_code = SI_QUEUE;
  info.si_value.sival_int = kHoldMark;
  support::forEachName("/proc/self/task", [&info, own = collectors::ownTid()](std::string_view name, int) {
    int tid = 0;
    std::from_chars(name.data(), name.data() + name.size(), tid);
    if (tid != own && !recorder::isQuietThread(tid) && host().hasAnyLargeSignalStack(tid))
      syscall(SYS_rt_tgsigqueueinfo, getpid(), tid, collectors::kTimerSignal, &info);
  });
}

void releaseThreadsSoon() { releaseBell.ring(); }

}  // namespace mpitap::shim
