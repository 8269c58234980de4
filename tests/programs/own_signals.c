/* Uses signals and stacks in one of the ways that a sampler's timer could disturb, and prints "fine".
 * usage: own_signals HABIT */
#define _GNU_SOURCE
#include <errno.h>
#include <mpi.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "work.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

enum { kPage = 4096, kPages = 256 };

static const char* habit;

static int has(const char* name) { return strcmp(habit, name) == 0; }

static void fail(int number) {
  dprintf(STDOUT_FILENO, "failed with %d\n", number);
  _exit(9);
}

ROUTINE void compute(void) { WORK(0.3); }

/* The end of a stack with so many bytes, below which a store faults. */
static char* guarded(size_t bytes) {
  char* memory = mmap(NULL, kPage + bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(memory, kPage, PROT_NONE);
  return memory + kPage;
}

static void inThread(void* (*work)(void*)) {
  pthread_t thread;
  pthread_create(&thread, NULL, work, NULL);
  pthread_join(thread, NULL);
}

/* Ends the job at any signal that the C library lets it handle, and sets that up in each way that there is.
 */
static void handleAll(void) {
  for (int number = 1; number < NSIG; number++) {
    struct sigaction action = {.sa_handler = fail}, shown;
    if (sigaction(number, &action, NULL) != 0) continue;
    if (sigset(number, fail) != fail || sysv_signal(number, fail) != fail || ssignal(number, fail) != fail ||
        sigaction(number, NULL, &shown) != 0 || shown.sa_handler != fail)
      fail(-number);
  }
  for (const double end = cpu_seconds() + 0.2; cpu_seconds() < end;)
    sigaction(SIGURG, &(struct sigaction){.sa_handler = fail}, NULL);
  struct {
    void *handler, *flags, *restorer, *mask;
  } kernels;
  syscall(SYS_rt_sigaction, SIGUSR1, NULL, &kernels, 8);
  syscall(SYS_rt_sigaction, SIGURG, &kernels, NULL, 8);
  compute();
  signal(SIGCHLD, SIG_DFL);
}

/* No signal may be waiting after a handler that had them all blocked. */
static void computeThenWait(int number) {
  sigset_t none, all;
  sigemptyset(&none);
  sigfillset(&all);
  compute();
  if (sigtimedwait(&all, NULL, &(struct timespec){0}) > 0) fail(number);
  compute();
  if (ppoll(NULL, 0, &(struct timespec){.tv_nsec = 1000000}, &none) != 0) fail(errno);
}

static void blockAllInHandler(void) {
  struct sigaction action = {.sa_handler = computeThenWait};
  sigfillset(&action.sa_mask);
  sigaction(SIGUSR1, &action, NULL);
  raise(SIGUSR1);
}

static char* field;

/* An incremental checkpoint, which needs most of its stack. */
static void savePage(int number, siginfo_t* info, void* context) {
  char *page = (char*)((uintptr_t)info->si_addr & -(uintptr_t)kPage), piece[2048];
  if (page < field || page >= field + kPage * kPages || context == NULL) fail(number);
  memcpy(piece, page, sizeof piece);
  __asm__ volatile("" ::"r"(piece) : "memory");
  mprotect(page, kPage, PROT_READ | PROT_WRITE);
}

static void noteDepth(int number) { field = (char*)&number; }

static void* faultOnAlternateStack(void* unused) {
  stack_t stack = {.ss_sp = guarded(1 << 16), .ss_size = 1 << 16}, shown;
  if (sigaltstack(&stack, NULL) != 0 || sigaltstack(NULL, &shown) != 0 || shown.ss_sp != stack.ss_sp) fail(0);
  /* Leaves the handler 3 KiB, however large this processor's signal frames are. */
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = noteDepth, .sa_flags = SA_ONSTACK}, NULL);
  raise(SIGUSR1);
  stack.ss_size = (char*)stack.ss_sp + stack.ss_size - field + 3072;
  if (sigaltstack(&stack, NULL) != 0) return unused;
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = savePage, .sa_flags = SA_SIGINFO | SA_ONSTACK},
            NULL);
  field = guarded(kPage * kPages);
  for (const double end = cpu_seconds() + 0.5; cpu_seconds() < end;) {
    mprotect(field, kPage * kPages, PROT_READ);
    for (int page = 0; page < kPages; page++) ((volatile char*)field)[page * kPage] = 1;
  }
  return unused;
}

/* Its stack has no room for a signal's frame. */
static void* computeInFiber(void* unused) {
  ucontext_t caller, fiber;
  stack_t shown;
  if (gettid() != getpid() && (sigaltstack(NULL, &shown) != 0 || shown.ss_flags != SS_DISABLE)) fail(0);
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = guarded(1024), .ss_size = 1024};
  fiber.uc_link = &caller;
  makecontext(&fiber, compute, 0);
  swapcontext(&caller, &fiber);
  return unused;
}

static volatile sig_atomic_t handled;

/* It needs far more than an alternate stack has. */
static void goDeep(int number) {
  volatile char locals[1 << 20];
  for (int at = sizeof locals - 1; at >= 0; at -= 512) locals[at] = (char)number;
  if (number == SIGSEGV) mprotect(field, kPage, PROT_READ | PROT_WRITE);
  handled = handled + 1;
}

/* Without an alternate stack, SA_ONSTACK means nothing. The argument says how the signal comes. */
static void* askForStackInVain(void* how) {
  sigset_t mask, none;
  sigemptyset(&none);
  sigemptyset(&mask);
  sigaddset(&mask, SIGUSR1);
  handled = 0;
  const int number = strcmp(how, "fault") == 0 ? SIGSEGV : SIGUSR1;
  sigaction(number, &(struct sigaction){.sa_handler = goDeep, .sa_flags = SA_ONSTACK | SA_RESETHAND}, NULL);
  if (number == SIGSEGV) {
    *(volatile char*)field = 1;
  } else if (strcmp(how, "suspend") == 0) {
    pthread_sigmask(SIG_BLOCK, &mask, NULL);
    raise(SIGUSR1);
    sigsuspend(&none);
    if (pthread_sigmask(SIG_BLOCK, NULL, &mask) != 0 || !sigismember(&mask, SIGUSR1)) fail(0);
  } else if (strcmp(how, "fork") != 0 || fork() == 0) {
    raise(SIGUSR1);
    if (strcmp(how, "fork") == 0) _exit(handled);
  } else {
    int status;
    handled = wait(&status) > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : 0;
  }
  if (handled != 1) fail(number);
  return NULL;
}

static void askForStacksInVain(void) {
  char* ways[] = {"raise", "suspend", "fault", "fork"};
  field = guarded(0) - kPage;
  for (int way = 0; way < 4; way++) {
    pthread_t thread;
    pthread_create(&thread, NULL, askForStackInVain, ways[way]);
    pthread_join(thread, NULL);
  }
}

static ucontext_t fibers[2];
static volatile int running;

static void switchFibers(int number) {
  goDeep(number);
  running = !running;
  swapcontext(&fibers[!running], &fibers[running]);
}

static void makeFiber(ucontext_t* fiber, void (*work)(void), ucontext_t* next) {
  getcontext(fiber);
  fiber->uc_stack = (stack_t){.ss_sp = guarded(2 << 20), .ss_size = 2 << 20};
  fiber->uc_link = next;
  makecontext(fiber, work, 0);
}

static void computeForEver(void) {
  for (;;) compute();
}

/* A timer on CPU time falls due on the same ticks as the sampler's. */
static void preemptFibers(void) {
  makeFiber(&fibers[1], computeForEver, NULL);
  signal(SIGPROF, switchFibers);
  setitimer(ITIMER_PROF, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
  while (handled < 40) compute();
  signal(SIGPROF, SIG_IGN);
}

static ucontext_t home;

static void leaveFiber(int number) {
  if (swapcontext(&fibers[0], &home) != 0) fail(number);
}

static void beInterrupted(void) { syscall(SYS_tgkill, getpid(), gettid(), SIGUSR1); }

static void* runFiber(void* unused) { return swapcontext(&home, &fibers[0]), unused; }

/* A handler that began in another thread returns in this one, which must keep the stack that it has. */
static void moveFiber(void) {
  stack_t before, after;
  signal(SIGUSR1, leaveFiber);
  makeFiber(&fibers[0], beInterrupted, &home);
  inThread(runFiber);
  syscall(SYS_sigaltstack, NULL, &before);
  runFiber(NULL);
  syscall(SYS_sigaltstack, NULL, &after);
  if (before.ss_sp != after.ss_sp) fail(0);
}

static _Atomic int flipping = 1;

static void plainHandler(int number) { (void)number; }

static void detailedHandler(int number, siginfo_t* info, void* context) {
  if (info->si_signo != number || context == NULL) fail(number);
}

static void* flipHandlers(void* unused) {
  while (flipping) {
    sigaction(SIGFPE, &(struct sigaction){.sa_handler = plainHandler}, NULL);
    sigaction(SIGFPE, &(struct sigaction){.sa_sigaction = detailedHandler, .sa_flags = SA_SIGINFO}, NULL);
  }
  return unused;
}

static void raiseWhileHandlersFlip(void) {
  pthread_t thread;
  signal(SIGFPE, plainHandler);
  pthread_create(&thread, NULL, flipHandlers, NULL);
  for (const double end = cpu_seconds() + 0.3; cpu_seconds() < end;) raise(SIGFPE);
  flipping = 0;
  pthread_join(thread, NULL);
}

/* The C library does this by the signal that the timers use too. */
static void* changeUser(void* unused) {
  for (const double end = cpu_seconds() + 0.1; cpu_seconds() < end;) {
    if (setuid(getuid()) != 0) fail(errno);
  }
  return unused;
}

int main(int argc, char** argv) {
  int level;
  habit = argv[1];
  cpu_seconds();
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  if (has("handlers")) handleAll();
  if (has("blocked")) blockAllInHandler();
  if (has("alternate-stack")) faultOnAlternateStack(NULL), inThread(faultOnAlternateStack);
  if (has("fibers")) computeInFiber(NULL), inThread(computeInFiber);
  if (has("no-alternate-stack")) askForStacksInVain();
  if (has("preempted")) preemptFibers();
  if (has("moved-fiber")) moveFiber();
  if (has("flipping")) raiseWhileHandlersFlip();
  if (has("setuid")) compute(), inThread(changeUser);
  puts("fine");
  return MPI_Finalize();
}
