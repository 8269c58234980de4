/* Rank 0 is late, once for each kind of wait. Every rank prints when it reached the call that matters,
 * so that the wait's length is known however loaded the machine is.
 * Arguments: the delay in milliseconds, and optionally the only scene to play. */
#include <mpi.h>
#include <mpitap.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { kLarge = 4 << 20 };
#define WORLD MPI_COMM_WORLD

static int rank, size, value, sum, delay_ms;
static char large[kLarge];
static struct timespec reached;

static void arrive(void) {
  if (rank == 0) usleep(1000 * delay_ms);
  clock_gettime(CLOCK_MONOTONIC, &reached);
}

static void late_sender(void) {
  arrive();
  if (rank > 0) MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);  // @late_sender
  for (int peer = 1; rank == 0 && peer < size; ++peer)
    MPI_Send(&value, 1, MPI_INT, peer, 0, WORLD);  // @cause_of_late_sender
}

static void late_receiver(void) {
  arrive();
  if (rank == 1) MPI_Send(large, kLarge, MPI_CHAR, 0, 0, WORLD);  // @late_receiver
  if (rank == 0)
    MPI_Recv(large, kLarge, MPI_CHAR, 1, 0, WORLD, MPI_STATUS_IGNORE);  // @cause_of_late_receiver
}

static void barrier(void) {
  arrive();
  MPI_Barrier(WORLD);  // @barrier
}

static void broadcast(void) {
  arrive();
  MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);  // @broadcast
}

static void reduce(void) {
  arrive();
  MPI_Reduce(&value, &sum, 1, MPI_INT, MPI_SUM, 1, WORLD);  // @reduce
}

static void nonblocking_collective(void) {
  MPI_Request request;
  arrive();
  MPI_Iallreduce(&value, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request);  // @cause_of_nonblocking
  MPI_Wait(&request, MPI_STATUS_IGNORE);                               // @nonblocking
}

/* The first message is on time, and the second is late. */
static void waitall(void) {
  MPI_Request requests[2];
  MPI_Status statuses[2];
  if (rank == 0) MPI_Send(&value, 1, MPI_INT, 1, 1, WORLD);
  if (rank == 1) MPI_Irecv(&value, 1, MPI_INT, 0, 1, WORLD, &requests[0]);
  if (rank == 1) MPI_Irecv(&sum, 1, MPI_INT, MPI_ANY_SOURCE, 2, WORLD, &requests[1]);
  arrive();
  if (rank == 0) MPI_Send(&value, 1, MPI_INT, 1, 2, WORLD);  // @cause_of_waitall
  if (rank == 1) MPI_Waitall(2, requests, statuses);         // @waitall
}

static void waitany(void) {
  MPI_Request request;
  int index;
  if (rank == 1) MPI_Irecv(&value, 1, MPI_INT, 0, 0, WORLD, &request);
  arrive();
  if (rank == 0) MPI_Send(&value, 1, MPI_INT, 1, 0, WORLD);            // @cause_of_waitany
  if (rank == 1) MPI_Waitany(1, &request, &index, MPI_STATUS_IGNORE);  // @waitany
}

static void test_loop(void) {
  MPI_Request request;
  if (rank == 1) MPI_Irecv(&value, 1, MPI_INT, 0, 0, WORLD, &request);
  arrive();
  if (rank == 0) MPI_Send(&value, 1, MPI_INT, 1, 0, WORLD);                         // @cause_of_test_loop
  for (int done = rank != 1; !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);  // @test_loop
}

static void probe(void) {
  arrive();
  if (rank == 0) MPI_Send(&value, 1, MPI_INT, 1, 0, WORLD);  // @cause_of_probe
  if (rank == 1) MPI_Probe(0, 0, WORLD, MPI_STATUS_IGNORE);  // @probe
  if (rank == 1) MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

static void iprobe_loop(void) {
  arrive();
  if (rank == 0) MPI_Send(&value, 1, MPI_INT, 1, 0, WORLD);  // @cause_of_iprobe_loop
  for (int found = rank != 1; !found;) MPI_Iprobe(0, 0, WORLD, &found, MPI_STATUS_IGNORE);  // @iprobe_loop
  if (rank == 1) MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

static void fence(void) {
  MPI_Win window;
  int* memory;
  MPI_Win_allocate(sizeof *memory, 1, MPI_INFO_NULL, WORLD, &memory, &window);
  MPI_Win_fence(0, window);
  arrive();
  MPI_Win_fence(0, window);  // @fence
  MPI_Win_free(&window);
}

static void play(const char* only, const char* name, void (*scene)(void)) {
  if (only != NULL && strcmp(only, name) != 0) return;
  MPI_Barrier(WORLD);
  mpitap_phase_begin(name);
  scene();
  mpitap_phase_end();
  printf("%s %d %ld.%09ld\n", name, rank, (long)reached.tv_sec, reached.tv_nsec);
  fflush(stdout);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  delay_ms = (int)strtol(argv[1], NULL, 10);
  const char* const only = argv[2];
  play(only, "late_sender", late_sender);
  play(only, "late_receiver", late_receiver);
  play(only, "barrier", barrier);
  play(only, "broadcast", broadcast);
  play(only, "reduce", reduce);
  play(only, "nonblocking", nonblocking_collective);
  play(only, "waitall", waitall);
  play(only, "waitany", waitany);
  play(only, "test_loop", test_loop);
  play(only, "probe", probe);
  play(only, "iprobe_loop", iprobe_loop);
  play(only, "fence", fence);
  MPI_Finalize();
  return 0;
}
