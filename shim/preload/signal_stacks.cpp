#include "shim/preload/signal_stacks.h"

#include <alloca.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>

#include "collectors/sampling/registers.h"
#include "shim/preload/loader.h"
#include "shim/preload/lookup.h"
#include "shim/preload/signals.h"
#include "support/in_job/libraries.h"
#include "support/in_job/own_heap.h"

namespace mpitap::shim {
namespace {

using ThreadStart = void* (*)(void*);

// mpitap needs far less. But a handler that was set by a direct system call cannot be kept off it.
constexpr std::size_t kSignalStackSize = 240 << 10;
// So much more lies below it, and the kernel is not told of that. See restoreShownStack().
constexpr std::size_t kMargin = 16 << 10;
constexpr std::size_t kLargeStack = 64 << 10;

// When its thread ends, the next one takes it.
struct SignalStack {
  std::atomic<bool> taken;
  std::atomic<int> tid;                // of the thread, while the kernel has this stack for it
  std::atomic<int> tidWithLargeStack;  // likewise, while the thread has a large one of the program's
  std::byte* memory;
  stack_t shown;  // what the thread would have without mpitap
  ThreadStart start;
  void* argument;
};

constinit NextFunction<int(pthread_t*, const pthread_attr_t*, ThreadStart, void*)> nextCreate(
    "pthread_create");
constinit NextFunction<int(const stack_t*, stack_t*)> nextSigaltstack("sigaltstack");

[[gnu::constructor]] void findSigaltstack() { nextSigaltstack.get(); }  // a signal handler could not

// Other libraries' constructors start threads before this library's have run, so nothing may set it up then.
constinit std::array<SignalStack, 1024> signalStacks{};
std::atomic<void (*)()> lossWatcher = nullptr;
[[gnu::tls_model("initial-exec")]] thread_local SignalStack* ownStack = nullptr;
[[gnu::tls_model("initial-exec")]] thread_local const void* setBy =
    nullptr;  // the last caller of sigaltstack
// A signal that was unblocked only so that it can come again; or 0.
[[gnu::tls_model("initial-exec")]] thread_local int toBlockAgain = 0;

// Null if there is none to be had.
SignalStack* takeStack() {
  standBeforeAllHandlers();
  const auto guard = static_cast<std::size_t>(getpagesize());
  for (SignalStack& stack : signalStacks) {
    if (stack.taken.exchange(true)) continue;
    if (stack.memory != nullptr) return &stack;
    std::byte* const pages = support::mapPages(guard + kMargin + kSignalStackSize);
    if (pages == nullptr) return stack.taken = false, nullptr;
    syscall(SYS_mprotect, pages, guard, long{PROT_NONE});
    stack.memory = pages + guard + kMargin;
    return &stack;
  }
  return nullptr;
}

stack_t kernelsStack() {
  stack_t found{};
  syscall(SYS_sigaltstack, nullptr, &found);
  return found;
}

bool isEnabled(const stack_t& stack) { return (stack.ss_flags & SS_DISABLE) == 0; }
bool isOwn(const stack_t& stack) { return ownStack != nullptr && stack.ss_sp == ownStack->memory; }

void install(const stack_t& replaced) {
  const stack_t own{.ss_sp = ownStack->memory, .ss_flags = 0, .ss_size = kSignalStackSize};
  if (!isOwn(replaced)) {
    if (syscall(SYS_sigaltstack, &own, nullptr) != 0) return;
    ownStack->shown = replaced;
  }
  ownStack->tid = static_cast<int>(syscall(SYS_gettid));
}

void noteProgramsStack(const stack_t& stack) {
  if (isEnabled(stack) && stack.ss_size >= kLargeStack)
    ownStack->tidWithLargeStack = static_cast<int>(syscall(SYS_gettid));
}

void installUnlessProgramHasOne() {
  const stack_t present = kernelsStack();
  !isEnabled(present) || isOwn(present) ? install(present) : noteProgramsStack(present);
}

void announceLoss() {
  ownStack->tid = ownStack->tidWithLargeStack = 0;
  if (const auto tell = lossWatcher.load()) tell();
}

void releaseAtThreadExit(void* /*stack*/) {
  announceLoss();
  const stack_t none{.ss_flags = SS_DISABLE};
  if (!isOwn(kernelsStack()) || syscall(SYS_sigaltstack, &none, nullptr) == 0) ownStack->taken = false;
  ownStack = nullptr;
}

pthread_key_t threadExitKey() {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, releaseAtThreadExit);
    return made;
  }();
  return key;
}

void adopt(SignalStack* stack) {
  ownStack = stack;
  pthread_setspecific(threadExitKey(), stack);
}

// UCX gives the thread that loads it a stack, for printing a crash. Any other stack does as well for that.
bool wasSetByTransport() {
  const std::optional<ElfModule> module = ElfModule::at(setBy);
  return module && support::isMpiTransport(module->path());
}

void prepareOwnThread() {
  if (ownStack == nullptr) adopt(takeStack());
  if (ownStack == nullptr) return;
  installUnlessProgramHasOne();
  if (ownStack->tid == 0 && wasSetByTransport()) install(kernelsStack());
}

// It ends in a jump, so the thread's stack shows no frame of mpitap's.
void* startThread(void* stack) {
  adopt(static_cast<SignalStack*>(stack));
  installUnlessProgramHasOne();
  return ownStack->start(ownStack->argument);
}

std::uintptr_t addressOf(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

bool liesOnOwnStack(std::uintptr_t address) {
  return address - addressOf(ownStack->memory) < kSignalStackSize;
}

// For a handler that runs on mpitap's stack, with all signals blocked. The kernel refuses to replace a stack
// that the thread is on, so the call is made from the margin.
[[gnu::noinline]] bool restoreShownStack() {
  void* const inMargin = alloca(addressOf(__builtin_frame_address(0)) - addressOf(ownStack->memory) + 64);
  asm volatile("" ::"r"(inMargin) : "memory");
  return syscall(SYS_sigaltstack, &ownStack->shown, nullptr) == 0;
}

// Until the running handler returns. Unlike the C library's call, this can block mpitap's own signal.
void blockSignals(std::uint64_t mask) { syscall(SYS_rt_sigprocmask, SIG_BLOCK, &mask, nullptr, sizeof mask); }

// The signal has interrupted one of mpitap's handlers, so it waits until that one has returned.
bool putOffSignal(int number, siginfo_t* info, ucontext_t& interrupted) {
  blockSignals(std::uint64_t{1} << (number - 1));
  sigaddset(&interrupted.uc_sigmask, number);
  return sendAgain(number, info);
}

// The program's handler has SA_ONSTACK, so its signal would always come here. The thread does without.
bool giveStackUp(int number, siginfo_t* info, ucontext_t& interrupted, bool isFault) {
  announceLoss();
  blockSignals(~std::uint64_t{0});
  if (!restoreShownStack()) return false;
  interrupted.uc_stack = ownStack->shown;
  noteProgramsStack(ownStack->shown);
  if (isFault) return true;  // it comes again by itself
  if (!sendAgain(number, info)) return false;
  // It came during sigsuspend or its like.
  if (sigismember(&interrupted.uc_sigmask, number) == 1) toBlockAgain = number;
  sigdelset(&interrupted.uc_sigmask, number);
  return true;
}

// Apart from its caller, since the program's alternate stack may have no room for these registers.
[[gnu::noinline]] bool hasInterruptedOwnHandler(const void* context) {
  return liesOnOwnStack(collectors::Registers::ofSignalContext(context).stack());
}

// For a handler of the program's that is about to run where it should.
void prepareReturn(int number, ucontext_t& interrupted) {
  if (toBlockAgain == number) {
    toBlockAgain = 0;
    sigaddset(&interrupted.uc_sigmask, number);
  }
  // A handler's return sets the alternate stack that its context names, and one that switches fibers may
  // return in another thread. The kernel ignores a stack without a size.
  if (isOwn(interrupted.uc_stack)) interrupted.uc_stack = {};
}

}  // namespace

bool divertFromSignalStack(int number, siginfo_t* info, void* context, bool isFault) {
  // A handler that was set behind our back may pass a signal on with no context, or with garbage. The
  // kernel's lies just above this frame.
  if (ownStack == nullptr || addressOf(context) - addressOf(__builtin_frame_address(0)) > 4096) return false;
  auto& interrupted = *static_cast<ucontext_t*>(context);
  if (!liesOnOwnStack(addressOf(context))) return prepareReturn(number, interrupted), false;
  if (!hasInterruptedOwnHandler(context)) return giveStackUp(number, info, interrupted, isFault);
  return !isFault && putOffSignal(number, info, interrupted);
}

void useSignalStacks(void (*beforeLoss)()) {
  lossWatcher = beforeLoss;
  prepareOwnThread();
}

bool hasSignalStack(int tid) {
  return std::ranges::any_of(signalStacks, [tid](const SignalStack& stack) { return stack.tid == tid; });
}

bool hasAnyLargeSignalStack(int tid) {
  return std::ranges::any_of(signalStacks, [tid](const SignalStack& stack) {
    return stack.tid == tid || stack.tidWithLargeStack == tid;
  });
}

// Under other names, since the C library's header declares these with its own attributes.
[[gnu::visibility("default")]] int createThread(pthread_t* thread, const pthread_attr_t* attributes,
                                                ThreadStart start, void* argument) asm("pthread_create");
[[gnu::visibility("default")]] int setSignalStack(const stack_t* wanted,
                                                  stack_t* previous) asm("sigaltstack");

int createThread(pthread_t* thread, const pthread_attr_t* attributes, ThreadStart start, void* argument) {
  const int before = errno;
  SignalStack* const stack = mayTrace() ? takeStack() : nullptr;
  // Nothing else prepares a main thread that leaves MPI to another.
  if (stack != nullptr && ownStack == nullptr && syscall(SYS_gettid) == getpid()) prepareOwnThread();
  errno = before;
  if (stack == nullptr) return nextCreate.get()(thread, attributes, start, argument);
  threadExitKey();
  stack->start = start;
  stack->argument = argument;
  const int error = nextCreate.get()(thread, attributes, startThread, stack);
  if (error != 0) stack->taken = false;
  return error;
}

int setSignalStack(const stack_t* wanted, stack_t* previous) {
  if (wanted != nullptr) setBy = __builtin_return_address(0);
  if (ownStack == nullptr) return nextSigaltstack.get()(wanted, previous);
  if (wanted != nullptr) announceLoss();
  const int result = nextSigaltstack.get()(wanted, previous);
  if (result == 0 && previous != nullptr && isOwn(*previous)) *previous = ownStack->shown;
  installUnlessProgramHasOne();
  return result;
}

}  // namespace mpitap::shim
