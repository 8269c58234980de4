// MPI calls from a timer's signal handler, on one rank. The arguments say which, and its period in
// microseconds.
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "expect.h"

__attribute__((noinline)) static int isStarted(void) {
  int started;
  MPI_Initialized(&started);
  return started;
}

static void ask(int signal) {
  (void)signal;
  REQUIRE(isStarted());
}

static pthread_t mainThread;

// The alarm is for the whole process, and under qemu one of MPI's threads now and then gets it.
static void giveUp(int signal) {
  if (!pthread_equal(pthread_self(), mainThread)) {
    pthread_kill(mainThread, signal);
    return;
  }
  MPI_Abort(WORLD, 7);  // @abort
}

// It is in malloc, in mpitap or in MPI for much of its time.
static void chat(int messages) {
  for (int i = 0, in, found; i < messages; ++i) {
    for (int j = 0; j < 20; ++j) MPI_Comm_rank(WORLD, &rank);
    for (int j = 0; j < 5; ++j) MPI_Iprobe(0, 1, WORLD, &found, MPI_STATUS_IGNORE);
    MPI_Sendrecv(&i, 1, MPI_INT, 0, 0, &in, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    void* volatile memory = malloc(5000);
    free(memory);
  }
}

static volatile sig_atomic_t handled;

static void askOften(int signal) {
  for (int i = 0; i < 50; ++i) ask(signal);
  handled = handled + 1;
}

// The handler's calls alone would fill many blocks, and it nearly always interrupts malloc or free.
static void allocate(int period) {
  for (int i = 0; i < 100000; ++i) isStarted();
  signal(SIGALRM, askOften);
  ualarm(period, period);
  while (handled < 200000 / period) {
    void* volatile memory = malloc(5000);
    free(memory);
  }
  ualarm(0, 0);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  if (strcmp(argv[1], "abort") == 0) {
    chat(10);
    mainThread = pthread_self();
    signal(SIGALRM, giveUp);
    ualarm(200000, 0);
    MPI_Recv(&size, 1, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE);
  }
  if (strcmp(argv[1], "allocate") == 0) {
    allocate(atoi(argv[2]));
    return MPI_Finalize();
  }
  if (strcmp(argv[1], "known-site") == 0) isStarted();
  const int flags = strcmp(argv[1], "no-defer") == 0 ? SA_NODEFER : 0;
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = ask, .sa_flags = SA_RESTART | flags}, NULL);
  ualarm(atoi(argv[2]), atoi(argv[2]));
  chat(30000);
  ualarm(0, 0);
  return MPI_Finalize();
}
