// Every way to send, receive and complete a message, on two ranks.
#include "expect.h"

static int out[1 << 16];
static int in[4][1 << 16];
static int peer;

static void blockingModes(void) {
  MPI_Request ready;
  if (rank == 0) {
    EXPECT(MPI_Send(out, 1, MPI_INT, 1, 1, WORLD), "send to=1 tag=1 bytes=4");
    EXPECT(MPI_Ssend(out, 2, MPI_INT, 1, 2, WORLD), "send to=1 tag=2 bytes=8");
    EXPECT(MPI_Bsend(out, 3, MPI_INT, 1, 3, WORLD), "send to=1 tag=3 bytes=12");
    meet();
    EXPECT(MPI_Rsend(out, 4, MPI_INT, 1, 4, WORLD), "send to=1 tag=4 bytes=16");
    return;
  }
  for (int tag = 1; tag <= 3; tag++) {
    MPI_Status status;
    EXPECT(MPI_Recv(in, 99, MPI_INT, 0, tag, WORLD, &status), "recv from=0 tag=%d bytes=%d", tag, 4 * tag);
    REQUIRE(status.MPI_TAG == tag);
  }
  EXPECT(MPI_Irecv(in, 99, MPI_INT, 0, 4, WORLD, &ready), "r0 post");
  meet();
  EXPECT(MPI_Wait(&ready, MPI_STATUS_IGNORE), "r0 recv from=0 tag=4 bytes=16");
}

static void nonBlockingModes(void) {
  MPI_Request r[4];
  if (rank == 0) {
    meet();
    EXPECT(MPI_Isend(out, 1, MPI_INT, 1, 0, WORLD, &r[0]), "r0 send to=1 tag=0 bytes=4");
    EXPECT(MPI_Issend(out, 2, MPI_INT, 1, 1, WORLD, &r[1]), "r1 send to=1 tag=1 bytes=8");
    EXPECT(MPI_Ibsend(out, 3, MPI_INT, 1, 2, WORLD, &r[2]), "r2 send to=1 tag=2 bytes=12");
    EXPECT(MPI_Irsend(out, 4, MPI_INT, 1, 3, WORLD, &r[3]), "r3 send to=1 tag=3 bytes=16");
    EXPECT(MPI_Waitall(4, r, MPI_STATUSES_IGNORE), "r0 sent; r1 sent; r2 sent; r3 sent");
    return;
  }
  for (int i = 0; i < 4; i++) EXPECT(MPI_Irecv(in[i], 99, MPI_INT, 0, i, WORLD, &r[i]), "r%d post", i);
  meet();
  EXPECT(MPI_Waitall(4, r, MPI_STATUSES_IGNORE),
         "r0 recv from=0 tag=0 bytes=4; r1 recv from=0 tag=1 bytes=8; "
         "r2 recv from=0 tag=2 bytes=12; r3 recv from=0 tag=3 bytes=16");
}

static void extremeEnvelopes(void) {
  int* highestTag;
  int found;
  MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &highestTag, &found);
  const int tag = *highestTag;
  if (rank == 0) {
    EXPECT(MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD), "send to=1 tag=0 bytes=0");
    EXPECT(MPI_Send(out, 1 << 16, MPI_INT, 1, tag, WORLD), "send to=1 tag=%d bytes=262144", tag);
  } else {
    EXPECT(MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE), "recv from=0 tag=0 bytes=0");
    EXPECT(MPI_Recv(in, 1 << 16, MPI_INT, 0, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE),
           "recv from=0 tag=%d bytes=262144", tag);
  }
}

static void sendAndReceive(void) {
  EXPECT(MPI_Sendrecv(out, 1 + rank, MPI_INT, peer, 10 + rank, in, 99, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG,
                      WORLD, MPI_STATUS_IGNORE),
         "send to=%d tag=%d bytes=%d; recv from=%d tag=%d bytes=%d", peer, 10 + rank, 4 + 4 * rank, peer,
         10 + peer, 4 + 4 * peer);
  EXPECT(MPI_Sendrecv_replace(in, 3, MPI_DOUBLE, peer, 5, peer, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE),
         "send to=%d tag=5 bytes=24; recv from=%d tag=5 bytes=24", peer, peer);
  EXPECT(MPI_Sendrecv(out, 1, MPI_INT, rank, 6, in, 1, MPI_INT, rank, 6, WORLD, MPI_STATUS_IGNORE),
         "send to=%d tag=6 bytes=4; recv from=%d tag=6 bytes=4", rank, rank);
#if MPI_VERSION >= 4
  MPI_Request both;
  EXPECT(MPI_Isendrecv(out, 2, MPI_INT, peer, 7, in, 50, MPI_INT, peer, 7, WORLD, &both),
         "r0 send to=%d tag=7 bytes=8; r1 post", peer);
  EXPECT(MPI_Wait(&both, MPI_STATUS_IGNORE), "r0 sent; r1 recv from=%d tag=7 bytes=8", peer);
  EXPECT(MPI_Isendrecv_replace(in, 3, MPI_INT, peer, 8, peer, 8, WORLD, &both),
         "r0 send to=%d tag=8 bytes=12; r1 post", peer);
  EXPECT(MPI_Wait(&both, MPI_STATUS_IGNORE), "r0 sent; r1 recv from=%d tag=8 bytes=12", peer);
#endif
}

static void wildcards(void) {
  if (rank == 0) {
    for (int n = 1; n <= 4; n++) {
      EXPECT(MPI_Send(out, n, MPI_CHAR, 1, 20 + n, WORLD), "send to=1 tag=%d bytes=%d", 20 + n, n);
    }
    return;
  }
  MPI_Status status = {.MPI_ERROR = 12345};
  MPI_Request request;
  EXPECT(MPI_Recv(in, 99, MPI_CHAR, MPI_ANY_SOURCE, 22, WORLD, MPI_STATUS_IGNORE),
         "recv from=0 tag=22 bytes=2");
  EXPECT(MPI_Recv(in, 99, MPI_CHAR, 0, MPI_ANY_TAG, WORLD, &status), "recv from=0 tag=21 bytes=1");
  REQUIRE(status.MPI_SOURCE == 0 && status.MPI_TAG == 21);
  EXPECT(MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE), NOTHING);
  EXPECT(MPI_Irecv(in, 99, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request), "r0 post");
  EXPECT(MPI_Wait(&request, MPI_STATUS_IGNORE), "r0 recv from=0 tag=23 bytes=3");
  EXPECT(MPI_Irecv(in, 99, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request), "r0 post");
  EXPECT(MPI_Wait(&request, &status), "r0 recv from=0 tag=24 bytes=4");
  REQUIRE(status.MPI_SOURCE == 0 && status.MPI_TAG == 24);
}

// The same envelope three times, completed last to first.
static void postingOrder(void) {
  MPI_Request r[2];
  if (rank == 0) {
    for (int n = 1; n <= 3; n++)
      EXPECT(MPI_Send(out, n, MPI_CHAR, 1, 9, WORLD), "send to=1 tag=9 bytes=%d", n);
    return;
  }
  EXPECT(MPI_Irecv(in[0], 99, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &r[0]), "r0 post");
  EXPECT(MPI_Irecv(in[1], 99, MPI_CHAR, 0, 9, WORLD, &r[1]), "r1 post");
  EXPECT(MPI_Recv(in[2], 99, MPI_CHAR, 0, 9, WORLD, MPI_STATUS_IGNORE), "recv from=0 tag=9 bytes=3");
  EXPECT(MPI_Wait(&r[1], MPI_STATUS_IGNORE), "r1 recv from=0 tag=9 bytes=2");
  EXPECT(MPI_Wait(&r[0], MPI_STATUS_IGNORE), "r0 recv from=0 tag=9 bytes=1");
}

// Leaves r[0] null, r[1] never to complete, and in r[2] a message that the peer has sent or soon will.
static void postOneOfThree(MPI_Request r[3]) {
  EXPECT(MPI_Irecv(in[1], 99, MPI_INT, MPI_ANY_SOURCE, 30, WORLD, &r[2]), "r1 post");
  EXPECT(MPI_Send(out, 5, MPI_INT, peer, 30, WORLD), "send to=%d tag=30 bytes=20", peer);
}

static void everyWaitAndTest(MPI_Status* status, MPI_Status* statuses) {
  MPI_Request r[3] = {MPI_REQUEST_NULL};
  int index, done, count, indices[3];
  char arrival[64];
  snprintf(arrival, sizeof arrival, "r1 recv from=%d tag=30 bytes=20", peer);
  EXPECT(MPI_Irecv(in[0], 99, MPI_INT, peer, 31, WORLD, &r[1]), "r0 post");

  postOneOfThree(r);
  EXPECT(MPI_Waitany(3, r, &index, status), "%s", arrival);
  postOneOfThree(r);
  EXPECT(MPI_Waitsome(3, r, &count, indices, statuses), "%s", arrival);
  postOneOfThree(r);
  POLL_UNTIL(done, MPI_Test(&r[2], &done, status), "%s", arrival);
  postOneOfThree(r);
  POLL_UNTIL(done, MPI_Testany(3, r, &index, &done, status), "%s", arrival);
  postOneOfThree(r);
  POLL_UNTIL(count > 0, MPI_Testsome(3, r, &count, indices, statuses), "%s", arrival);
  REQUIRE(index == 2 && count == 1 && indices[0] == 2);

  postOneOfThree(r);
  MPI_Testall(3, r, &done, statuses);  // completes all or none
  meet();
  EXPECT(MPI_Send(out, 1, MPI_INT, peer, 31, WORLD), "send to=%d tag=31 bytes=4", peer);
  POLL_UNTIL(done, MPI_Testall(3, r, &done, statuses), "r0 recv from=%d tag=31 bytes=4; %s", peer, arrival);
}

static void nothingToComplete(void) {
  MPI_Request r[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  int index, done, count, indices[2];
  EXPECT(MPI_Wait(r, MPI_STATUS_IGNORE), NOTHING);
  EXPECT(MPI_Waitall(2, r, MPI_STATUSES_IGNORE), NOTHING);
  EXPECT(MPI_Waitall(0, NULL, MPI_STATUSES_IGNORE), NOTHING);
  EXPECT(MPI_Waitany(2, r, &index, MPI_STATUS_IGNORE), NOTHING);
  EXPECT(MPI_Waitsome(2, r, &count, indices, MPI_STATUSES_IGNORE), NOTHING);
  EXPECT(MPI_Test(r, &done, MPI_STATUS_IGNORE), NOTHING);
  EXPECT(MPI_Testall(2, r, &done, MPI_STATUSES_IGNORE), NOTHING);
  EXPECT(MPI_Testany(2, r, &index, &done, MPI_STATUS_IGNORE), NOTHING);
  EXPECT(MPI_Testsome(2, r, &count, indices, MPI_STATUSES_IGNORE), NOTHING);
  REQUIRE(index == MPI_UNDEFINED && count == MPI_UNDEFINED);
}

// More than any small buffer for handles and statuses holds.
static void manyRequests(void) {
  enum { kMany = 600 };
  static MPI_Request r[kMany];
  static char all[kMany * 40];
  char* end = all;
  for (int i = 0; i < kMany; i++) {
    if (rank == 0) {
      EXPECT(MPI_Isend(out, 1, MPI_INT, 1, i, WORLD, &r[i]), "r%d send to=1 tag=%d bytes=4", i, i);
      end += sprintf(end, "; r%d sent", i);
    } else {
      EXPECT(MPI_Irecv(&in[0][i], 1, MPI_INT, 0, MPI_ANY_TAG, WORLD, &r[i]), "r%d post", i);
      end += sprintf(end, "; r%d recv from=0 tag=%d bytes=4", i, i);
    }
  }
  EXPECT(MPI_Waitall(kMany, r, MPI_STATUSES_IGNORE), "%s", all + 2);
}

int main(int argc, char** argv) {
  static char buffered[4096];
  MPI_Status statuses[3];
  MPI_Init(&argc, &argv);
  beginExpecting(WORLD, 2);
  peer = 1 - rank;
  EXPECT(MPI_Buffer_attach(buffered, sizeof buffered), NOTHING);
  blockingModes();
  nonBlockingModes();
  extremeEnvelopes();
  sendAndReceive();
  wildcards();
  postingOrder();
  everyWaitAndTest(statuses, statuses);
  everyWaitAndTest(MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE);
  nothingToComplete();
  manyRequests();
  return MPI_Finalize();
}
