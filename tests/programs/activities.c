/* Jobs whose time goes into known libraries, or that end badly. usage: activities SCENE... */
#define _GNU_SOURCE
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

static int rank;

ROUTINE void print_table(void) {
  FILE* const file = fopen("table.txt", "w");
  for (const double end = cpu_seconds() + 0.6; cpu_seconds() < end;)
    for (int row = 0; row < 1000; row++) fprintf(file, "%.17g\n", 1.0 / (row + 3));
  fclose(file);
}

/* No file is involved here, so this is work. */
ROUTINE void make_keys(void) {
  char key[32];
  for (const double end = cpu_seconds() + 0.3; cpu_seconds() < end;)
    for (int row = 0; row < 1000; row++) snprintf(key, sizeof key, "%.17g", 1.0 / (row + 3));
}

ROUTINE void await_child(void) {
  const pid_t child = fork();
  if (child == 0) {
    WORK(0.5);
    _exit(0);
  }
  waitpid(child, NULL, 0);
}

ROUTINE void write_pieces(void) {
  MPI_File file;
  MPI_File_open(MPI_COMM_WORLD, "pieces.bin", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  for (int piece = 0; piece < 100000; piece++)
    MPI_File_write_at(file, (2 * piece + rank) * 8, &(double){piece}, 1, MPI_DOUBLE, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
}

ROUTINE void run_team(void) {
#pragma omp parallel
  WORK(0.4);
}

ROUTINE void exchange(void) {
  static char block[1 << 20];
  for (int step = 0; step < 50; step++)
    MPI_Sendrecv_replace(block, sizeof block, MPI_CHAR, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
}

ROUTINE void send_first(void) {
  static char block[1 << 20];
  MPI_Send(block, sizeof block, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD);
  MPI_Recv(block, sizeof block, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Rank 1 stops, as a killed one would, while the launcher lets the job live on. */
ROUTINE void fall_silent(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1) raise(SIGSTOP);
  MPI_Barrier(MPI_COMM_WORLD);
}

ROUTINE void poll_for_itself(void) {
  for (int step = 0; step < 2000; step++) {
    MPI_Request request;
    int value = 0, done = 0;
    MPI_Irecv(&value, 1, MPI_INT, rank, 0, MPI_COMM_WORLD, &request);
    for (int poll = 0; poll < 1000; poll++) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    MPI_Send(&step, 1, MPI_INT, rank, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
}

ROUTINE void search_queue(void) {
  enum { kMessages = 6000 };
  static MPI_Request requests[2 * kMessages];
  static int value;
  for (int message = 0; message < 2 * kMessages && rank == 1; message++)
    MPI_Isend(&value, 1, MPI_INT, 0, message >= kMessages, MPI_COMM_WORLD, &requests[message]);
  if (rank == 1) MPI_Waitall(2 * kMessages, requests, MPI_STATUSES_IGNORE);
  for (int message = 0; message < 2 * kMessages && rank == 0; message++)
    MPI_Recv(&value, 1, MPI_INT, 1, message < kMessages, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

ROUTINE void exchange_columns(void) {
  enum { kRows = 100000 };
  static char table[kRows][4];
  MPI_Datatype column;
  MPI_Type_vector(kRows, 1, 4, MPI_CHAR, &column);
  MPI_Type_commit(&column);
  for (int step = 0; step < 200; step++)
    MPI_Sendrecv(&table[0][0], 1, column, 0, 0, &table[0][1], 1, column, 0, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
  MPI_Type_free(&column);
}

ROUTINE void* carry_on(void* unused) {
  WORK(0.4);
  MPI_Finalize();
  return unused;
}

ROUTINE void leave_to_thread(void) {
  pthread_create(&(pthread_t){0}, NULL, carry_on, NULL);
  pthread_exit(NULL);
}

/* The region's only call is a jump, so it has no frame. */
__attribute__((noinline, optimize("O2"))) void fill_in_team(void) {
  static char block[4 << 20];
  static volatile size_t size = sizeof block;
  for (const double end = cpu_seconds() + 0.3; cpu_seconds() < end;) {
#pragma omp parallel
    memmove(block, block + 64, size - 64);
  }
}

ROUTINE void take_first_core(void) {
  cpu_set_t cores;
  int first = 0;
  sched_getaffinity(0, sizeof cores, &cores);
  while (!CPU_ISSET(first, &cores)) first++;
  CPU_ZERO(&cores);
  CPU_SET(first, &cores);
  sched_setaffinity(0, sizeof cores, &cores);
}

ROUTINE void pin_to_one_core(void) {
  take_first_core();
  MPI_Barrier(MPI_COMM_WORLD);
  WORK(0.5);
}

ROUTINE void lag(void) { WORK(0.05); }

/* Too many calls to read at the job's end, and then an imbalance. */
ROUTINE void chatter_and_lag(void) {
  for (int call = 0; call < 20000000; call++) MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 0; step < 40; step++) {
    if (rank == 1) lag();
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

ROUTINE void sleep_for_ever(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  puts("asleep");
  for (fflush(stdout);;) pause();
}

ROUTINE void do_nothing(void) {}

#define SCENE(name) \
  { #name, name }
static const struct {
  const char* name;
  void (*play)(void);
} kScenes[] = {SCENE(print_table),    SCENE(make_keys),        SCENE(await_child),
               SCENE(write_pieces),   SCENE(run_team),         SCENE(exchange),
               SCENE(send_first),     SCENE(fall_silent),      SCENE(search_queue),
               SCENE(do_nothing),     SCENE(exchange_columns), SCENE(leave_to_thread),
               SCENE(fill_in_team),   SCENE(pin_to_one_core),  SCENE(chatter_and_lag),
               SCENE(sleep_for_ever), SCENE(take_first_core),  SCENE(poll_for_itself)};

int main(int argc, char** argv) {
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &(int){0});
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int word = 1; word < argc; word++) {
    size_t scene = 0;
    while (strcmp(kScenes[scene].name, argv[word]) != 0) scene++;
    kScenes[scene].play();
  }
  return MPI_Finalize();
}
