/* Spends known times in known routines and states. usage: sampled SCENE */
#define _GNU_SOURCE
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "work.h"

static int rank;
static volatile int never;

__attribute__((always_inline)) static inline void stencil(void) { WORK(0.03); /* @stencil */ }

ROUTINE void advect(void) { stencil(); /* @advect */ }

ROUTINE void chemistry(double seconds) { WORK(seconds); /* @chemistry */ }

ROUTINE void step(void) {
  advect();
  chemistry(rank == 1 ? 0.06 : 0.02); /* @step */
  MPI_Barrier(MPI_COMM_WORLD);
}

static void routines(void) {
  for (int i = 0; i < 10; i++) step();
}

ROUTINE void* assist(void* unused) {
  WORK(0.4);
  return unused;
}

ROUTINE void* errand(void* unused) {
  WORK(0.01);
  return unused;
}

static void threads(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, assist, NULL);
  chemistry(0.3);
  pthread_join(thread, NULL);
  for (int i = 0; i < 60; i++) {
    pthread_create(&thread, NULL, errand, NULL);
    pthread_join(thread, NULL);
  }
}

ROUTINE void* blink(void* unused) {
  WORK(0.0002);
  return unused;
}

/* The threads after the first are too short for any snapshot. */
static void fleeting_threads(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, assist, NULL);
  pthread_join(thread, NULL);
  for (int i = 0; i < 1000; i++) {
    pthread_create(&thread, NULL, blink, NULL);
    pthread_join(thread, NULL);
  }
}

ROUTINE void doze(int length) {
  volatile char scratch[length]; /* the frame's size varies, so its callers are found through rbp */
  scratch[0] = 0;
  usleep(30000); /* @doze */
  (void)scratch[0];
}

ROUTINE void checkpoint(void) {
  static char block[1 << 20];
  const int file = open("field <1>.dat", O_WRONLY | O_CREAT, 0644);
  for (const double end = cpu_seconds() + 0.9; cpu_seconds() < end;) {
    if (pwrite(file, block, sizeof block, 0) < 0) abort();
  }
  close(file);
}

ROUTINE void touch_fresh_memory(void) {
  enum { kBytes = 64 << 20 };
  for (const double end = cpu_seconds() + 0.5; cpu_seconds() < end;) {
    volatile char* const memory =
        mmap(NULL, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void*)memory, kBytes, MADV_NOHUGEPAGE);
    for (long at = 0; at < kBytes; at += 4096) memory[at] = 1;
    munmap((void*)memory, kBytes);
  }
}

// The kernel fills the pages within mmap, so none of the time is in a fault.
ROUTINE void map_filled_memory(void) {
  enum { kBytes = 16 << 20, kFilled = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE };
  for (const double end = cpu_seconds() + 0.5; cpu_seconds() < end;)
    munmap(mmap(NULL, kBytes, PROT_READ | PROT_WRITE, kFilled, -1, 0), kBytes);
}

static void asleep(void) {
  for (int i = 0; i < 20; i++) {
    chemistry(0.003);
    doze(16 + rank);
  }
}

/* Its frame is larger than a snapshot's copy of the stack, like one with Fortran's automatic arrays. */
ROUTINE void smooth(int length) {
  volatile char automatic[length];
  automatic[0] = 0;
  WORK(0.004);
  (void)automatic[0];
}

ROUTINE void relax(void) {
  smooth(1 << 20); /* @relax */
  chemistry(0.004);
}

static void large_frames(void) {
  for (int i = 0; i < 100; i++) relax();
}

/* The C library's syscall() has no frame of its own. */
ROUTINE void nap_directly(void) { syscall(SYS_nanosleep, &(struct timespec){0, 30000000}, NULL); }

static void leaf_asleep(void) {
  for (int i = 0; i < 20; i++) nap_directly();
}

static void kernel(void) {
  checkpoint();
  touch_fresh_memory();
  map_filled_memory();
}

static void one_core(void) {
  cpu_set_t one = {0};
  int core = sched_getcpu();
  MPI_Bcast(&core, 1, MPI_INT, 0, MPI_COMM_WORLD);
  CPU_SET(core, &one);
  sched_setaffinity(0, sizeof one, &one);
  chemistry(0.4);
}

ROUTINE void newton(void) {
  puts("ready");
  fflush(stdout);
  while (!never) WORK(0.01); /* @newton */
}

static void endless(void) {
  if (rank == 1) newton();     /* @endless */
  MPI_Barrier(MPI_COMM_WORLD); /* @waiting */
}

ROUTINE void* update(void* cell) {
  *(volatile int*)cell = 1; /* @update */
  return NULL;
}

static void segv(void) { update(NULL); /* @segv */ }

static void segv_in_thread(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, update, NULL);
  pthread_join(thread, NULL);
}

static void divide(void) { never = (rank + 7) / never; /* @divide */ }

static void __attribute__((noinline)) overflow(void) {
  volatile char* const local = __builtin_alloca(never + (1L << 20));
  local[0] = 1; /* @overflow */
  if (local[0] != never) overflow();
  local[1] = 1;
}

static void give_up(void) { abort(); /* @give_up */ }

static sigjmp_buf recovery;

static void recover(int number, siginfo_t* info, void* context) {
  printf("signal %d at %p, %s a context\n", number, info->si_addr, context ? "with" : "without");
  siglongjmp(recovery, 1);
}

static void recovered(void) {
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = recover, .sa_flags = SA_SIGINFO}, NULL);
  if (sigsetjmp(recovery, 1) == 0) update((void*)8);
  newton();
}

static char* guarded;

static void unguard(int number, siginfo_t* info, void* context) {
  (void)number, (void)context;
  if (info->si_addr != guarded) _exit(9);
  mprotect(guarded, 1, PROT_WRITE);
}

static void mended(void) {
  guarded = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = unguard, .sa_flags = SA_SIGINFO}, NULL);
  for (int fault = 0; fault < 100; fault++) {
    *(volatile char*)guarded = 1;
    mprotect(guarded, 1, PROT_NONE);
  }
  update(NULL);
}

static struct sigaction earlier_action;

static void leave(int number) { _exit(number); }

static void step_aside(int number) { sigaction(number, &earlier_action, NULL); }

static void chained(void) {
  signal(SIGSEGV, leave);
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = step_aside}, &earlier_action);
  update(NULL);
}

static void deadlock(void) {
  puts("ready");
  fflush(stdout);
  MPI_Recv(NULL, 0, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void* probe(void* unused) {
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = recover, .sa_flags = SA_SIGINFO}, NULL);
  if (sigsetjmp(recovery, 1) == 0) update(unused);
  return unused;
}

static void probed_deadlock(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, probe, NULL);
  pthread_join(thread, NULL);
  deadlock();
}

static void* watch(void* unused) {
  while (access("too late", F_OK) != 0) usleep(50000);
  usleep(400000);
  if (access("work first", F_OK) == 0) chemistry(0.3);
  give_up();
  return unused;
}

static void watched_deadlock(void) {
  pthread_t thread;
  if (rank == 0) pthread_create(&thread, NULL, watch, NULL);
  deadlock();
}

static void segv_beside_calls(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, update, NULL);
  while (!never) MPI_Barrier(MPI_COMM_WORLD);
}

static void unfinalized(void) {
  WORK(0.3);
  exit(0);
}

#define SCENE(name) \
  { #name, name }
static const struct {
  const char* name;
  void (*play)(void);
} kScenes[] = {SCENE(routines),        SCENE(threads),          SCENE(asleep),
               SCENE(kernel),          SCENE(large_frames),     SCENE(leaf_asleep),
               SCENE(one_core),        SCENE(endless),          SCENE(segv),
               SCENE(divide),          SCENE(segv_in_thread),   SCENE(give_up),
               SCENE(recovered),       SCENE(mended),           SCENE(segv_beside_calls),
               SCENE(unfinalized),     SCENE(fleeting_threads), SCENE(chained),
               SCENE(probed_deadlock), SCENE(watched_deadlock), SCENE(overflow)};

int main(int argc, char** argv) {
  int level;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (argc > 2) signal(SIGSEGV, SIG_DFL); /* in place of MPI's handler */
  for (size_t i = 0; i < sizeof kScenes / sizeof *kScenes; i++) {
    if (strcmp(argv[1], kScenes[i].name) == 0) kScenes[i].play();
  }
  return MPI_Finalize();
}
