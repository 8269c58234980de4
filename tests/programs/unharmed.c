/* A job with a known result, which does one of the things that programs do to their process.
 * usage: unharmed ROUNDS [HABIT]
 * Each round is one message in each direction. It prints "sum N" and exits with the status in $STATUS. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static int rank, rounds;
static const char* habit = "";
static long sum;
static volatile sig_atomic_t childSignals;

static int has(const char* name) { return strcmp(habit, name) == 0; }

static void require(int condition) {
  if (!condition) exit(90);
}

static void* exchange(void* unused) {
  for (int round = 0; round < rounds; round++) {
    int got;
    MPI_Sendrecv(&round, 1, MPI_INT, 1 - rank, round % 1000, &got, 1, MPI_INT, 1 - rank, round % 1000,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    sum += got;
  }
  return unused;
}

/* Calls that cost no waiting, enough to fill the journal's tail several times. */
static void chatter(long calls) {
  for (int size; calls > 0; calls--) {
    errno = EDOM;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    require(errno == EDOM);
  }
}

static void noteCleanUp(void* flag) { ++*(int*)flag; }

static void* awaitCancel(void* cleanedUp) {
  pthread_cleanup_push(noteCleanUp, cleanedUp);
  pthread_cancel(pthread_self());
  chatter(200000); /* holds no cancellation point */
  *(int*)cleanedUp = 1;
  pthread_testcancel();
  pthread_cleanup_pop(0);
  return NULL;
}

static void* chatterAndExchange(void* unused) {
  chatter(200000);
  return exchange(unused);
}

static void* inThread(void* (*work)(void*), void* argument, size_t stack) {
  pthread_t thread;
  pthread_attr_t attributes;
  void* result;
  pthread_attr_init(&attributes);
  if (stack) require(pthread_attr_setstacksize(&attributes, stack) == 0);
  require(pthread_create(&thread, &attributes, work, argument) == 0);
  pthread_join(thread, &result);
  return result;
}

static void makeChildren(void) {
  int status;
  fflush(stdout);
  if (fork() == 0) {
    chatter(1000);
    exit(3);
  }
  require(wait(&status) > 0 && WEXITSTATUS(status) == 3);
  require(WEXITSTATUS(system("exit 4")) == 4);
}

/* Puts a file of the program's own on each descriptor that points into the trace. */
static void reuseDescriptors(void) {
  int own = open(rank == 0 ? "own.0" : "own.1", O_WRONLY | O_CREAT, 0644);
  for (int file = 3; file < 256; file++) {
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/journal/")) dup2(own, file);
  }
}

static void limitFileSize(rlim_t bytes) { setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, bytes}); }

static void countChildSignal(int signal) { childSignals += signal == SIGCHLD; }

static void printSignals(void) {
  for (int signal = 1; signal < 32; signal++) {
    struct sigaction action;
    sigset_t blocked;
    sigaction(signal, NULL, &action);
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    printf("%c%d",
           action.sa_handler == SIG_DFL   ? 'd'
           : action.sa_handler == SIG_IGN ? 'i'
                                          : 'h',
           sigismember(&blocked, signal));
  }
  printf(" SIGCHLD %d, children %d\n", childSignals, waitpid(-1, NULL, WNOHANG | __WALL));
}

static void finish(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  if (rank == 0) printf("sum %ld\n", sum);
}

static void practise(void) {
  int cleanedUp = 0;
  if (has("fork")) makeChildren();
  if (has("cancel")) require(inThread(awaitCancel, &cleanedUp, 0) == PTHREAD_CANCELED && cleanedUp == 2);
  if (has("descriptors")) reuseDescriptors();
  if (has("signals")) signal(SIGCHLD, countChildSignal);
  if (has("limit-early")) limitFileSize(200000);
  if (has("delete")) {
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) require(system("rm -r mpitap-trace") == 0);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  if (getenv("CHATTER")) chatter(atol(getenv("CHATTER")));
  has("small-stack") ? inThread(chatterAndExchange, NULL, 32768) : exchange(NULL);
  if (has("limit-late")) limitFileSize(600000);
}

int main(int argc, char** argv) {
  int provided;
  rounds = atoi(argv[1]);
  if (argc > 2) habit = argv[2];
  if (has("chdir")) require(chdir("/") == 0);
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  practise();
  has("atexit") ? (void)atexit(finish) : finish();
  if (has("signals") && rank == 0) printSignals();
  return getenv("STATUS") && rank == 0 ? atoi(getenv("STATUS")) : 0;
}
