#include "recorder/thread/owners_lock.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>

namespace mpitap::recorder {

// The first thread has no fence between its claim and its look at `shared`. This puts one into all running
// threads, so that either it sees the change, or its claim is seen here.
void OwnersLock::share() {
  if (shared.exchange(true)) return;
  if (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0 &&
      syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0)
    return;
  // Where a sandbox refuses the call, the scheduler's tick serves: it interrupts every busy core.
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
}

}  // namespace mpitap::recorder
