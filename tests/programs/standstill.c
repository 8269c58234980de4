/* Gets stuck, or dies, in the way that its first argument names. Three more give the rounds of
 * messages before that, the round in which rank 0 pauses recording or -1, and how many tags they use. */
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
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

/* Also makes the group of the other rank alone. */
static MPI_Win window_with(MPI_Group* other) {
  MPI_Win window;
  MPI_Group everybody;
  int* memory;
  const int peer = 1 - rank;
  MPI_Win_allocate(sizeof *memory, 1, MPI_INFO_NULL, WORLD, &memory, &window);
  MPI_Comm_group(WORLD, &everybody);
  MPI_Group_incl(everybody, 1, &peer, other);
  return window;
}

static void window(void) {
  MPI_Group other;
  MPI_Win window = window_with(&other);
  if (rank == 0) MPI_Win_fence(0, window);  // @fence
  MPI_Win_post(other, 0, window);
  MPI_Win_wait(window);  // @window_wait
}

/* The same, after fences and epochs whose ends are long past. */
static void epochs(void) {
  MPI_Group other;
  MPI_Win window = window_with(&other);
  for (int i = 0; i < 20; ++i) {
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MPI_Win_post(other, 0, window), MPI_Win_start(other, 0, window);
    MPI_Win_complete(window), MPI_Win_wait(window);
  }
  for (int i = 0; i < 10000; ++i) MPI_Comm_size(WORLD, &size);
  if (rank == 0) MPI_Win_fence(0, window);  // @late_fence
  MPI_Win_post(other, 0, window);
  MPI_Win_wait(window);  // @late_wait
}

/* The requests begin in a pause, and are waited for after it. */
static void resumed(void) {
  MPI_Request request;
  MPI_Pcontrol(0);
  rank == 0 ? MPI_Issend(&value, 1, MPI_INT, 1, 9, WORLD, &request) : MPI_Ibarrier(WORLD, &request);
  MPI_Pcontrol(1);
  if (rank == 0) MPI_Wait(&request, MPI_STATUS_IGNORE);  // @paused_send
  MPI_Wait(&request, MPI_STATUS_IGNORE);                 // @paused_barrier
}

/* Rank 1 stays outside MPI, and dies there when the file "die" appears. */
static void outside(void) {
  MPI_Barrier(WORLD);                                                           // @before_dying
  if (rank == 0) MPI_Recv(&value, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);  // @for_the_dead
  while (access("die", F_OK) != 0) usleep(10000);
  raise(SIGKILL);
}

/* The communicator is new, its ranks are reversed, and the tags do not fit. */
static void mismatch(void) {
  MPI_Comm reversed;
  MPI_Request request;
  MPI_Comm_split(WORLD, 0, -rank, &reversed);
  MPI_Bcast(&value, 1, MPI_INT, 0, reversed);
  MPI_Send(&value, 1, MPI_INT, rank, 7, reversed);
  if (rank == 0) MPI_Recv(&value, 1, MPI_INT, 0, 8, reversed, MPI_STATUS_IGNORE);  // @wrong_tag
  MPI_Ibarrier(reversed, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);  // @barrier_request
}

static void stall(int signal) {
  (void)signal;
  close(creat("stalled", 0600));
  for (;;) pause();
}

/* No deadlock: rank 0 gets no processor time in its receive, whose message has been sent. */
static void slow(void) {
  if (rank == 0) signal(SIGALRM, stall), ualarm(300000, 0);
  while (rank == 1 && access("stalled", F_OK) != 0) usleep(10000);
  if (rank == 1) MPI_Send(&value, 1, MPI_INT, 0, 1, WORLD);
  MPI_Recv(&value, 1, MPI_INT, 1 - rank, 1, WORLD, MPI_STATUS_IGNORE);
}

static void endless(void* in, void* out, int* count, MPI_Datatype* type) {
  (void)in, (void)out, (void)count, (void)type;
  for (;;) pause();
}

static void local(void) {
  MPI_Op op;
  MPI_Op_create(endless, 1, &op);
  MPI_Reduce_local(&rank, &value, 1, MPI_INT, op);  // @local
}

static void stayForEver(int number) {
  for (dprintf(STDOUT_FILENO, "reducing after signal %d\n", number);;) pause();
}

/* Stays in a collective that has no other member, as a long copy would. */
static void alone(void) {
  signal(SIGSEGV, stayForEver);
  MPI_Allreduce((void*)4096, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_SELF);
}

/* No deadlock: rank 0 waits for rank 2 alone. Rank 1 has done its part, and much else since. */
static void forgotten(void) {
  int gathered[3];
  MPI_Comm own;
  while (rank == 2) pause();
  MPI_Gather(&rank, 1, MPI_INT, gathered, 1, MPI_INT, 0, WORLD);
  for (int i = 0; i < 1000; ++i) MPI_Comm_dup(MPI_COMM_SELF, &own), MPI_Barrier(own), MPI_Comm_free(&own);
  MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

/* Between its making and its use, a communicator is followed by many others, which are freed or never used.
 */
static void outlived(void) {
  MPI_Comm shared, own;
  for (int i = 0; i < 200; ++i) MPI_Comm_dup(MPI_COMM_SELF, &own);
  MPI_Comm_dup(WORLD, &shared);
  for (int i = 0; i < 1000; ++i) MPI_Comm_dup(MPI_COMM_SELF, &own), MPI_Barrier(own), MPI_Comm_free(&own);
  MPI_Barrier(shared);
  if (rank == 0) MPI_Recv(&value, 1, MPI_INT, 1, 0, shared, MPI_STATUS_IGNORE);  // @old_receive
  MPI_Barrier(shared);                                                           // @old_barrier
}

/* The same, but the others are made after it and stay in use. */
static void crowded(void) {
  MPI_Comm shared, own;
  MPI_Comm_dup(WORLD, &shared);
  MPI_Barrier(shared);
  for (int i = 0; i < 1500; ++i) MPI_Comm_dup(MPI_COMM_SELF, &own), MPI_Barrier(own);
  if (rank == 0) MPI_Recv(&value, 1, MPI_INT, 1, 0, shared, MPI_STATUS_IGNORE);  // @first_receive
  MPI_Barrier(shared);                                                           // @first_barrier
}

static void exchange(int rounds, int pausingRound, int tags) {
  for (int round = 0; round < rounds; ++round) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    const int tag = 1 + round % tags;
    if (round == pausingRound + rank && pausingRound >= 0) MPI_Pcontrol(0);
    MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, tag, WORLD, &requests[0]);
    MPI_Isend(&round, 1, MPI_INT, (rank + size - 1) % size, tag, WORLD, &requests[1]);
    MPI_Waitall(2, requests, statuses);
    if (round % 100 == 0) MPI_Barrier(WORLD);
  }
  MPI_Barrier(WORLD); /* or a wildcard could take a message of the scene */
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  if (getenv("FILE_LIMIT")) setrlimit(RLIMIT_FSIZE, &(struct rlimit){40000, 40000});
  if (argc > 4) exchange(atoi(argv[2]), atoi(argv[3]), atoi(argv[4]));
  puts("ready");
  fflush(stdout);
  if (strcmp(argv[1], "ring") == 0) ring();
  if (strcmp(argv[1], "polling") == 0) polling();
  if (strcmp(argv[1], "window") == 0) window();
  if (strcmp(argv[1], "epochs") == 0) epochs();
  if (strcmp(argv[1], "resumed") == 0) resumed();
  if (strcmp(argv[1], "outlived") == 0) outlived();
  if (strcmp(argv[1], "crowded") == 0) crowded();
  if (strcmp(argv[1], "outside") == 0) outside();
  if (strcmp(argv[1], "mismatch") == 0) mismatch();
  if (strcmp(argv[1], "slow") == 0) slow();
  if (strcmp(argv[1], "local") == 0) local();
  if (strcmp(argv[1], "alone") == 0) alone();
  if (strcmp(argv[1], "forgotten") == 0) forgotten();
  if (rank == 0) MPI_Barrier(WORLD);  // @lonely_barrier
  MPI_Finalize();                     // @finalize
  return 0;
}
