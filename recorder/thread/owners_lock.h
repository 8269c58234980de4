// A spin lock on what one thread owns and others seldom touch. Until a second thread calls MPI, taking it
// needs no atomic instruction.
#pragma once

#include <atomic>
#include <thread>

namespace mpitap::recorder {

class OwnersLock {
 public:
  // A second thread calls this before it takes any such lock; one thread at a time.
  static void share();

  class Guard {
   public:
    [[gnu::always_inline]] explicit Guard(OwnersLock& lock)
        : held_(lock.claim() ? lock.claimed_ : lock.spin()) {}
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ~Guard() { held_.store(false, std::memory_order_release); }

   private:
    std::atomic<bool>& held_;
  };

 private:
  [[gnu::always_inline]] bool claim() {
    if (shared.load(std::memory_order_relaxed)) return false;
    claimed_.store(true, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (!shared.load(std::memory_order_relaxed)) return true;
    claimed_.store(false, std::memory_order_relaxed);
    return false;
  }

  [[gnu::noinline]] std::atomic<bool>& spin() {
    while (locked_.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
    while (claimed_.load(std::memory_order_acquire)) std::this_thread::yield();
    return locked_;
  }

  static inline std::atomic<bool> shared = false;
  std::atomic<bool> claimed_ = false;
  std::atomic<bool> locked_ = false;
};

}  // namespace mpitap::recorder
