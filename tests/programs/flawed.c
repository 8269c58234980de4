/* Jobs of two ranks with one flaw each. usage: flawed SCENE [in-a-thread] */
#define _GNU_SOURCE
#include <fcntl.h>
#include <mpi.h>
#include <mpitap.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "work.h"

static int rank;

ROUTINE void burn(double seconds) { WORK(seconds); }
ROUTINE void smooth(double seconds) { burn(seconds); }
ROUTINE void refine(double seconds) { burn(seconds); }

/* Both routines spend their time in one helper, and only one is uneven. */
static void imbalance(void) {
  smooth(0.008);
  refine(rank == 1 ? 0.024 : 0.001);
}

ROUTINE void doze(void) { usleep(25000); }

static void blocked(void) {
  smooth(0.003);
  if (rank == 1) doze();
}

ROUTINE void nod(void) { usleep(8000); }

ROUTINE void save(void) {
  static char block[1 << 16];
  const int file = open("state.bin", O_WRONLY | O_CREAT, 0644);
  for (const double end = cpu_seconds() + 0.02; cpu_seconds() < end;)
    for (int turn = 0; turn < 100; turn++)
      if (pwrite(file, block, sizeof block, 0) < 0) MPI_Abort(MPI_COMM_WORLD, 1);
  close(file);
}
static void io(void) {
  smooth(0.003);
  if (rank == 0) save();
}

ROUTINE void touch(void) {
  enum { kBytes = 32 << 20 };
  volatile char* fresh = mmap(NULL, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise((void*)fresh, kBytes, MADV_NOHUGEPAGE);
  for (long at = 0; at < kBytes; at += 4096) fresh[at] = 1;
  munmap((void*)fresh, kBytes);
}
static void page_faults(void) {
  if (rank == 1) touch();
}

static void take_first_core(void) {
  cpu_set_t allowed, first;
  sched_getaffinity(getppid(), sizeof allowed, &allowed);
  CPU_ZERO(&first);
  for (int core = 0; CPU_COUNT(&first) == 0; core++)
    if (CPU_ISSET(core, &allowed)) CPU_SET(core, &first);
  sched_setaffinity(0, sizeof first, &first);
}

static void no_core(void) {
  take_first_core();
  smooth(0.01);
}

static void no_core_in_mpi(void) {
  take_first_core();
  for (int turn = 0; turn < 5; turn++)
    MPI_Allreduce(MPI_IN_PLACE, &(int){0}, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

static void thread_imbalance(void) {
#pragma omp parallel num_threads(2)
  {
    if (omp_get_thread_num() == 1) {
      WORK(0.025);
    }
  }
}

ROUTINE void* help(void* unused) {
  WORK(0.05);
  usleep(100000); /* so that it does not count as short-lived */
  return unused;
}

/* The same, with three helper threads in turn. */
static void helped(void) {
  static int step;
  pthread_t thread;
  if (step++ % 10 == 0 && pthread_create(&thread, NULL, help, NULL) == 0) pthread_detach(thread);
  thread_imbalance();
}

/* Rank 0 waits by polling and sleeping. */
static void polling(void) {
  MPI_Request request;
  int done = 0;
  smooth(0.002);
  refine(rank == 1 ? 0.02 : 0);
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  while (MPI_Test(&request, &done, MPI_STATUS_IGNORE), !done) usleep(200);
}

/* Rank 0 has most work, polls while it does that, and sleeps once nearby. */
static void overlapping(void) {
  static int step;
  MPI_Request request;
  int done = 0;
  refine(rank == 1 ? 0.02 : 0);
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  for (const double end = cpu_seconds() + 0.05; rank == 0 && cpu_seconds() < end; smooth(0.0001))
    if (!done) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (rank == 0 && ++step == 30) usleep(15000);
}

ROUTINE void coarsen(double seconds) { WORK(seconds); }

/* Rank 0 sleeps three times as long as rank 1, which a busy machine hardly changes. */
static void two_sleeps(void) { rank == 0 ? doze() : nod(); }

/* Rank 0 is late outside the phase, and rank 1 in it. */
static void phases(void) {
  smooth(rank == 0 ? 0.025 : 0.001);
  MPI_Barrier(MPI_COMM_WORLD);
  mpitap_phase_begin("adapt");
  coarsen(rank == 1 ? 0.015 : 0.001);
  MPI_Allgather(MPI_IN_PLACE, 0, MPI_INT, (int[2]){0}, 1, MPI_INT, MPI_COMM_WORLD);
  mpitap_phase_end();
}

#define SCENE(name) \
  { #name, name }
static const struct {
  const char* name;
  void (*step)(void);
} kScenes[] = {SCENE(imbalance),      SCENE(blocked),          SCENE(io),          SCENE(page_faults),
               SCENE(no_core),        SCENE(thread_imbalance), SCENE(phases),      SCENE(polling),
               SCENE(no_core_in_mpi), SCENE(helped),           SCENE(overlapping), SCENE(two_sleeps)};

static void* run(void* name) {
  size_t scene = 0;
  while (strcmp(kScenes[scene].name, name) != 0) scene++;
  for (int step = 0; step < 30; step++) {
    kScenes[scene].step();
    MPI_Allreduce(MPI_IN_PLACE, &(int){0}, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); /* @meet */
  }
  return NULL;
}

int main(int argc, char** argv) {
  pthread_t thread;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &(int){0});
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (argc == 2) {
    run(argv[1]);
  } else if (pthread_create(&thread, NULL, run, argv[1]) == 0) {
    pthread_join(thread, NULL);
  }
  return MPI_Finalize();
}
