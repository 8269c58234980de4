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
  return MPI_Finalize();
}
