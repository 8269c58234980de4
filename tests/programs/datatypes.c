// Bytes of derived, freed and very large datatypes, on two ranks.
#include "expect.h"

static double out[64];
static double in[64];

static MPI_Datatype doubles(int count) {
  MPI_Datatype type;
  MPI_Type_contiguous(count, MPI_DOUBLE, &type);
  MPI_Type_commit(&type);
  return type;
}

// Bytes are the type's size: its holes do not travel.
static void holes(void) {
  MPI_Datatype column, stretched;
  MPI_Type_vector(3, 1, 4, MPI_DOUBLE, &column);
  MPI_Type_create_resized(column, 0, 100 * sizeof(double), &stretched);
  MPI_Type_commit(&column);
  MPI_Type_commit(&stretched);
  if (rank == 0) {
    EXPECT(MPI_Send(out, 2, column, 1, 0, WORLD), "send to=1 tag=0 bytes=48");
    EXPECT(MPI_Send(out, 2, MPI_DOUBLE_INT, 1, 1, WORLD), "send to=1 tag=1 bytes=24");
    EXPECT(MPI_Send(out, 2, MPI_DOUBLE, 1, 2, WORLD), "send to=1 tag=2 bytes=16");
  } else {
    EXPECT(MPI_Recv(in, 6, MPI_DOUBLE, 0, 0, WORLD, MPI_STATUS_IGNORE), "recv from=0 tag=0 bytes=48");
    EXPECT(MPI_Recv(in, 9, MPI_DOUBLE_INT, 0, 1, WORLD, MPI_STATUS_IGNORE), "recv from=0 tag=1 bytes=24");
    // Two thirds of an element, for which MPI_Get_count has no answer.
    EXPECT(MPI_Recv(in, 1, stretched, 0, 2, WORLD, MPI_STATUS_IGNORE), "recv from=0 tag=2 bytes=16");
  }
  MPI_Type_free(&column);
  MPI_Type_free(&stretched);
}

// Each new type is likely to get the handle of the one before.
static void reusedHandles(void) {
  for (int n = 0; n < 4; n++) {
    MPI_Datatype type = doubles(n);
    if (rank == 0) EXPECT(MPI_Send(out, 2, type, 1, 3, WORLD), "send to=1 tag=3 bytes=%d", 16 * n);
    if (rank == 1) {
      EXPECT(MPI_Recv(in, 3, type, 0, 3, WORLD, MPI_STATUS_IGNORE), "recv from=0 tag=3 bytes=%d", 16 * n);
    }
    MPI_Type_free(&type);
  }
}

static void freedBeforeTheWait(void) {
  MPI_Request request;
  MPI_Datatype type = doubles(5);
  if (rank == 0) EXPECT(MPI_Issend(out, 2, type, 1, 4, WORLD, &request), "r0 send to=1 tag=4 bytes=80");
  if (rank == 1) EXPECT(MPI_Irecv(in, 3, type, 0, 4, WORLD, &request), "r0 post");
  MPI_Type_free(&type);
  type = doubles(7);
  EXPECT(MPI_Wait(&request, MPI_STATUS_IGNORE), rank == 0 ? "r0 sent" : "r0 recv from=0 tag=4 bytes=80");
  MPI_Type_free(&type);
}

// Just past 4 GiB, through one small block of memory at each end. A rank sends it to itself, since two
// ranks that take turns on a busy core would need a minute.
static void pastFourGibibytes(void) {
  enum { kBlock = 1 << 16, kBlocks = (1 << 16) + 1 };
  static char blocks[2][kBlock];
  MPI_Datatype huge;
  MPI_Type_create_hvector(kBlocks, kBlock, 0, MPI_BYTE, &huge);
  MPI_Type_commit(&huge);
  if (rank == 0) {
    EXPECT(MPI_Sendrecv(blocks[0], 1, huge, 0, 5, blocks[1], 1, huge, 0, 5, WORLD, MPI_STATUS_IGNORE),
           "send to=0 tag=5 bytes=4295032832; recv from=0 tag=5 bytes=4295032832");
  }
  MPI_Type_free(&huge);
}

static void largeCountFunctions(void) {
#if MPI_VERSION >= 4
  const MPI_Count huge = (MPI_Count)1 << 32;  // zero as an int
  const int peer = 1 - rank;
  MPI_Request r[2];
  EXPECT(MPI_Irecv_c(in, huge, MPI_DOUBLE, peer, 6, WORLD, &r[0]), "r0 post");
  EXPECT(MPI_Send_c(out, 2, MPI_DOUBLE, peer, 6, WORLD), "send to=%d tag=6 bytes=16", peer);
  EXPECT(MPI_Issend_c(out, 3, MPI_DOUBLE, peer, 7, WORLD, &r[1]), "r1 send to=%d tag=7 bytes=24", peer);
  EXPECT(MPI_Recv_c(in + 8, huge, MPI_DOUBLE, peer, 7, WORLD, MPI_STATUS_IGNORE),
         "recv from=%d tag=7 bytes=24", peer);
  EXPECT(MPI_Waitall(2, r, MPI_STATUSES_IGNORE), "r0 recv from=%d tag=6 bytes=16; r1 sent", peer);
  EXPECT(MPI_Sendrecv_c(out, 4, MPI_DOUBLE, peer, 8, in, huge, MPI_DOUBLE, peer, 8, WORLD, MPI_STATUS_IGNORE),
         "send to=%d tag=8 bytes=32; recv from=%d tag=8 bytes=32", peer, peer);
#endif
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  beginExpecting(WORLD, 2);
  holes();
  reusedHandles();
  freedBeforeTheWait();
  pastFourGibibytes();
  largeCountFunctions();
  return MPI_Finalize();
}
