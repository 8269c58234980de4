// Requests whose life is not one start and one wait, on two ranks.
#include "expect.h"

static int out[64];
static int in[4][64];
static int peer;

static void persistent(void) {
  MPI_Request r[4];
  if (rank == 0) {
    EXPECT(MPI_Send_init(out, 1, MPI_INT, 1, 0, WORLD, &r[0]), NOTHING);
    EXPECT(MPI_Ssend_init(out, 2, MPI_INT, 1, 1, WORLD, &r[1]), NOTHING);
    EXPECT(MPI_Bsend_init(out, 3, MPI_INT, 1, 2, WORLD, &r[2]), NOTHING);
    EXPECT(MPI_Rsend_init(out, 4, MPI_INT, 1, 3, WORLD, &r[3]), NOTHING);
  } else {
    for (int i = 0; i < 4; i++) {
      EXPECT(MPI_Recv_init(in[i], 64, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &r[i]), NOTHING);
    }
  }
  EXPECT(MPI_Waitall(4, r, MPI_STATUSES_IGNORE), NOTHING);  // not started yet
  for (int round = 0; round < 2; round++) {
    if (rank == 0) {
      meet();
      EXPECT(MPI_Start(&r[0]), "r0 send to=1 tag=0 bytes=4");
      EXPECT(MPI_Startall(3, &r[1]),
             "r1 send to=1 tag=1 bytes=8; r2 send to=1 tag=2 bytes=12; r3 send to=1 tag=3 bytes=16");
      EXPECT(MPI_Waitall(4, r, MPI_STATUSES_IGNORE), "r0 sent; r1 sent; r2 sent; r3 sent");
    } else {
      EXPECT(MPI_Startall(4, r), "r0 post; r1 post; r2 post; r3 post");
      meet();
      for (int i = 3; i >= 0; i--) {
        EXPECT(MPI_Wait(&r[i], MPI_STATUS_IGNORE), "r%d recv from=0 tag=%d bytes=%d", i, i, 4 + 4 * i);
      }
    }
    int done;
    EXPECT(MPI_Test(&r[0], &done, MPI_STATUS_IGNORE), NOTHING);  // inactive again
  }
  for (int i = 0; i < 4; i++) EXPECT(MPI_Request_free(&r[i]), NOTHING);
}

// A request keeps its communicator and datatype alive after the program has freed them.
static void persistentOutlivesItsArguments(void) {
  MPI_Comm comm;
  MPI_Datatype triple;
  MPI_Request request;
  EXPECT(MPI_Comm_dup(WORLD, &comm), "create gone[0,1]");
  MPI_Comm_set_name(comm, "gone");
  MPI_Type_contiguous(3, MPI_INT, &triple);
  MPI_Type_commit(&triple);
  if (rank == 0) MPI_Send_init(out, 2, triple, 1, 0, comm, &request);
  if (rank == 1) MPI_Recv_init(in, 5, triple, 0, 0, comm, &request);
  MPI_Type_free(&triple);
  EXPECT(MPI_Start(&request), rank == 0 ? "r0 send to=1 tag=0 bytes=24 on gone[0,1]" : "r0 post");
  EXPECT(MPI_Comm_free(&comm), "free gone[0,1]");
  EXPECT(MPI_Wait(&request, MPI_STATUS_IGNORE),
         rank == 0 ? "r0 sent" : "r0 recv from=0 tag=0 bytes=24 on gone[0,1]");
  MPI_Request_free(&request);
}

// One message for each start, however many partitions it has.
static void partitioned(void) {
#if MPI_VERSION >= 4
  MPI_Request request;
  int last[] = {3};
  int arrived = 0;
  if (rank == 0) EXPECT(MPI_Psend_init(out, 4, 3, MPI_INT, 1, 5, WORLD, MPI_INFO_NULL, &request), NOTHING);
  if (rank == 1) EXPECT(MPI_Precv_init(in, 2, 6, MPI_INT, 0, 5, WORLD, MPI_INFO_NULL, &request), NOTHING);
  for (int round = 0; round < 2; round++) {
    if (rank == 0) {
      EXPECT(MPI_Start(&request), "r0 send to=1 tag=5 bytes=48");
      EXPECT(MPI_Pready(0, request), NOTHING);
      EXPECT(MPI_Pready_range(1, 2, request), NOTHING);
      EXPECT(MPI_Pready_list(1, last, request), NOTHING);
      EXPECT(MPI_Wait(&request, MPI_STATUS_IGNORE), "r0 sent");
    } else {
      EXPECT(MPI_Start(&request), "r0 post");
      MPI_Parrived(request, 0, &arrived);
      EXPECT(MPI_Wait(&request, MPI_STATUS_IGNORE), "r0 recv from=0 tag=5 bytes=48");
    }
  }
  EXPECT(MPI_Request_free(&request), NOTHING);
#endif
}

// The probe takes the message, so a receive in between gets the next one.
static void matchedProbes(void) {
  if (rank == 0) {
    for (int n = 1; n <= 3; n++)
      EXPECT(MPI_Send(out, n, MPI_CHAR, 1, 6, WORLD), "send to=1 tag=6 bytes=%d", n);
    return;
  }
  MPI_Message first, second;
  MPI_Request request;
  int found;
  EXPECT(MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &first, MPI_STATUS_IGNORE), "r0 post");
  MPI_Improbe(0, 999, WORLD, &found, &second, MPI_STATUS_IGNORE);
  POLL_UNTIL(found, MPI_Improbe(0, 6, WORLD, &found, &second, MPI_STATUS_IGNORE), "r1 post");
  EXPECT(MPI_Recv(in, 64, MPI_CHAR, 0, 6, WORLD, MPI_STATUS_IGNORE), "recv from=0 tag=6 bytes=3");
  EXPECT(MPI_Imrecv(in[1], 64, MPI_CHAR, &second, &request), NOTHING);
  EXPECT(MPI_Mrecv(in, 64, MPI_CHAR, &first, MPI_STATUS_IGNORE), "r0 recv from=0 tag=6 bytes=1");
  EXPECT(MPI_Wait(&request, MPI_STATUS_IGNORE), "r1 recv from=0 tag=6 bytes=2");
}

static void cancel(void) {
  MPI_Request request;
  MPI_Status status;
  int done = 0;
  EXPECT(MPI_Irecv(in, 1, MPI_INT, peer, 7, WORLD, &request), "r0 post");
  EXPECT(MPI_Cancel(&request), NOTHING);
  EXPECT(MPI_Wait(&request, MPI_STATUS_IGNORE), "r0 cancelled");

  MPI_Recv_init(in, 1, MPI_INT, MPI_ANY_SOURCE, 7, WORLD, &request);
  EXPECT(MPI_Start(&request), "r0 post");
  MPI_Cancel(&request);
  POLL_UNTIL(done, MPI_Test(&request, &done, MPI_STATUS_IGNORE), "r0 cancelled");
  meet();
  EXPECT(MPI_Start(&request), "r0 post");
  EXPECT(MPI_Send(out, 1, MPI_INT, peer, 7, WORLD), "send to=%d tag=7 bytes=4", peer);
  EXPECT(MPI_Wait(&request, MPI_STATUS_IGNORE), "r0 recv from=%d tag=7 bytes=4", peer);
  MPI_Request_free(&request);

  // Too late: the peer's synchronous send has been matched.
  EXPECT(MPI_Irecv(in, 1, MPI_INT, peer, 8, WORLD, &request), "r0 post");
  EXPECT(MPI_Ssend(out, 1, MPI_INT, peer, 8, WORLD), "send to=%d tag=8 bytes=4", peer);
  meet();
  MPI_Cancel(&request);
  EXPECT(MPI_Wait(&request, &status), "r0 recv from=%d tag=8 bytes=4", peer);
  MPI_Test_cancelled(&status, &done);
  REQUIRE(!done);
}

// MPI need not write the whole status of a send or a collective, so an earlier "cancelled" may linger there.
static void statusUsedAgainAfterCancelling(MPI_Status* statuses) {
  MPI_Request r[3];
  for (int i = 0; i < 3; i++) EXPECT(MPI_Irecv(in[i], 1, MPI_INT, peer, 13, WORLD, &r[i]), "r%d post", i);
  for (int i = 0; i < 3; i++) MPI_Cancel(&r[i]);
  EXPECT(MPI_Waitall(3, r, statuses), "r0 cancelled; r1 cancelled; r2 cancelled");
  meet();
  EXPECT(MPI_Isend(out, 1, MPI_INT, peer, 13, WORLD, &r[0]), "r0 send to=%d tag=13 bytes=4", peer);
  EXPECT(MPI_Ibarrier(WORLD, &r[1]), "r1 begin");
  EXPECT(MPI_Irecv(in, 1, MPI_INT, peer, 13, WORLD, &r[2]), "r2 post");
  EXPECT(MPI_Waitall(3, r, statuses), "r0 sent; r1 barrier; r2 recv from=%d tag=13 bytes=4", peer);
}

static void sendFreedWhileActive(void) {
  MPI_Request request;
  EXPECT(MPI_Issend(out, 1, MPI_INT, peer, 9, WORLD, &request), "r0 send to=%d tag=9 bytes=4", peer);
  EXPECT(MPI_Request_free(&request), "r0 sent");
  MPI_Send_init(out, 2, MPI_INT, peer, 9, WORLD, &request);
  EXPECT(MPI_Start(&request), "r0 send to=%d tag=9 bytes=8", peer);
  EXPECT(MPI_Request_free(&request), "r0 sent");
  for (int n = 1; n <= 2; n++) {
    EXPECT(MPI_Recv(in, 2, MPI_INT, peer, 9, WORLD, MPI_STATUS_IGNORE), "recv from=%d tag=9 bytes=%d", peer,
           4 * n);
  }
}

// The program may use the data as soon as it has seen the status, so the message arrives there, once.
static void statusBeforeWait(void) {
  MPI_Request request;
  int done;
  EXPECT(MPI_Irecv(in, 9, MPI_INT, MPI_ANY_SOURCE, 10, WORLD, &request), "r0 post");
  MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
  meet();
  EXPECT(MPI_Send(out, 2, MPI_INT, peer, 10, WORLD), "send to=%d tag=10 bytes=8", peer);
  POLL_UNTIL(done, MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE),
             "r0 recv from=%d tag=10 bytes=8", peer);
  EXPECT(MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE), NOTHING);
  EXPECT(MPI_Wait(&request, MPI_STATUS_IGNORE), NOTHING);
}

static void nobody(void) {
  MPI_Request r[4];
  MPI_Message message;
  EXPECT(MPI_Send(out, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD), NOTHING);
  EXPECT(MPI_Recv(in, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE), NOTHING);
  EXPECT(MPI_Isend(out, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &r[0]), NOTHING);
  EXPECT(MPI_Irecv(in, 1, MPI_INT, MPI_PROC_NULL, MPI_ANY_TAG, WORLD, &r[1]), NOTHING);
  MPI_Send_init(out, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &r[2]);
  MPI_Recv_init(in, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &r[3]);
  EXPECT(MPI_Startall(2, &r[2]), NOTHING);
  EXPECT(MPI_Waitall(4, r, MPI_STATUSES_IGNORE), NOTHING);
  MPI_Request_free(&r[2]);
  MPI_Request_free(&r[3]);
  EXPECT(MPI_Probe(MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE), NOTHING);
  EXPECT(MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, MPI_STATUS_IGNORE), NOTHING);
  EXPECT(MPI_Mrecv(in, 1, MPI_INT, &message, MPI_STATUS_IGNORE), NOTHING);
  EXPECT(MPI_Sendrecv(out, 1, MPI_INT, rank == 0 ? 1 : MPI_PROC_NULL, 11, in, 1, MPI_INT,
                      rank == 0 ? MPI_PROC_NULL : 0, 11, WORLD, MPI_STATUS_IGNORE),
         rank == 0 ? "send to=1 tag=11 bytes=4" : "recv from=0 tag=11 bytes=4");
}

// Sends that end at once, and requests to nobody, may all get the same handle.
static void sharedHandles(void) {
  MPI_Request r[4];
  EXPECT(MPI_Isend(out, 1, MPI_INT, MPI_PROC_NULL, 12, WORLD, &r[0]), NOTHING);
  EXPECT(MPI_Isend(out, 1, MPI_INT, peer, 12, WORLD, &r[1]), "r0 send to=%d tag=12 bytes=4", peer);
  EXPECT(MPI_Irecv(in, 1, MPI_INT, MPI_PROC_NULL, 12, WORLD, &r[2]), NOTHING);
  EXPECT(MPI_Isend(out, 2, MPI_INT, peer, 12, WORLD, &r[3]), "r1 send to=%d tag=12 bytes=8", peer);
  for (int n = 1; n <= 2; n++) {
    EXPECT(MPI_Recv(in, 2, MPI_INT, peer, 12, WORLD, MPI_STATUS_IGNORE), "recv from=%d tag=12 bytes=%d", peer,
           4 * n);
  }
  EXPECT(MPI_Wait(&r[0], MPI_STATUS_IGNORE), NOTHING);
  EXPECT(MPI_Wait(&r[1], MPI_STATUS_IGNORE), "r0 sent");
  EXPECT(MPI_Wait(&r[2], MPI_STATUS_IGNORE), NOTHING);
  EXPECT(MPI_Wait(&r[3], MPI_STATUS_IGNORE), "r1 sent");
}

static int describeNothing(void* state, MPI_Status* status) {
  MPI_Status_set_cancelled(status, 0);
  return MPI_Status_set_elements(status, MPI_BYTE, 77);
}
static int freeNothing(void* state) { return MPI_SUCCESS; }
static int cancelNothing(void* state, int complete) { return MPI_SUCCESS; }

// Its handle may be one that a message's request had a moment ago.
static void generalised(void) {
  MPI_Request request;
  EXPECT(MPI_Grequest_start(describeNothing, freeNothing, cancelNothing, NULL, &request), NOTHING);
  EXPECT(MPI_Grequest_complete(request), NOTHING);
  EXPECT(MPI_Wait(&request, MPI_STATUS_IGNORE), NOTHING);
}

int main(int argc, char** argv) {
  static char buffered[4096];
  MPI_Init(&argc, &argv);
  beginExpecting(WORLD, 2);
  peer = 1 - rank;
  MPI_Buffer_attach(buffered, sizeof buffered);
  persistent();
  persistentOutlivesItsArguments();
  partitioned();
  matchedProbes();
  cancel();
  statusUsedAgainAfterCancelling((MPI_Status[3]){0});
  statusUsedAgainAfterCancelling(MPI_STATUSES_IGNORE);
  sendFreedWhileActive();
  statusBeforeWait();
  nobody();
  sharedHandles();
  generalised();
  return MPI_Finalize();
}
