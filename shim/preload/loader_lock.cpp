// The C library has no call that takes the lock. But dlsym holds it while it runs the resolver of an indirect
// function, so the work is done by such a resolver.
#include "shim/preload/loader_lock.h"

#include <dlfcn.h>

#include <exception>
#include <utility>

#include "shim/preload/lookup.h"

namespace mpitap::shim {
namespace {

struct Task {
  const std::function<void()>& work;
  bool done = false;
  std::exception_ptr failure;  // must not unwind through dlsym, which would keep the lock
};

[[gnu::tls_model("initial-exec")]] thread_local Task* pending = nullptr;

void nothing() {}

}  // namespace

using Resolved = void (*)();
[[gnu::used]] Resolved runPending() asm("mpitapRunPending");

Resolved runPending() {
  Task* const task = pending;
  if (task == nullptr || std::exchange(task->done, true)) return nothing;
  try {
    task->work();
  } catch (const std::exception&) {
    task->failure = std::current_exception();
  }
  return nothing;
}

// NOLINTNEXTLINE(*-identifier-naming)
extern "C" [[gnu::visibility("default"), gnu::ifunc("mpitapRunPending")]] void mpitap_loader_lock();

void withLoaderLock(const std::function<void()>& work) {
  Task task{work};
  Task* const outer = std::exchange(pending, &task);
  realDlsym()(RTLD_DEFAULT, "mpitap_loader_lock");
  pending = outer;
  if (!task.done) work();  // another copy of this library has answered
  if (task.failure) std::rethrow_exception(task.failure);
}

}  // namespace mpitap::shim
