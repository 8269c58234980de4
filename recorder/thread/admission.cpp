// Decides whether a call that has left the fast path is recorded, and gives a new thread its recorder.
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "recorder/output/output.h"
#include "recorder/sampling/calling_threads.h"
#include "recorder/state.h"
#include "recorder/thread/recorder.h"
#include "recorder/thread/signal_context.h"
#include "recorder/thread/slow_path.h"
#include "recorder/thread/threads.h"

namespace mpitap::recorder {

Recorder* Recorder::currentOrNew() {
  if (!state().active() || SlowPath::underWay()) return nullptr;
  if (ofThisThread != nullptr) [[likely]]
    return ofThisThread;
  slowPath([] {
    static const pthread_key_t atThreadExit = [] {
      pthread_key_t key{};
      pthread_key_create(&key, [](void* recorder) {
        const auto leave = [self = static_cast<Recorder*>(recorder)] {
          self->retire();
          threads().release(self);
        };
        if (state().active()) slowPath(leave);
        ofThisThread = nullptr;
      });
      return key;
    }();
    ofThisThread = threads().acquire();
    pthread_setspecific(atThreadExit, ofThisThread);
    showCallsToSampler(&ofThisThread->depth_);
    constexpr int kMostNamed = 256;  // a program may start millions of threads, one after another
    if (static std::atomic<std::int64_t> named = 0; named++ < kMostNamed)
      output().define(
          journal::SystemThread{ofThisThread->thread_, static_cast<std::int32_t>(syscall(SYS_gettid))});
  });
  return ofThisThread;
}

// A signal handler may have interrupted malloc. A call that communicates takes that risk in any case.
bool Recorder::mustNotAllocate(const Function& function) { return function.local && isInSignalHandler(); }

// Catching up allocates.
bool Recorder::mustPutOffUpkeep(const Function& function) {
  if (ofThisThread == nullptr || ofThisThread->caughtUpAt_ == State::changes()) [[likely]]
    return false;
  if (!mustNotAllocate(function)) return false;
  return droppedLocalCalls = true;
}

// So does learning a new site or thread.
bool Recorder::mustDrop(const Function& function, const void* caller) {
  const bool interrupts = SlowPath::underWay() || (ofThisThread != nullptr && ofThisThread->busy_);
  const std::optional<Origin> origin = recentOriginOf(caller);
  if (origin == Origin::Mpi) return true;
  if (!interrupts && (!function.local || (origin && ofThisThread != nullptr))) [[likely]]
    return false;
  if (!isInSignalHandler()) return interrupts;
  (function.local ? droppedLocalCalls : droppedOtherCalls) = true;
  return true;
}

void Recorder::tellOfDroppedCalls() {
  if (droppedOtherCalls) {
    output().lose("some MPI calls from signal handlers are missing, as they interrupted mpitap");
  } else if (droppedLocalCalls) {
    output().remark("signals", "some local MPI calls from signal handlers are neither recorded nor counted");
  }
}

Recorder* Recorder::enterSlowPath(FunctionId function, const Caller& caller, CallKind kind) {
  if (!state().active() || mustPutOffUpkeep(functions()[function])) return nullptr;
  // A site that the thread knows is the program's.
  if (Recorder* const own = ofThisThread; own != nullptr && own->depth_ == 0 && !own->busy_ &&
                                          !SlowPath::underWay() && own->sites_.isUpToDate()) {
    own->beginWork();
    if (const SiteId site = own->sites_.findKnown(function, caller); site != Sites::kNone) {
      own->enter(functions()[function], site, kind);
      return own;
    }
    own->endWork();
  }
  if (mustDrop(functions()[function], caller.address)) return nullptr;
  const Origin origin = originOf(caller.address);
  const bool nested = ofThisThread != nullptr && ofThisThread->isInCall();
  // What a layer below mpitap calls while it has the program's call is its own business.
  if (origin == Origin::Mpi || origin == (nested ? Origin::Layer : Origin::Callback)) return nullptr;
  Recorder* const self = currentOrNew();
  if (self == nullptr) return nullptr;
  if (nested && origin == Origin::Binding && self->frames_[self->depth_ - 1].expected == function)
    return nullptr;
  self->beginWork();
  if (self->enterAt(function, caller, origin, kind)) return self;
  self->endWork();
  return nullptr;
}

inline bool Recorder::enterAt(FunctionId function, const Caller& caller, Origin origin, CallKind kind) {
  if (depth_ == kMaxDepth) {
    slowPath([] { output().lose("calls nested more than 8 callbacks deep are not recorded"); });
    return false;
  }
  const SiteId site = sites_.find(function, caller, origin);
  if (site == Sites::kNone) return false;
  enter(functions()[function], site, kind);
  return true;
}

}  // namespace mpitap::recorder
