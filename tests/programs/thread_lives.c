// Threads and processes that come and go, before and after MPI_Init. The argument names the scene.
#include <mpitap.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

#include "expect.h"

static void inANewThread(void* (*work)(void*)) {
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, work, NULL) == 0);
  pthread_join(thread, NULL);
}

static void* ask(void* unused) {
  int started;
  MPI_Initialized(&started);  // @ask
  return unused;
}

static void start(void) {
  int level;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level);
  MPI_Comm_rank(WORLD, &rank);
}

// Rank 0 computes while rank 1 waits.
static void* meetUnevenly(void* unused) {
  for (int i = 0; i < 3; ++i) {
    if (rank == 0) usleep(100000);
    MPI_Barrier(WORLD);
  }
  return unused;
}

static void* runUnevenly(void* unused) {
  start();
  meetUnevenly(NULL);
  MPI_Finalize();
  return unused;
}

static void* meetOnce(void* unused) {
  mpitap_phase_begin("left open");
  MPI_Barrier(MPI_COMM_SELF);
  return unused;
}

static void shortLives(void) {
  start();
  for (int i = 0; i < 2000; ++i) inANewThread(meetOnce);
  MPI_Finalize();
}

static void* computeBetweenCalls(void* unused) {
  MPI_Barrier(MPI_COMM_SELF);  // @first
  mpitap_phase_end();          // one too many, which must not pass for the thread's end
  usleep(50000);
  MPI_Barrier(MPI_COMM_SELF);  // @last
  return unused;
}

static void livesFarApart(void) {
  start();
  for (int i = 0; i < 3; ++i) {
    inANewThread(computeBetweenCalls);
    usleep(50000);
    for (int call = 0; call < 2; ++call) MPI_Barrier(WORLD);
  }
  MPI_Finalize();
}

static sem_t asked;

static void* askAndStay(void* unused) {
  ask(NULL);
  sem_post(&asked);
  for (;;) pause();
  return unused;
}

// Of two early threads, one lives on and one ends.
static void earlyThreads(void) {
  pthread_t thread;
  sem_init(&asked, 0, 0);
  pthread_create(&thread, NULL, askAndStay, NULL);
  sem_wait(&asked);
  inANewThread(ask);
  runUnevenly(NULL);
}

static int startInAChild(void) {
  int status = 0;
  ask(NULL);
  if (fork() == 0) return runUnevenly(NULL), 0;
  wait(&status);
  return status != 0;
}

static void longPrologue(void) {
  for (int i = 0; i < 500; ++i) ask(NULL);
  sleep(1);
  start();
  MPI_Finalize();
}

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  if (strcmp(argv[1], "short") == 0) shortLives();
  if (strcmp(argv[1], "apart") == 0) livesFarApart();
  if (strcmp(argv[1], "early") == 0) earlyThreads();
  if (strcmp(argv[1], "background") == 0) ask(NULL), inANewThread(runUnevenly);
  if (strcmp(argv[1], "delegated") == 0) ask(NULL), start(), inANewThread(meetUnevenly), MPI_Finalize();
  if (strcmp(argv[1], "prologue") == 0) longPrologue();
  return strcmp(argv[1], "fork") == 0 ? startInAChild() : 0;
}
