// Pauses recording around messages, requests and communicators, on two ranks. Each message's size is its
// number, so that a wrong match shows. A message with an unrecorded end is left out of the trace.
#include "expect.h"

static char out[64];
static char in[4][64];

static void send(int number, int tag) { MPI_Send(out, number, MPI_CHAR, 1, tag, WORLD); }  // @paused-send

static void receive(int source, int tag) {
  MPI_Recv(in[3], 64, MPI_CHAR, source, tag, WORLD, MPI_STATUS_IGNORE);
}

static void recordedMessage(int number, int tag) {
  if (rank == 0) {
    EXPECT(MPI_Send(out, number, MPI_CHAR, 1, tag, WORLD), "send to=1 tag=%d bytes=%d", tag, number);
  } else {
    EXPECT(MPI_Recv(in[3], 64, MPI_CHAR, 0, tag, WORLD, MPI_STATUS_IGNORE), "recv from=0 tag=%d bytes=%d",
           tag, number);
  }
}

static void bothPause(void) {
  recordedMessage(1, 0);
  EXPECT(MPI_Pcontrol(0), NOTHING);
  MPI_Pcontrol(0);  // pauses do not nest
  rank == 0 ? send(2, 0) : receive(0, 0);
  MPI_Barrier(WORLD);  // @paused-barrier
  EXPECT(MPI_Pcontrol(1), NOTHING);
  recordedMessage(3, 0);
  EXPECT(MPI_Barrier(WORLD), "barrier");
}

static void onePauses(int which, int number) {
  if (rank == which) MPI_Pcontrol(0);
  rank == 0 ? send(number, 0) : receive(MPI_ANY_SOURCE, MPI_ANY_TAG);
  MPI_Allreduce(MPI_IN_PLACE, in, 1, MPI_INT, MPI_SUM, WORLD);
  if (rank == which) MPI_Pcontrol(1);
  recordedMessage(number + 1, 0);
  EXPECT(MPI_Barrier(WORLD), "barrier");
}

static void requestEndsInThePause(void) {
  MPI_Request request;
  if (rank == 0) EXPECT(MPI_Issend(out, 8, MPI_CHAR, 1, 0, WORLD, &request), "r0 send to=1 tag=0 bytes=8");
  if (rank == 1) EXPECT(MPI_Irecv(in, 64, MPI_CHAR, MPI_ANY_SOURCE, 0, WORLD, &request), "r0 post");
  MPI_Pcontrol(0);
  EXPECT(MPI_Wait(&request, MPI_STATUS_IGNORE), rank == 0 ? "r0 sent" : "r0 recv from=0 tag=0 bytes=8");
  MPI_Pcontrol(1);
}

// The wildcard was posted first, so it takes message 9, though it completes last.
static void wildcardBeginsInThePause(void) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Pcontrol(0);
  if (rank == 1) MPI_Irecv(in, 64, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
  MPI_Pcontrol(1);
  if (rank == 0) send(9, 0);
  recordedMessage(10, 0);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

// The recorded wildcard was posted first, so it takes message 11, though the paused receive ends first.
static void wildcardSpansThePause(void) {
  MPI_Request request;
  if (rank == 0) {
    recordedMessage(11, 0);
    send(12, 0);
  } else {
    EXPECT(MPI_Irecv(in, 64, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request), "r0 post");
    MPI_Pcontrol(0);
    receive(0, 0);
    MPI_Pcontrol(1);
    EXPECT(MPI_Wait(&request, MPI_STATUS_IGNORE), "r0 recv from=0 tag=0 bytes=11");
  }
  recordedMessage(13, 0);
}

static void madeInThePause(void) {
  MPI_Comm comm;
  MPI_Request request;
  MPI_Pcontrol(0);
  MPI_Comm_split(WORLD, 0, -rank, &comm);
  MPI_Comm_set_name(comm, "unseen");
  if (rank == 0) MPI_Send_init(out, 14, MPI_CHAR, 0, 0, comm, &request);
  if (rank == 1) MPI_Recv_init(in, 64, MPI_CHAR, 1, 0, comm, &request);
  MPI_Start(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Pcontrol(1);
  EXPECT(MPI_Start(&request), rank == 0 ? "r0 send to=0 tag=0 bytes=14 on unseen[1,0]" : "r0 post");
  EXPECT(MPI_Wait(&request, MPI_STATUS_IGNORE),
         rank == 0 ? "r0 sent" : "r0 recv from=1 tag=0 bytes=14 on unseen[1,0]");
  MPI_Request_free(&request);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  beginExpecting(WORLD, 2);
  bothPause();
  onePauses(0, 4);
  onePauses(1, 6);
  requestEndsInThePause();
  wildcardBeginsInThePause();
  wildcardSpansThePause();
  madeInThePause();
  MPI_Pcontrol(2);  // the standard's "flush", which neither pauses nor resumes
  recordedMessage(15, 0);
  MPI_Pcontrol(0);
  return MPI_Finalize();
}
