// Programs on two ranks that hang or mislead a naive replay. The first argument names one.
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define WORLD MPI_COMM_WORLD

enum { kLarge = 200000 };

static char out[kLarge];
static char in[2][kLarge];
static int rank;
static int peer;

static void nap(long milliseconds) { nanosleep(&(struct timespec){0, milliseconds * 1000000}, NULL); }

static void sendTo(int bytes, int tag, MPI_Comm comm) { MPI_Send(out, bytes, MPI_BYTE, peer, tag, comm); }

static void receive(int tag, MPI_Comm comm) {
  MPI_Recv(in[0], kLarge, MPI_BYTE, peer, tag, comm, MPI_STATUS_IGNORE);
}

// Ends only where MPI buffers sends of that size.
static void headToHead(int bytes) {
  sendTo(bytes, 0, WORLD);
  receive(0, WORLD);
}

// One tag on two communicators, and one channel's requests, each completed in the other order.
static void reversed(void) {
  MPI_Comm copy;
  MPI_Request r[4];
  MPI_Comm_dup(WORLD, &copy);
  if (rank == 0) {
    MPI_Isend(out, kLarge, MPI_BYTE, peer, 5, WORLD, &r[0]);
    MPI_Isend(out, 8, MPI_BYTE, peer, 5, WORLD, &r[1]);
    MPI_Wait(&r[1], MPI_STATUS_IGNORE);
    sendTo(kLarge / 2, 5, copy);
    MPI_Wait(&r[0], MPI_STATUS_IGNORE);
  } else {
    receive(5, copy);
    receive(5, WORLD);
    receive(5, WORLD);
  }
  MPI_Isend(out, kLarge, MPI_BYTE, rank, 1, WORLD, &r[0]);
  MPI_Isend(out, kLarge, MPI_BYTE, rank, 1, WORLD, &r[1]);
  for (int i = 0; i < 2; i++) MPI_Recv(in[i], kLarge, MPI_BYTE, rank, 1, WORLD, MPI_STATUS_IGNORE);
  MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
  MPI_Comm_free(&copy);
}

static void* awaitPeer(void* comm) {
  receive(1, *(MPI_Comm*)comm);
  MPI_Barrier(*(MPI_Comm*)comm);
  return NULL;
}

// Each rank enters a receive before its other thread sends.
static void listeners(void) {
  MPI_Comm copy;
  pthread_t thread;
  MPI_Comm_dup(WORLD, &copy);
  pthread_create(&thread, NULL, awaitPeer, &copy);
  nap(50);
  sendTo(kLarge, 1, copy);
  MPI_Barrier(WORLD);
  pthread_join(thread, NULL);
  MPI_Comm_free(&copy);
}

// Rank 1 dies while rank 0 waits for a third message.
static void dying(void) {
  MPI_Comm copy;
  MPI_Comm_dup(WORLD, &copy);
  for (int i = 0; i < 2; i++) rank == 0 ? receive(i, copy) : sendTo(100, i, copy);
  MPI_Barrier(copy);
  if (rank == 0) receive(2, copy);
  nap(100);
  MPI_Abort(WORLD, 3);
}

// Each rank computes for 200 ms, and never beside the other.
static void relay(void) {
  if (rank == 1) receive(0, WORLD);
  nap(200);
  sendTo(8, 0, WORLD);
  if (rank == 0) receive(0, WORLD);
}

// Messages of 8 and of 100,000 bytes in turn, one at a time.
static void pingPong(int rounds) {
  for (int i = 0; i < rounds; i++) {
    if (rank == 1) receive(0, WORLD);
    sendTo(i % 100 == 0 ? 100000 : 8, 0, WORLD);
    if (rank == 0) receive(0, WORLD);
  }
}

static void alone(int rounds) {
  for (int i = 0; i < rounds; i++) {
    MPI_Request r[2];
    MPI_Irecv(in[0], 8, MPI_BYTE, rank, i % 30000, WORLD, &r[0]);
    MPI_Isend(out, 8, MPI_BYTE, rank, i % 30000, WORLD, &r[1]);
    MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
  }
}

// Buffered and freed sends to oneself, of growing sizes.
static void toSelf(void) {
  enum { kSends = 150 };
  static char room[kSends * (kSends + MPI_BSEND_OVERHEAD)];
  void* detached;
  int size;
  MPI_Buffer_attach(room, sizeof room);
  for (int i = 0; i < kSends; i++) MPI_Bsend(out, i, MPI_BYTE, rank, i % 2, WORLD);
  for (int i = 0; i < kSends; i++) MPI_Recv(in[0], i, MPI_BYTE, rank, i % 2, WORLD, MPI_STATUS_IGNORE);
  MPI_Buffer_detach(&detached, &size);
  for (int i = 0; i < 3; i++) {
    MPI_Request request;
    MPI_Isend(out, 8 * i, MPI_BYTE, rank, 0, WORLD, &request);
    MPI_Request_free(&request);
  }
  for (int i = 0; i < 3; i++) MPI_Recv(in[0], 8 * i, MPI_BYTE, rank, 0, WORLD, MPI_STATUS_IGNORE);
}

// A persistent request outlives its communicator.
static void outliving(void) {
  MPI_Comm copy;
  MPI_Request request;
  MPI_Comm_dup(WORLD, &copy);
  if (rank == 0) MPI_Send_init(out, 8, MPI_BYTE, peer, 0, copy, &request);
  if (rank == 1) MPI_Recv_init(in[0], 8, MPI_BYTE, peer, 0, copy, &request);
  MPI_Comm_free(&copy);
  MPI_Start(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Request_free(&request);
}

// Two communicators use all tags there are, and their messages cross.
static void largestTags(void) {
  MPI_Comm copy;
  MPI_Request r[8];
  int* largest;
  int found;
  MPI_Comm_dup(WORLD, &copy);
  MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &largest, &found);
  const int tags[] = {0, 1, 2, *largest};
  for (int i = 0; i < 8 && rank == 0; i++)
    MPI_Isend(out, 8 + i, MPI_BYTE, peer, tags[i % 4], i < 4 ? WORLD : copy, &r[i]);
  for (int i = 8; i-- > 0 && rank == 1;)
    MPI_Irecv(in[0] + 16 * i, 8 + i, MPI_BYTE, peer, tags[i % 4], i < 4 ? WORLD : copy, &r[i]);
  MPI_Waitall(8, r, MPI_STATUSES_IGNORE);
  MPI_Comm_free(&copy);
}

static void truncated(void) {
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  if (rank == 0) sendTo(100, 0, WORLD);
  if (rank == 1) MPI_Recv(in[0], 10, MPI_BYTE, peer, 0, WORLD, MPI_STATUS_IGNORE);
}

static void openReceives(int count) {
  MPI_Request* r = malloc(count * sizeof *r);
  for (int i = 0; i < count && rank == 1; i++) MPI_Irecv(in[0] + i, 1, MPI_BYTE, peer, 0, WORLD, &r[i]);
  MPI_Barrier(WORLD);
  for (int i = 0; i < count && rank == 0; i++) sendTo(1, 0, WORLD);
  if (rank == 1) MPI_Waitall(count, r, MPI_STATUSES_IGNORE);
  free(r);
}

// Rank 0 sleeps inside a reduction that moves next to nothing, so no network explains the time.
static void slowSum(void* from, void* to, int* count, MPI_Datatype* type) { nap(300); }

static void slowInside(void) {
  MPI_Op sum;
  MPI_Op_create(slowSum, 1, &sum);
  MPI_Reduce(out, in[0], 1, MPI_BYTE, sum, 0, WORLD);
  MPI_Op_free(&sum);
}

#if MPI_VERSION >= 4
// Two partitioned messages and an ordinary one, with one tag, which the receiver takes in the other order.
static void partitioned(void) {
  MPI_Request r[2];
  for (int i = 0; i < 2; i++) {
    if (rank == 0) MPI_Psend_init(out, 1, 400 >> i, MPI_BYTE, peer, 0, WORLD, MPI_INFO_NULL, &r[i]);
    if (rank == 1) MPI_Precv_init(in[i], 1, 400 >> i, MPI_BYTE, peer, 0, WORLD, MPI_INFO_NULL, &r[i]);
  }
  if (rank == 1) MPI_Recv(in[0], 4, MPI_BYTE, peer, 0, WORLD, MPI_STATUS_IGNORE);
  for (int i = 0; i < 2; i++) MPI_Start(&r[i ^ rank]);
  for (int i = 0; i < 2 && rank == 0; i++) MPI_Pready(0, r[i]);
  if (rank == 0) sendTo(4, 0, WORLD);
  MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
  for (int i = 0; i < 2; i++) MPI_Request_free(&r[i]);
}

// Three persistent collectives, two of them alike but for their size, are started three times: all in one
// order, or each rank in its own. An ordinary collective runs between the starts.
static void persistentCollectives(int crossed) {
  MPI_Request r[3];
  MPI_Allreduce_init(out, in[0], 2, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &r[0]);
  MPI_Bcast_init(in[1], 100, MPI_BYTE, 0, WORLD, MPI_INFO_NULL, &r[1]);
  MPI_Bcast_init(in[1] + 100, 30, MPI_BYTE, 0, WORLD, MPI_INFO_NULL, &r[2]);
  for (int round = 0; round < 3; round++) {
    MPI_Request order[3];
    for (int i = 0; i < 3; i++) order[i] = r[crossed ? (i + rank * (round + 1)) % 3 : i];
    if (round == 1) MPI_Startall(3, order);
    for (int i = 0; i < 3 && round != 1; i++) {
      if (round == 2 && i == (crossed ? rank % 3 : 0)) MPI_Barrier(WORLD);
      MPI_Start(&order[i]);
    }
    for (int i = 0; i < 3; i++) MPI_Wait(&r[i], MPI_STATUS_IGNORE);
  }
  for (int i = 0; i < 3; i++) MPI_Request_free(&r[i]);
}
#endif

int main(int argc, char** argv) {
  int provided;
  const char* name = argv[1];
  MPI_Init_thread(&argc, &argv, strcmp(name, "listeners") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                  &provided);
  MPI_Comm_rank(WORLD, &rank);
  peer = 1 - rank;
  if (strcmp(name, "head-to-head") == 0) headToHead(atoi(argv[2]));
  if (strcmp(name, "reversed") == 0) reversed();
  if (strcmp(name, "listeners") == 0) listeners();
  if (strcmp(name, "dying") == 0) dying();
  if (strcmp(name, "relay") == 0) relay();
  if (strcmp(name, "ping-pong") == 0) pingPong(atoi(argv[2]));
  if (strcmp(name, "alone") == 0) alone(atoi(argv[2]));
  if (strcmp(name, "to-self") == 0) toSelf();
  if (strcmp(name, "outliving") == 0) outliving();
  if (strcmp(name, "largest-tags") == 0) largestTags();
  if (strcmp(name, "truncated") == 0) truncated();
  if (strcmp(name, "open-receives") == 0) openReceives(atoi(argv[2]));
  if (strcmp(name, "slow-inside") == 0) slowInside();
#if MPI_VERSION >= 4
  if (strcmp(name, "partitioned") == 0) partitioned();
  if (strcmp(name, "persistent") == 0) persistentCollectives(atoi(argv[2]));
#endif
  return MPI_Finalize();
}
