// Tells whether this process gets on with its work, whatever that is.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <string>

#include "support/outside_job/ticker.h"

namespace mpitap::finalize {

// A thread at work computes, reads or writes. One that hangs in a file operation does none of these, though
// the kernel may spend time retrying for it.
class ProgressWatch {
 public:
  // Calls `onProgress`, from a thread of its own, after each interval in which another thread has worked.
  ProgressWatch(std::chrono::milliseconds interval, std::function<void()> onProgress);

  // For a loop that only sleeps or handles files' names.
  void note() { noted_ = true; }

 private:
  bool othersHaveComputed();
  bool othersHaveMovedData();

  std::atomic<bool> noted_ = false;
  std::chrono::nanoseconds mostUsed_{};  // by the other threads, at the last look
  std::string traffic_;
  support::Ticker ticker_;
};

}  // namespace mpitap::finalize
