/* Prints "leaving" into stdio's buffer, and ends in one of the awkward ways that programs have. All but
 * last-thread give status 2 without MPI_Finalize. usage: leaving WAY */
#define _GNU_SOURCE
#include <link.h>
#include <malloc.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

static const char* way;
static _Atomic int ready, exiting;

static int has(const char* name) { return strcmp(way, name) == 0; }

static void start(void* (*work)(void*)) {
  pthread_t thread;
  pthread_create(&thread, NULL, work, NULL);
  while (!ready) usleep(1000);
}

static void leave(int number) { exit(number > 0 ? 2 : 3); }

static void* readForEver(void* unused) {
  int ends[2];
  char line[99];
  if (pipe(ends) != 0) exit(90);
  FILE* commands = fdopen(ends[0], "r");
  flockfile(commands);
  ready = 1;
  return fgets(line, sizeof line, commands) ? unused : NULL;
}

static int stayInLoader(struct dl_phdr_info* module, size_t size, void* unused) {
  for (ready = 1; module != unused && size > 0;) pause();
  return 0;
}

static void* holdLoader(void* unused) { return dl_iterate_phdr(stayInLoader, unused), unused; }

/* malloc_stats prints while it holds malloc's lock. */
static ssize_t leaveInsideMalloc(void* unused, const char* text, size_t size) {
  if (text != unused && !exiting++) raise(SIGUSR1);
  return (ssize_t)size;
}

static void exitWithMallocLocked(void) {
  signal(SIGUSR1, leave);
  stderr = fopencookie(NULL, "w", (cookie_io_functions_t){.write = leaveInsideMalloc});
  setvbuf(stderr, NULL, _IONBF, 0);
  malloc_stats();
}

static void* volatile blocks[64][16];

/* Writes over the links of freed blocks of many sizes, and over the environment. */
static void breakHeap(void) {
  setenv("SOME", "value", 1);
  for (int size = 0; size < 64; size++) {
    for (int i = 0; i < 16; i++) blocks[size][i] = malloc(16 * size + 24);
  }
  for (int pass = 0; pass < 2; pass++) {
    for (int size = 0; size < 64; size++) {
      for (int i = 0; i < 16; i += 2)
        pass == 0 ? free(blocks[size][i]) : (void)memset(blocks[size][i], 0x41, 16);
    }
  }
  environ[0] = (char*)0x4141;
}

static void noteExit(void) { exiting = 1; }

/* Without mpitap the process is gone long before this thread gets any further. */
static void* outliveExit(void* unused) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  for (ready = 1; !exiting;) usleep(1000);
  usleep(500000);
  if (write(STDOUT_FILENO, "too late\n", 9) > 0) _exit(5);
  return unused;
}

static void armAlarm(void) { setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 500000}}, NULL); }

static stack_t guarded(size_t size) {
  char* memory = mmap(NULL, 4096 + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(memory, 4096, PROT_NONE);
  return (stack_t){.ss_sp = memory + 4096, .ss_size = size};
}

static void handleOnSmallStack(void (*handler)(int)) {
  const stack_t stack = guarded(sysconf(_SC_MINSIGSTKSZ) + 4096);
  sigaltstack(&stack, NULL);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
  raise(SIGUSR1);
}

static void stay(void) {
  for (ready = 1;;) pause();
}

/* Leaves no room for another signal's frame. */
static void fillStackAndStay(int number) {
  stack_t stack;
  sigaltstack(NULL, &stack);
  volatile char filler[(char*)&stack - (char*)stack.ss_sp - 512];
  filler[0] = (char)number;
  if (filler[0]) stay();
}

static void* outliveExitWithOwnStack(void* unused) {
  const stack_t stack = guarded(64 << 10);
  return sigaltstack(&stack, NULL), outliveExit(unused);
}

static void* stayInHandler(void* unused) { return handleOnSmallStack(fillStackAndStay), unused; }

static void* stayInFiber(void* unused) {
  ucontext_t fiber;
  getcontext(&fiber);
  fiber.uc_stack = guarded(512);
  makecontext(&fiber, stay, 0);
  return setcontext(&fiber), unused;
}

static void blockTerm(void) {
  sigset_t term;
  sigemptyset(&term);
  sigaddset(&term, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &term, NULL);
}

static void leaveOtherwise(int number) { _exit(number); }

static void exitDuringCalls(void) {
  signal(SIGALRM, leave);
  setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 20000}}, NULL);
  for (int size;;) MPI_Comm_size(MPI_COMM_WORLD, &size);
}

static void* leaveInThread(void* unused) { return leave(1), unused; }

int main(int argc, char** argv) {
  int level, rank;
  way = argv[1];
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank != 0) MPI_Recv(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  static char buffer[99];
  setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
  puts("leaving");
  if (has("reading-thread")) start(readForEver);
  if (has("loader-locked")) start(holdLoader);
  if (has("malloc-locked")) exitWithMallocLocked();
  if (has("broken-heap")) breakHeap();
  if (has("running-thread")) atexit(noteExit), start(outliveExit);
  if (has("thread-with-stack")) atexit(noteExit), start(outliveExitWithOwnStack);
  if (has("alarm")) atexit(armAlarm);
  if (has("small-stack")) handleOnSmallStack(leave);
  if (has("thread-in-handler")) start(stayInHandler);
  if (has("thread-in-fiber")) start(stayInFiber);
  if (has("term-blocked")) blockTerm();
  if (has("term-pending")) blockTerm(), raise(SIGTERM);
  if (has("term-handled")) signal(SIGTERM, leaveOtherwise);
  if (has("during-calls")) exitDuringCalls();
  if (has("other-thread")) start(leaveInThread);
  if (has("last-thread-without-proc") && mount("none", "/proc", "tmpfs", 0, NULL) != 0) return 90;
  if (strstr(way, "last-thread")) MPI_Finalize(), pthread_exit(NULL);
  return 2;
}
