#include "shim/preload/signal_stacks.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>

#include "shim/preload/loader.h"
#include "shim/preload/lookup.h"
#include "support/in_job/libraries.h"
#include "support/in_job/own_heap.h"

namespace mpitap::shim {
namespace {

using ThreadStart = void* (*)(void*);

// A handler of the program's that asks for an alternate stack runs here too, so there is room for that.
constexpr std::size_t kSignalStackSize = 256 << 10;

// When its thread ends, the next one takes it.
struct SignalStack {
  std::atomic<bool> taken;
  std::atomic<int> tid;  // of the thread, while the kernel has this stack for it
  std::byte* memory;
  stack_t shown;  // what the thread would have without mpitap
  ThreadStart start;
  void* argument;
};

constinit NextFunction<int(pthread_t*, const pthread_attr_t*, ThreadStart, void*)> nextCreate(
    "pthread_create");
constinit NextFunction<int(const stack_t*, stack_t*)> nextSigaltstack("sigaltstack");

[[gnu::constructor]] void findSigaltstack() { nextSigaltstack.get(); }  // a signal handler could not

std::array<SignalStack, 1024> signalStacks;
std::atomic<void (*)()> lossWatcher = nullptr;
[[gnu::tls_model("initial-exec")]] thread_local SignalStack* ownStack = nullptr;
[[gnu::tls_model("initial-exec")]] thread_local const void* setBy =
    nullptr;  // the last caller of sigaltstack

// Null if there is none to be had.
SignalStack* takeStack() {
  const auto guard = static_cast<std::size_t>(getpagesize());
  for (SignalStack& stack : signalStacks) {
    if (stack.taken.exchange(true)) continue;
    if (stack.memory != nullptr) return &stack;
    std::byte* const pages = support::mapPages(guard + kSignalStackSize);
    if (pages == nullptr) return stack.taken = false, nullptr;
    syscall(SYS_mprotect, pages, guard, long{PROT_NONE});
    stack.memory = pages + guard;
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

void announceLoss() {
  ownStack->tid = 0;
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
  const stack_t present = kernelsStack();
  if (isEnabled(present) && !isOwn(present) && !wasSetByTransport()) return;
  if (ownStack == nullptr) adopt(takeStack());
  if (ownStack != nullptr) install(present);
}

// It ends in a jump, so the thread's stack shows no frame of mpitap's.
void* startThread(void* stack) {
  adopt(static_cast<SignalStack*>(stack));
  if (const stack_t present = kernelsStack(); !isEnabled(present)) install(present);
  return ownStack->start(ownStack->argument);
}

}  // namespace

void useSignalStacks(void (*beforeLoss)()) {
  lossWatcher = beforeLoss;
  prepareOwnThread();
}

bool hasSignalStack(int tid) {
  return std::ranges::any_of(signalStacks, [tid](const SignalStack& stack) { return stack.tid == tid; });
}

// Under other names, since the C library's header declares these with its own attributes.
[[gnu::visibility("default")]] int createThread(pthread_t* thread, const pthread_attr_t* attributes,
                                                ThreadStart start, void* argument) asm("pthread_create");
[[gnu::visibility("default")]] int setSignalStack(const stack_t* wanted,
                                                  stack_t* previous) asm("sigaltstack");

int createThread(pthread_t* thread, const pthread_attr_t* attributes, ThreadStart start, void* argument) {
  const int before = errno;
  SignalStack* const stack = maySample() ? takeStack() : nullptr;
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
  if (const stack_t present = kernelsStack(); !isEnabled(present) || isOwn(present)) install(present);
  return result;
}

}  // namespace mpitap::shim
