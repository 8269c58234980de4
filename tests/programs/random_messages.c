// A random but valid exchange of messages, made from the seed in its first argument.
// With a second argument, each rank also pauses and resumes recording at random.
//
// All ranks draw the same plan for each round. Each message carries its serial number, and each rank writes
// to serials.RANK a line for each send, in order, and a line for each call that completed receives.
#include "expect.h"

enum { kRounds = 24, kMost = 40, kTags = 3, kInts = 4, kComms = 3, kRanks = 3 };

typedef struct {
  int serial, comm, from, to, tag;  // from and to are ranks of the world
  int anySource, anyTag;            // of the receive that is posted for it
} Message;

typedef struct {
  MPI_Comm handle;
  int rankOf[kRanks];  // each world rank's rank in its own group
  int side[kRanks];
  int inter;
} Communicator;

static Communicator comms[kComms];
static Message plan[kMost];
static int planned;
static FILE* serials;
static unsigned short together[3], alone[3];  // what all ranks draw alike, and what this one draws

static MPI_Request requests[2 * kMost];
static int buffers[2 * kMost][kInts];
static int receiving[2 * kMost];
static int started;

static int below(int limit, unsigned short* state) { return (int)(erand48(state) * limit); }

static int pauses;

static void perhapsPause(void) {
  if (pauses && below(12, alone) == 0) MPI_Pcontrol(below(3, alone) > 0);
}

static void shuffle(int* order, int count, unsigned short* state) {
  for (int i = 0; i < count; i++) {
    const int other = below(i + 1, state);
    order[i] = order[other];
    order[other] = i;
  }
}

// A copy of the world in another order, two parts of it, or an intercommunicator between those parts.
static void remake(Communicator* c) {
  int order[kRanks] = {0}, members[2] = {0}, leader[2];
  const int kind = below(3, together);
  shuffle(order, kRanks, together);
  for (int i = 0; i < kRanks; i++) {
    const int side = c->side[order[i]] = kind != 0 && i == 0;
    if (members[side] == 0) leader[side] = order[i];
    c->rankOf[order[i]] = members[side]++;
  }
  if (c->handle != MPI_COMM_NULL) MPI_Comm_free(&c->handle);
  MPI_Comm_split(WORLD, c->side[rank], c->rankOf[rank], &c->handle);
  c->inter = kind == 2;
  if (!c->inter) return;
  MPI_Comm part = c->handle;
  MPI_Intercomm_create(part, 0, WORLD, leader[!c->side[rank]], kTags, &c->handle);
  MPI_Comm_free(&part);
}

// Wildcards must leave every receive a message, whatever the order of arrival. Three ways ensure that:
enum { kInSendingOrder, kSourcesOfOneTag, kNarrowestFirst };

static void drawPlan(int way, int round) {
  const int wildTag = below(kTags, together);
  planned = 1 + below(kMost, together);
  for (int i = 0; i < planned; i++) {
    Message* m = &plan[i];
    m->serial = round * kMost + i;
    m->comm = below(kComms, together);
    m->tag = below(kTags, together);
    m->from = below(kRanks, together);
    const Communicator* c = &comms[m->comm];
    do m->to = below(kRanks, together);
    while ((c->side[m->from] != c->side[m->to]) != c->inter);
    const int width = below(3, together);
    m->anyTag = way != kSourcesOfOneTag && width > 0;
    m->anySource = way == kSourcesOfOneTag ? m->tag == wildTag : way == kNarrowestFirst && width == 2;
  }
}

static void send(const Message* m) {
  const Communicator* c = &comms[m->comm];
  int* data = buffers[started];
  receiving[started] = 0;
  MPI_Request* request = &requests[started++];
  data[0] = m->serial;
  perhapsPause();
  (below(2, alone) ? MPI_Isend : MPI_Issend)(data, 1 + m->serial % kInts, MPI_INT, c->rankOf[m->to], m->tag,
                                             c->handle, request);
  fprintf(serials, "sent %d\n", m->serial);
}

static void receive(const Message* m, int mayBlock) {
  MPI_Comm comm = comms[m->comm].handle;
  const int source = m->anySource ? MPI_ANY_SOURCE : comms[m->comm].rankOf[m->from];
  const int tag = m->anyTag ? MPI_ANY_TAG : m->tag;
  const int how = mayBlock ? below(5, alone) : 4;
  int* data = buffers[started];
  MPI_Message probed;
  perhapsPause();
  if (how == 0) {
    MPI_Recv(data, kInts, MPI_INT, source, tag, comm, MPI_STATUS_IGNORE);
    fprintf(serials, "received %d\n", data[0]);
    return;
  }
  receiving[started] = 1;
  MPI_Request* request = &requests[started++];
  if (how == 1) {
    MPI_Mprobe(source, tag, comm, &probed, MPI_STATUS_IGNORE);
    MPI_Imrecv(data, kInts, MPI_INT, &probed, request);
  } else if (below(3, alone) == 0) {
    MPI_Recv_init(data, kInts, MPI_INT, source, tag, comm, request);
    MPI_Start(request);
  } else {
    MPI_Irecv(data, kInts, MPI_INT, source, tag, comm, request);
  }
}

// Sends and receives interleave. A receive may block only when all of this rank's sends are under way.
static void startAll(int way) {
  int order[kMost] = {0}, next = 0;
  shuffle(order, planned, alone);
  started = 0;
  for (int width = 0; width < 3; width++) {
    for (int i = 0; i < planned; i++) {
      const Message* m = &plan[way == kInSendingOrder ? i : order[i]];
      if (m->to != rank || width != (way == kNarrowestFirst ? m->anyTag + m->anySource : 0)) continue;
      for (const int until = next + below(planned, alone); next < until && next < planned; next++) {
        if (plan[next].from == rank) send(&plan[next]);
      }
      receive(m, next == planned);
    }
  }
  for (; next < planned; next++) {
    if (plan[next].from == rank) send(&plan[next]);
  }
}

// Completes some of `count` requests by a random call, and returns how many, with their indices in `which`.
static int completeSome(MPI_Request* r, int count, int* which) {
  static MPI_Status kept[2 * kMost];
  const int ignored = below(2, alone);
  MPI_Status* status = ignored ? MPI_STATUS_IGNORE : kept;
  MPI_Status* statuses = ignored ? MPI_STATUSES_IGNORE : kept;
  int done = 1;
  perhapsPause();
  for (int i = 0; i < count; i++) which[i] = i;
  switch (below(8, alone)) {
    case 0: MPI_Wait(r, status); return 1;
    case 1: MPI_Waitany(count, r, which, status); return 1;
    case 2: MPI_Waitsome(count, r, &done, which, statuses); return done;
    case 3: MPI_Waitall(count, r, statuses); return count;
    case 4: MPI_Test(r, &done, status); return done;
    case 5: MPI_Testany(count, r, which, &done, status); return done;
    case 6: MPI_Testsome(count, r, &done, which, statuses); return done;
    default: MPI_Testall(count, r, &done, statuses); return done ? count : 0;
  }
}

static void completeAll(void) {
  int open[2 * kMost] = {0}, which[2 * kMost];
  MPI_Request copies[2 * kMost];
  shuffle(open, started, alone);
  for (int left = started; left > 0;) {
    const int count = 1 + below(left < 5 ? left : 5, alone);
    for (int i = 0; i < count; i++) copies[i] = requests[open[i]];
    const int completed = completeSome(copies, count, which);
    int arrivals = 0, kept = 0;
    for (int i = 0; i < completed; i++) {
      const int slot = open[which[i]];
      if (receiving[slot]) fprintf(serials, "%s %d", arrivals++ ? "" : "received", buffers[slot][0]);
      if (copies[which[i]] != MPI_REQUEST_NULL) MPI_Request_free(&copies[which[i]]);
      open[which[i]] = -1;
    }
    if (arrivals) fputc('\n', serials);
    for (int i = 0; i < left; i++) {
      if (open[i] >= 0) open[kept++] = open[i];
    }
    left = kept;
  }
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  REQUIRE(size == kRanks);
  serials = createForRank("serials");
  together[1] = alone[1] = atoi(argv[1]);
  alone[2] = 1 + rank;
  pauses = argc > 2;
  for (int i = 0; i < kComms; i++) {
    comms[i].handle = MPI_COMM_NULL;
    remake(&comms[i]);
  }
  for (int round = 0; round < kRounds; round++) {
    const int way = below(3, together);
    if (below(4, together) == 0) remake(&comms[below(kComms, together)]);
    drawPlan(way, round);
    startAll(way);
    completeAll();
    MPI_Barrier(WORLD);  // or a wildcard could take a message of the next round
  }
  return MPI_Finalize();
}
