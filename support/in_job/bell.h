#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <ctime>

namespace mpitap::support {

constexpr std::int64_t kSecond = 1'000'000'000;

inline timespec toTimespec(std::int64_t nanoseconds) {
  return {nanoseconds / kSecond, nanoseconds % kSecond};
}

// Wakes those who wait for it. Unlike a condition variable, it may be used in a signal handler.
class Bell {
 public:
  std::uint32_t rings() const { return rings_; }

  void ring() {
    ++rings_;
    syscall(SYS_futex, &rings_, FUTEX_WAKE_PRIVATE, INT32_MAX);
  }

  // Returns at once if it has rung since rings() gave `heard`. A signal may end the wait early.
  void wait(std::uint32_t heard, std::int64_t nanoseconds) {
    const timespec longest = toTimespec(nanoseconds);
    syscall(SYS_futex, &rings_, FUTEX_WAIT_PRIVATE, heard, &longest);
  }

 private:
  std::atomic<std::uint32_t> rings_ = 0;
};

}  // namespace mpitap::support
