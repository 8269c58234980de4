#include "shim/preload/signals.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <thread>

#include "shim/preload/elf_module.h"
#include "shim/preload/lookup.h"
#include "shim/preload/signal_stacks.h"
#include "support/in_job/libraries.h"

namespace mpitap::shim {
namespace {

using Action = struct sigaction;
using Handler = void (*)(int);
using SetHandler = Handler(int, Handler);

constinit NextFunction<int(int, const Action*, Action*)> nextSigaction("sigaction");
constinit NextFunction<SetHandler> nextSignal("signal");
constinit NextFunction<SetHandler> nextStrictSignal("__sysv_signal");  // what strict ISO C makes of signal
constinit NextFunction<SetHandler> nextSigset("sigset");

// These are called in signal handlers and after fork, where nothing can be looked up.
[[gnu::constructor]] void findSignalFunctions() {
  nextSigaction.get();
  nextSignal.get();
  nextStrictSignal.get();
  nextSigset.get();
}

std::array<std::atomic<bool>, NSIG> caught;
std::atomic<bool> standsBeforeAll = false;
std::atomic<SignalFilter> signalFilter = nullptr;
std::atomic<pid_t> catchingProcess = 0;  // a child of vfork shares this memory, but not the handlers

// The program's actions for the signals that come to mpitap first. One thread's handler may read an action
// while another thread sets it, and must not get half of each. So this is a sequence lock.
class ProgramsActions {
 public:
  Action get(int number) const {
    for (;; std::this_thread::yield()) {
      const unsigned before = version_;
      const Action action = actions_[number];
      std::atomic_thread_fence(std::memory_order_acquire);
      // A forked child must not wait for a thread that it lacks.
      if (version_ == before && (before % 2 == 0 || catchingProcess != getpid())) return action;
    }
  }

  // Signals are blocked meanwhile, since a handler would wait for its own thread.
  void set(int number, const Action& action) {
    const std::uint64_t all = ~std::uint64_t{0};
    std::uint64_t mask = 0;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof mask);
    while (version_.fetch_or(1) % 2 != 0) std::this_thread::yield();
    actions_[number] = action;
    ++version_;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, nullptr, sizeof mask);
  }

  // In the child of a fork, which lacks a thread that was in set().
  void unlock() { version_ = 0; }

 private:
  std::atomic<unsigned> version_ = 0;  // odd during a change
  std::array<Action, NSIG> actions_{};
};

constinit ProgramsActions programsActions;

void onSignal(int number, siginfo_t* info, void* context);

bool isOurs(Handler handler) { return reinterpret_cast<void*>(handler) == reinterpret_cast<void*>(onSignal); }
bool mayStandBefore(int number) { return number > 0 && number < NSIG && (standsBeforeAll || caught[number]); }
bool isFunction(Handler handler) { return handler != SIG_DFL && handler != SIG_IGN; }
bool canBeFault(int number) {
  return number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL;
}

// A signal that is no crash matters only if it ends the process.
bool isForFilter(int number, Handler handler) {
  return caught[number] && (!isFunction(handler) || canBeFault(number) || number == SIGABRT);
}

// Puts the handler before the present action, with that one's mask and stack.
void standBefore(int number) {
  Action action{};
  if (catchingProcess != getpid() || nextSigaction.get()(number, nullptr, &action) != 0 ||
      isOurs(action.sa_handler))
    return;
  // An ignored signal stays so across exec. Only the tails matter more than that.
  if (action.sa_handler == SIG_IGN && number != SIGBUS) return;
  if (!isForFilter(number, action.sa_handler) && !(standsBeforeAll && isFunction(action.sa_handler))) return;
  programsActions.set(number, action);
  if (!isFunction(action.sa_handler)) action.sa_flags = SA_RESTART | SA_ONSTACK;
  action.sa_flags = static_cast<int>((action.sa_flags | SA_SIGINFO) & ~SA_RESETHAND);
  action.sa_sigaction = onSignal;
  nextSigaction.get()(number, &action, nullptr);
}

// A thread that is out of stack can only take a signal on another. Open MPI's and gfortran's handlers ask for
// none. They only print the crash, so they can wait until mpitap has seen it.
void catchStackOverflows() {
  Action action{};
  const Handler programs = programsActions.get(SIGSEGV).sa_handler;
  if (nextSigaction.get()(SIGSEGV, nullptr, &action) != 0 || !isOurs(action.sa_handler) ||
      !isFunction(programs))
    return;
  const std::optional<ElfModule> module = ElfModule::at(reinterpret_cast<const void*>(programs));
  if (!module || !support::printsCrashes(module->path())) return;
  action.sa_flags |= SA_ONSTACK;
  nextSigaction.get()(SIGSEGV, &action, nullptr);
}

// Undoes that, since the program's handler must not run on a stack that it did not ask for. Returns whether
// there was anything to undo.
[[gnu::noinline]] bool stopCatchingStackOverflows(int programsFlags) {
  Action action{};
  if ((programsFlags & SA_ONSTACK) != 0 || nextSigaction.get()(SIGSEGV, nullptr, &action) != 0 ||
      !isOurs(action.sa_handler) || (action.sa_flags & SA_ONSTACK) == 0)
    return false;
  action.sa_flags &= ~SA_ONSTACK;
  return nextSigaction.get()(SIGSEGV, &action, nullptr) == 0;
}

// A handler that was set behind our back may call ours, so ours must not come to call that one.
void standBeforeAgain(int number, Handler previous, Handler present) {
  if (isOurs(previous) || !isFunction(previous) || !isFunction(present)) standBefore(number);
}

void restoreDefault(int number) {
  Action action = programsActions.get(number);
  action.sa_handler = SIG_DFL;
  nextSigaction.get()(number, &action, nullptr);
}

// Raised by an instruction, which is tried again after the handler.
bool isFault(int number, const siginfo_t* info) {
  // A handler that was set behind our back may pass a signal on without its details.
  if (!canBeFault(number) || info == nullptr || info->si_code <= 0) return false;
  return number != SIGBUS || info->si_code != BUS_MCEERR_AO;
}

// Only this much of the action stays on the stack while the program's handler runs, which may be short of it.
struct Receiver {
  Handler handler;
  int flags;
};

[[gnu::noinline]] Receiver receiverOf(int number) {
  const Action action = programsActions.get(number);
  return {action.sa_handler, action.sa_flags};
}

// Does mpitap's part. Returns the program's handler, or null if none is to run.
[[gnu::noinline]] Handler admit(int number, siginfo_t* info, void* context) {
  const auto [handler, flags] = receiverOf(number);
  const bool fault = isFault(number, info);
  const bool ignored = handler == SIG_IGN && !fault;
  const bool dealtWith =
      isForFilter(number, handler) &&
      signalFilter.load()({number, info, context, fault, !ignored && !isFunction(handler)});
  if (dealtWith || ignored) return nullptr;
  if (!isFunction(handler)) {
    restoreDefault(number);
    // With its details, for the core dump. A fault comes again by itself, unless another thread has mended
    // it.
    if (!fault && !sendAgain(number, info)) raise(number);
    return nullptr;
  }
  if (number == SIGSEGV && stopCatchingStackOverflows(flags) && (fault || sendAgain(number, info)))
    return nullptr;
  if (divertFromSignalStack(number, info, context, fault)) return nullptr;
  if ((flags & SA_RESETHAND) != 0) {
    restoreDefault(number);
    standBefore(number);
  }
  return handler;
}

// As the kernel does, it passes all three arguments, whichever kind of handler this is.
void call(Handler handler, int number, siginfo_t* info, void* context) {
  reinterpret_cast<void (*)(int, siginfo_t*, void*)>(reinterpret_cast<void*>(handler))(number, info, context);
}

[[gnu::noinline]] void callForFault(Handler handler, int number, siginfo_t* info, void* context) {
  call(handler, number, info, context);
  // A handler that has put another action in its place leaves the fault to that one.
  if (receiverOf(number).handler != handler) return;
  const int after = errno;
  signalFilter.load()({number, info, context, true, false, true});
  errno = after;
}

// It ends in a jump, so the stack of a handler shows no frame of mpitap's unless it is for a fault.
void onSignal(int number, siginfo_t* info, void* context) {
  const int before = errno;
  const Handler handler = admit(number, info, context);
  errno = before;
  if (handler == nullptr) return;
  if (caught[number] && isFault(number, info)) return callForFault(handler, number, info, context);
  call(handler, number, info, context);
}

// The child keeps mpitap's stacks, but has no trace for which to catch signals.
void continueInChild() {
  programsActions.unlock();
  for (std::atomic<bool>& isCaught : caught) isCaught = false;
  catchingProcess = getpid();
}

Handler setHandler(SetHandler* real, int number, Handler handler) {
  const Handler previous = real(number, handler);
  if (!mayStandBefore(number)) return previous;
  const Handler programs = isOurs(previous) ? receiverOf(number).handler : previous;
  standBeforeAgain(number, previous, handler);
  return programs;
}

}  // namespace

void catchSignal(int number, SignalFilter filter) {
  if (signalFilter == nullptr) signalFilter = filter;
  catchingProcess = getpid();
  if (!caught[number].exchange(true)) standBefore(number);
  if (number == SIGSEGV) catchStackOverflows();
}

void standBeforeAllHandlers() {
  if (standsBeforeAll.exchange(true)) return;
  catchingProcess = getpid();
  pthread_atfork(nullptr, nullptr, continueInChild);
  for (int number = 1; number < NSIG; ++number) standBefore(number);
}

bool sendAgain(int number, siginfo_t* info) {
  return info != nullptr && syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), number, info) == 0;
}

// Under other names, since the C library's header declares these with its own attributes.
[[gnu::visibility("default")]] int setAction(int number, const Action* action,
                                             Action* previous) asm("sigaction");
[[gnu::visibility("default")]] Handler setSignal(int number, Handler handler) asm("signal");
[[gnu::visibility("default")]] Handler setStrictSignal(int number, Handler handler) asm("__sysv_signal");
[[gnu::visibility("default")]] Handler setOrHold(int number, Handler handler) asm("sigset");
// The C library's other names for the same functions.
[[gnu::visibility("default"), gnu::alias("signal")]] SetHandler bsdSignal asm("bsd_signal");
[[gnu::visibility("default"), gnu::alias("signal")]] SetHandler softwareSignal asm("ssignal");
[[gnu::visibility("default"), gnu::alias("__sysv_signal")]] SetHandler systemVSignal asm("sysv_signal");

int setAction(int number, const Action* action, Action* previous) {
  if (!mayStandBefore(number)) return nextSigaction.get()(number, action, previous);
  const Handler wanted = action != nullptr ? action->sa_handler : nullptr;
  Action found{};
  if (nextSigaction.get()(number, action, &found) != 0) return -1;
  if (previous != nullptr) *previous = isOurs(found.sa_handler) ? programsActions.get(number) : found;
  if (action != nullptr) standBeforeAgain(number, found.sa_handler, wanted);
  return 0;
}

Handler setSignal(int number, Handler handler) { return setHandler(nextSignal.get(), number, handler); }

Handler setStrictSignal(int number, Handler handler) {
  return setHandler(nextStrictSignal.get(), number, handler);
}

Handler setOrHold(int number, Handler handler) { return setHandler(nextSigset.get(), number, handler); }

}  // namespace mpitap::shim
