// One-sided transfers in every kind of epoch and window, on two ranks.
#include "expect.h"

static int exposed[64];
static int out[8];
static int in[8];
static int peer;

static void betweenFences(MPI_Win w) {
  EXPECT(MPI_Win_fence(0, w), "fence");
  EXPECT(MPI_Put(out, 2, MPI_INT, peer, 0, 2, MPI_INT, w), "r0 put target=%d bytes=8", peer);
  EXPECT(MPI_Get(in, 3, MPI_INT, peer, 8, 3, MPI_INT, w), "r1 get target=%d bytes=12", peer);
  EXPECT(MPI_Accumulate(out, 4, MPI_INT, peer, 16, 4, MPI_INT, MPI_SUM, w),
         "r2 accumulate target=%d sent=16 received=0", peer);
  EXPECT(MPI_Put(out, 2, MPI_INT, MPI_PROC_NULL, 0, 2, MPI_INT, w), NOTHING);
  EXPECT(MPI_Win_fence(MPI_MODE_NOSUCCEED, w), "r0 done; r1 done; r2 done; fence");
}

static void withinGroups(MPI_Win w) {
  MPI_Group world, other;
  int done;
  MPI_Comm_group(WORLD, &world);
  MPI_Group_incl(world, 1, &peer, &other);
  for (int polling = 0; polling < 2; polling++) {
    EXPECT(MPI_Win_post(other, 0, w), "sync with [%d]", peer);
    EXPECT(MPI_Win_start(other, 0, w), "sync with [%d]", peer);
    EXPECT(MPI_Put(out, 1, MPI_INT, peer, 0, 1, MPI_INT, w), "r0 put target=%d bytes=4", peer);
    EXPECT(MPI_Win_complete(w), "r0 done; sync with [%d]", peer);
    if (polling) POLL_UNTIL(done, MPI_Win_test(w, &done), "sync with [%d]", peer);
    if (!polling) EXPECT(MPI_Win_wait(w), "sync with [%d]", peer);
  }
  meet();
}

static void atomicsUnderALock(MPI_Win w) {
  EXPECT(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, peer, 0, w), "lock exclusive target=%d", peer);
  EXPECT(MPI_Get_accumulate(out, 2, MPI_INT, in, 2, MPI_INT, peer, 0, 2, MPI_INT, MPI_SUM, w),
         "r0 fetch_and_accumulate target=%d sent=8 received=8", peer);
  EXPECT(MPI_Win_flush(peer, w), "r0 done; sync target=%d", peer);
  // With MPI_NO_OP, the arguments of the origin are ignored.
  EXPECT(MPI_Get_accumulate(NULL, 0, MPI_DATATYPE_NULL, in, 2, MPI_INT, peer, 0, 2, MPI_INT, MPI_NO_OP, w),
         "r0 fetch_and_accumulate target=%d sent=0 received=8", peer);
  EXPECT(MPI_Fetch_and_op(out, &in[2], MPI_INT, peer, 4, MPI_SUM, w),
         "r1 fetch_and_accumulate target=%d sent=4 received=4", peer);
  EXPECT(MPI_Fetch_and_op(NULL, &in[3], MPI_INT, peer, 5, MPI_NO_OP, w),
         "r2 fetch_and_accumulate target=%d sent=0 received=4", peer);
  EXPECT(MPI_Compare_and_swap(&out[0], &out[1], &in[4], MPI_INT, peer, 6, w),
         "r3 compare_and_swap target=%d sent=8 received=4", peer);
  EXPECT(MPI_Win_unlock(peer, w), "r0 done; r1 done; r2 done; r3 done; unlock target=%d", peer);
  meet();
}

static void requestsAndFlushes(MPI_Win w) {
  MPI_Request r[4];
  EXPECT(MPI_Win_lock_all(0, w), "lock shared target=all");
  EXPECT(MPI_Rput(out, 1, MPI_INT, peer, 0, 1, MPI_INT, w, &r[0]), "r0 put target=%d bytes=4", peer);
  EXPECT(MPI_Rget(in, 2, MPI_INT, peer, 8, 2, MPI_INT, w, &r[1]), "r1 get target=%d bytes=8", peer);
  EXPECT(MPI_Raccumulate(out, 3, MPI_INT, peer, 16, 3, MPI_INT, MPI_SUM, w, &r[2]),
         "r2 accumulate target=%d sent=12 received=0", peer);
  EXPECT(MPI_Rget_accumulate(out, 4, MPI_INT, in + 4, 4, MPI_INT, peer, 24, 4, MPI_INT, MPI_SUM, w, &r[3]),
         "r3 fetch_and_accumulate target=%d sent=16 received=16", peer);
  EXPECT(MPI_Waitall(4, r, MPI_STATUSES_IGNORE), "r0 done; r1 done; r2 done; r3 done");

  // A flush ends the transfers to its own target only.
  EXPECT(MPI_Get(in, 1, MPI_INT, rank, 40, 1, MPI_INT, w), "r0 get target=%d bytes=4", rank);
  EXPECT(MPI_Get(in + 1, 1, MPI_INT, peer, 40, 1, MPI_INT, w), "r1 get target=%d bytes=4", peer);
  EXPECT(MPI_Win_flush_local(peer, w), "r1 done");
  EXPECT(MPI_Win_flush_all(w), "r0 done; sync target=all");
  EXPECT(MPI_Win_sync(w), "sync target=all");
  EXPECT(MPI_Win_unlock_all(w), "unlock target=all");
}

static void otherWindows(void) {
  MPI_Comm reversed;
  MPI_Win w;
  int* base;
  EXPECT(MPI_Comm_split(WORLD, 0, -rank, &reversed), "create reversed[1,0]");
  MPI_Comm_set_name(reversed, "reversed");
  EXPECT(MPI_Win_allocate(64, 4, MPI_INFO_NULL, reversed, &base, &w), "create window allocated[1,0]");
  MPI_Win_set_name(w, "allocated");
  EXPECT(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, w), "lock shared target=0 on allocated[1,0]");
  EXPECT(MPI_Get(in, 1, MPI_INT, 0, 0, 1, MPI_INT, w), "r0 get target=0 bytes=4 on allocated[1,0]");
  EXPECT(MPI_Win_unlock(0, w), "r0 done; unlock target=0 on allocated[1,0]");
  EXPECT(MPI_Win_free(&w), "free window allocated[1,0]");

  EXPECT(MPI_Win_allocate_shared(64, 4, MPI_INFO_NULL, WORLD, &base, &w), "create window shared[0,1]");
  MPI_Win_set_name(w, "shared");
  EXPECT(MPI_Win_free(&w), "free window shared[0,1]");

  EXPECT(MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &w), "create window dynamic[0,1]");
  MPI_Win_set_name(w, "dynamic");
  EXPECT(MPI_Win_attach(w, exposed, sizeof exposed), NOTHING);
  EXPECT(MPI_Win_detach(w, exposed), NOTHING);
  EXPECT(MPI_Win_free(&w), "free window dynamic[0,1]");
}

int main(int argc, char** argv) {
  MPI_Win w;
  MPI_Init(&argc, &argv);
  beginExpecting(WORLD, 2);
  peer = 1 - rank;
  EXPECT(MPI_Win_create(exposed, sizeof exposed, 4, MPI_INFO_NULL, WORLD, &w), "create window main[0,1]");
  MPI_Win_set_name(w, "main");
  betweenFences(w);
  withinGroups(w);
  atomicsUnderALock(w);
  requestsAndFlushes(w);
  EXPECT(MPI_Win_free(&w), "free window main[0,1]");
  otherWindows();
  return MPI_Finalize();
}
