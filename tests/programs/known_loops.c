/* Runs known numbers of instructions. usage: known_loops SCENE MILLIONS
 * Between two barriers, rank R runs MILLIONS in `first` and (2 + 2 R) times that in `second`, and touches
 * pages. alone    only that threads  two more threads then run MILLIONS each in `helper`, between two calls
 * of their own watched  all but two of the processor's counters are held from the start, as the NMI watchdog
 * holds one robbed   all of them are taken after `first` */
#include <linux/perf_event.h>
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "work.h"

enum { kPages = 8000, kMostCounters = 64 };

/* Each turn has two instructions. */
#ifdef __aarch64__
#define TURNS "1: subs %0, %0, #1; b.ne 1b"
#else
#define TURNS "1: dec %0; jnz 1b"
#endif
#define RUN(instructions)                           \
  do {                                              \
    long turns = (instructions) / 2;                \
    __asm__ volatile(TURNS : "+r"(turns) : : "cc"); \
  } while (0)

static long unit;

ROUTINE void first(void) { RUN(unit); }
ROUTINE void second(int rank) { RUN((2 + 2 * rank) * unit); }
ROUTINE void helper(void) { RUN(unit); }

ROUTINE void touch(void) {
  const long page = sysconf(_SC_PAGESIZE);
  char* memory = mmap(NULL, kPages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(memory, kPages * page, MADV_NOHUGEPAGE);
  for (long i = 0; i < kPages; i++) ((volatile char*)memory)[i * page] = 1;
}

/* Takes the counters of processor 0 for the whole machine, which needs root. */
static void holdCounters(int spared) {
  struct perf_event_attr event = {
      .size = sizeof event, .type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_CPU_CYCLES, .pinned = 1};
  int held[kMostCounters], count = 0;
  for (long long value; count < kMostCounters; count++) {
    held[count] = syscall(SYS_perf_event_open, &event, -1, 0, -1, 0);
    if (held[count] < 0) exit(2);
    if (read(held[count], &value, sizeof value) == 0) break;
  }
  while (spared-- > 0) close(held[--count]);
}

static void* help(void* unused) {
  int size;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  helper();
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  return NULL;
}

ROUTINE void ask(void) {
  int version, subversion;
  MPI_Get_version(&version, &subversion);
}

ROUTINE void compute(const char* scene, int rank) {
  ask();
  first();
  if (strcmp(scene, "robbed") == 0) holdCounters(0);
  touch();
  second(rank);
}

int main(int argc, char** argv) {
  const char* scene = argv[1];
  int rank, provided;
  unit = atol(argv[2]) * 1000000;
  if (strcmp(scene, "watched") == 0) holdCounters(2);
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  compute(scene, rank);
  MPI_Barrier(MPI_COMM_WORLD);
  if (strcmp(scene, "threads") == 0) {
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, help, NULL);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
  }
  return MPI_Finalize();
}
