// Calls that MPI refuses, on two ranks. Each rank writes what it saw to errors.RANK: the tracer must not
// change a code, nor raise an error of its own by asking MPI about a bad argument.
#include "expect.h"

// The call fails, and the trace holds it with these records.
#define FAILS(call, ...) (logError(call, __LINE__), note(__LINE__, #call, __VA_ARGS__))

static FILE* seen;
static int checks;
static int raised;
static int out[8];
static int in[8];
static int peer;

static void countError(MPI_Comm* comm, int* code, ...) { raised++; }

static void logError(int code, int line) {
  int class;
  MPI_Error_class(code, &class);
  require(code != MPI_SUCCESS || !checks, "the call fails", line);
  fprintf(seen, "line %d: class %d, %d raised so far\n", line, class, raised);
}

// Errors on any other communicator are still fatal.
static void onOneCommunicator(MPI_Comm comm) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Comm child;
  FAILS(MPI_Send(out, 1, MPI_INT, 99, 0, comm), NOTHING);
  FAILS(MPI_Send(out, 1, MPI_INT, -77, 0, comm), NOTHING);
  FAILS(MPI_Send(out, 1, MPI_INT, peer, -77, comm), NOTHING);
  FAILS(MPI_Send(out, -1, MPI_INT, peer, 0, comm), NOTHING);
  FAILS(MPI_Send(out, 1, MPI_DATATYPE_NULL, peer, 0, comm), NOTHING);
  FAILS(MPI_Isend(out, 1, MPI_DATATYPE_NULL, peer, 0, comm, &request), NOTHING);
  FAILS(MPI_Isend(out, 1, MPI_INT, 99, 0, comm, &request), NOTHING);
  FAILS(MPI_Send_init(out, 1, MPI_DATATYPE_NULL, peer, 0, comm, &request), NOTHING);
  FAILS(MPI_Recv(in, 1, MPI_DATATYPE_NULL, peer, 0, comm, MPI_STATUS_IGNORE), NOTHING);
  FAILS(MPI_Irecv(in, 1, MPI_INT, 99, 0, comm, &request), NOTHING);
  FAILS(MPI_Irecv(in, -1, MPI_INT, peer, 0, comm, &request), NOTHING);
  FAILS(MPI_Sendrecv(out, 1, MPI_INT, peer, 0, in, 1, MPI_INT, 99, 0, comm, MPI_STATUS_IGNORE), NOTHING);
  FAILS(MPI_Probe(99, 0, comm, MPI_STATUS_IGNORE), NOTHING);
  FAILS(MPI_Bcast(out, 1, MPI_INT, 99, comm), NOTHING);
  FAILS(MPI_Bcast(out, 1, MPI_DATATYPE_NULL, 0, comm), NOTHING);
  FAILS(MPI_Ibcast(out, 1, MPI_INT, 99, comm, &request), NOTHING);
  FAILS(MPI_Allreduce(out, in, 1, MPI_INT, MPI_OP_NULL, comm), NOTHING);
  if (rank == 0) FAILS(MPI_Cart_sub(comm, out, &child), NOTHING);
  if (rank == 0) FAILS(MPI_Reduce(out, in, 1, MPI_INT, MPI_SUM, 99, comm), NOTHING);
}

// No refused call took a place in the order of messages, collectives or communicators.
static void afterwards(MPI_Comm comm) {
  MPI_Comm child;
  EXPECT(MPI_Sendrecv(out, 2, MPI_INT, peer, 0, in, 8, MPI_INT, peer, 0, comm, MPI_STATUS_IGNORE),
         "send to=%d tag=0 bytes=8 on lenient[0,1]; recv from=%d tag=0 bytes=8 on lenient[0,1]", peer, peer);
  EXPECT(MPI_Comm_dup(comm, &child), "create child[0,1]");
  MPI_Comm_set_name(child, "child");
  EXPECT(MPI_Barrier(child), "barrier on child[0,1]");
}

// The message is consumed, so both its ends belong in the trace. The bytes in its status differ by MPI.
static void truncation(MPI_Comm comm) {
  if (rank == 0) {
    for (int n = 2; n <= 6; n++) {
      EXPECT(MPI_Send(out, n, MPI_INT, 1, 1, comm), "send to=1 tag=1 bytes=%d on lenient[0,1]", 4 * n);
    }
    return;
  }
  MPI_Request r[2];
  FAILS(MPI_Recv(in, 1, MPI_INT, 0, 1, comm, MPI_STATUS_IGNORE), "recv from=0 tag=1 bytes=* on lenient[0,1]");
  EXPECT(MPI_Irecv(in, 1, MPI_INT, MPI_ANY_SOURCE, 1, comm, &r[0]), "r0 post");
  FAILS(MPI_Wait(&r[0], MPI_STATUS_IGNORE), "r0 recv from=0 tag=1 bytes=* on lenient[0,1]");
  EXPECT(MPI_Irecv(in, 4, MPI_INT, 0, 1, comm, &r[0]), "r0 post");
  EXPECT(MPI_Irecv(in + 4, 1, MPI_INT, 0, 1, comm, &r[1]), "r1 post");
  EXPECT(MPI_Recv(out, 8, MPI_INT, 0, 1, comm, MPI_STATUS_IGNORE),
         "recv from=0 tag=1 bytes=24 on lenient[0,1]");
  FAILS(MPI_Waitall(2, r, (MPI_Status[2]){0}),
        "r0 recv from=0 tag=1 bytes=16 on lenient[0,1]; r1 recv from=0 tag=1 bytes=* on lenient[0,1]");
}

static void nullArguments(void) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Win window = MPI_WIN_NULL;
  MPI_File file;
  FAILS(MPI_Send(out, 1, MPI_INT, peer, 0, MPI_COMM_NULL), NOTHING);
  FAILS(MPI_Irecv(in, 1, MPI_INT, peer, 0, MPI_COMM_NULL, &request), NOTHING);
  FAILS(MPI_Isend(out, 1, MPI_INT, peer, 0, WORLD, NULL), NOTHING);
  FAILS(MPI_Barrier(MPI_COMM_NULL), NOTHING);
  FAILS(MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, MPI_COMM_NULL), NOTHING);
  FAILS(MPI_Comm_dup(MPI_COMM_NULL, &comm), NOTHING);
  FAILS(MPI_Comm_free(&comm), NOTHING);
  FAILS(MPI_Comm_set_name(MPI_COMM_NULL, "none"), NOTHING);
  FAILS(MPI_Wait(NULL, MPI_STATUS_IGNORE), NOTHING);
  FAILS(MPI_Test(&request, NULL, MPI_STATUS_IGNORE), NOTHING);
  FAILS(MPI_Waitall(-1, &request, MPI_STATUSES_IGNORE), NOTHING);
  FAILS(MPI_Waitall(2, NULL, MPI_STATUSES_IGNORE), NOTHING);
  FAILS(MPI_Request_free(&request), NOTHING);
  FAILS(MPI_Put(out, 1, MPI_INT, peer, 0, 1, MPI_INT, window), NOTHING);
  FAILS(MPI_Win_fence(0, window), NOTHING);
  FAILS(MPI_File_open(WORLD, "no/such/file", MPI_MODE_RDONLY, MPI_INFO_NULL, &file), NOTHING);
  FAILS(MPI_File_write(MPI_FILE_NULL, out, 1, MPI_INT, MPI_STATUS_IGNORE), NOTHING);
  comm = WORLD;
  FAILS(MPI_Comm_free(&comm), NOTHING);
  EXPECT(MPI_Barrier(WORLD), "barrier");
}

int main(int argc, char** argv) {
  MPI_Comm lenient;
  MPI_Errhandler counter;
  MPI_Init(&argc, &argv);
  beginExpecting(WORLD, 2);
  peer = 1 - rank;
  seen = createForRank("errors");
  MPI_Comm_create_errhandler(countError, &counter);
  EXPECT(MPI_Comm_dup(WORLD, &lenient), "create lenient[0,1]");
  MPI_Comm_set_name(lenient, "lenient");
  MPI_Comm_set_errhandler(lenient, counter);
  // An MPI can be built not to check arguments. It then refuses nothing, and may crash instead.
  checks = MPI_Send(out, 1, MPI_INT, MPI_PROC_NULL, -77, lenient) != MPI_SUCCESS;
  fprintf(seen, "checks arguments: %d\n", checks);
  if (checks) onOneCommunicator(lenient);
  afterwards(lenient);

  MPI_Comm_set_errhandler(WORLD, counter);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, counter);
  if (checks) nullArguments();
  if (argc > 1) truncation(lenient);
  return MPI_Finalize();
}
