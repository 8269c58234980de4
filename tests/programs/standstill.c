/* Gets stuck, or dies, in the way that its argument names. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static int rank, size, value;

/* Each rank waits for the next, each in its own way. */
static void ring(void) {
  const int next = (rank + 1) % size;
  MPI_Request requests[2];
  MPI_Status statuses[2];
  if (rank == 0) MPI_Recv(&value, 1, MPI_INT, next, 1, WORLD, MPI_STATUS_IGNORE);  // @ring_receive
  if (rank == 1) MPI_Ssend(&value, 1, MPI_INT, next, 2, WORLD);                    // @ring_send
  MPI_Irecv(&value, 1, MPI_INT, 1, 3, WORLD, &requests[0]); /* open, but not waited for */
  MPI_Irecv(&value, 1, MPI_INT, next, 4, WORLD, &requests[1]);
  MPI_Waitall(1, &requests[1], statuses);  // @ring_waitall
}

static void polling(void) {
  MPI_Request request;
  if (rank == 1) MPI_Probe(MPI_ANY_SOURCE, 5, WORLD, MPI_STATUS_IGNORE);  // @probe
  MPI_Irecv(&value, 1, MPI_INT, 1, 6, WORLD, &request);
  for (int done = 0; !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);  // @polling
}

static void window(void) {
  MPI_Win window;
  MPI_Group everybody, other;
  int* memory;
  const int peer = 1 - rank;
  MPI_Win_allocate(sizeof *memory, 1, MPI_INFO_NULL, WORLD, &memory, &window);
  MPI_Comm_group(WORLD, &everybody);
  MPI_Group_incl(everybody, 1, &peer, &other);
  if (rank == 0) MPI_Win_fence(0, window);  // @fence
  MPI_Win_post(other, 0, window);
  MPI_Win_wait(window);  // @window_wait
}

/* Rank 1 stays outside MPI, and dies there when the file "die" appears. */
static void outside(void) {
  MPI_Barrier(WORLD);                                                           // @before_dying
  if (rank == 0) MPI_Recv(&value, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);  // @for_the_dead
  while (access("die", F_OK) != 0) usleep(10000);
  raise(SIGKILL);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  puts("ready");
  fflush(stdout);
  if (strcmp(argv[1], "ring") == 0) ring();
  if (strcmp(argv[1], "polling") == 0) polling();
  if (strcmp(argv[1], "window") == 0) window();
  if (strcmp(argv[1], "outside") == 0) outside();
  if (rank == 0) MPI_Barrier(WORLD);  // @lonely_barrier
  MPI_Finalize();                     // @finalize
  return 0;
}
