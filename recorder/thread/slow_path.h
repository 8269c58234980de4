// The scope for mpitap's rare, slow work in the program's threads.
#pragma once

#include <exception>

#include "support/in_job/float_state.h"

namespace mpitap::recorder {

// Keeps errno and the floating-point state, and puts off pthread_cancel.
class SlowPath {
 public:
  SlowPath();
  SlowPath(const SlowPath&) = delete;
  SlowPath& operator=(const SlowPath&) = delete;
  ~SlowPath();

  // If so, mpitap may hold a lock: an MPI call from a signal handler or a library must not be recorded.
  static bool underWay() { return depth > 0; }
  static void failed(const std::exception& error) noexcept;

 private:
  [[gnu::tls_model("initial-exec")]] static inline thread_local int depth = 0;
  support::KeepFloatState floatState_;
  int errno_;
  int cancelState_ = 0;
};

// Running out of memory in `work` ends the recording, not the job.
template <class Work>
[[gnu::noinline]] void slowPath(Work&& work) noexcept {
  const SlowPath scope;
  try {
    work();
  } catch (const std::exception& error) {
    SlowPath::failed(error);
  }
}

}  // namespace mpitap::recorder
