// The thread that does mpitap's work on files in the background, and all of its work when a rank ends.
//
// A thread of the program that exits or dies may be in a signal handler, hold any lock, or have a broken heap
// and little stack. So it only hands the keeper an errand, and waits for a limited time.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <system_error>

#include "support/in_job/bell.h"

namespace mpitap::recorder {

class Keeper {
 public:
  // It runs inside slowPath(). It has no arguments, since whoever asked for it may have gone on.
  using Errand = void (*)();
  // Does what is due, and returns the time until more is.
  using Chores = std::function<std::chrono::nanoseconds()>;

  std::error_code start(Chores chores);

  // A signal handler may call all that follows.

  // False in the child of a fork.
  bool runsHere() const;
  // Has it look at its chores now.
  void wake() { request_.ring(); }
  // Returns false if the errand has shown no progress for that long, or once `isCalledOff` says so. It may
  // still be done later. Where there is no such thread, the caller does the errand itself.
  bool run(Errand errand, std::chrono::nanoseconds patience, bool (*isCalledOff)() = nullptr);
  void showProgress() { ++progress_; }
  // For the last errand: the thread ends after it.
  void retire() { retired_ = true; }

 private:
  void serve(const Chores& chores);

  std::atomic<int> process_ = 0;
  std::atomic<Errand> errand_ = nullptr;
  std::atomic<std::uint32_t> progress_ = 0;
  std::atomic<bool> retired_ = false;
  support::Bell request_;
  support::Bell answer_;
};

}  // namespace mpitap::recorder
