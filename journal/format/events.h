// What a thread's journal says, as values. format.h says how they become bytes.
// Ids of sites, objects, groups and phases are the process's own; definitions.h gives their meaning.
#pragma once

#include <cstdint>
#include <variant>

namespace mpitap::journal {

using Ticks = std::uint64_t;  // of the host's clock; Anchor definitions give the rate
using SiteId = std::uint32_t;
using ObjectId = std::uint32_t;  // communicators, windows and files share one series, from 1

// Every Send, Post, Collective, RmaOperation and FileAccess takes its thread's next serial number.
using OperationId = std::uint64_t;
constexpr int kSerialBits = 44;
constexpr OperationId firstOperationOf(std::uint32_t thread) { return OperationId{thread} << kSerialBits; }
constexpr std::uint32_t threadOf(OperationId id) { return static_cast<std::uint32_t>(id >> kSerialBits); }

// Ranks and tags that MPI spells differently in each implementation.
constexpr std::int32_t kAny = -1;       // MPI_ANY_SOURCE, MPI_ANY_TAG, or all targets of a window
constexpr std::int32_t kNobody = -2;    // MPI_PROC_NULL, or the root of a collective that has none
constexpr std::int32_t kThisRoot = -3;  // MPI_ROOT
constexpr std::int32_t kAsPosted = -4;  // a received source or tag that was no wildcard

enum class Mode : std::uint8_t { Standard, Synchronous, Buffered, Ready, Partitioned };

struct Envelope {
  ObjectId communicator = 0;
  std::int32_t peer = 0;  // a rank in the communicator, or in its remote group
  std::int32_t tag = 0;
  bool operator==(const Envelope&) const = default;
};

struct Enter {
  Ticks time;
  SiteId site;
};

// Ends the innermost open call, and with it each blocking operation that has no ending of its own.
struct Leave {
  Ticks time;
};

// Ends the open call in place of a Leave: it stands for `calls` unsuccessful polls from its site.
// Folds that follow each other belong to one loop and overlap in time.
struct Fold {
  std::uint32_t calls;
  std::uint32_t inMpi;  // ticks inside the polls, sampled
  std::uint32_t span;   // ticks from the Enter to the last poll
};

// Published before MPI is called. MPI_PROC_NULL makes no record.
struct Send {
  OperationId id;
  Envelope envelope;
  std::uint64_t bytes;
  Mode mode;
  bool request;  // ends in a later Finished, not with this call
};

// A receive takes its place in the matching order. A successful matched probe is a Post too.
struct Post {
  OperationId id;
  Envelope envelope;
  Mode mode;  // Standard or Partitioned
  bool request;
  bool unrecorded;  // until version 2, in place of an Unended
};

// A blocking probe begins to wait.
struct Probe {
  Envelope envelope;
};

struct Received {
  OperationId id;
  std::int32_t source;  // or kAsPosted
  std::int32_t tag;     // or kAsPosted
  std::uint64_t bytes;
};

enum class Outcome : std::uint8_t {
  Completed,
  Cancelled,
  Freed,   // the program gave up the request; the operation itself goes on unseen
  Failed,  // MPI returned an error: the operation did not happen
};

// Stands for the open call's WindowSync, which has no id, in the Finished that says that MPI refused it.
constexpr OperationId kSynchronisation = ~OperationId{0} - 1;

struct Finished {
  OperationId id;
  Outcome outcome;
  std::uint64_t bytes;  // moved by a FileAccess; otherwise 0
};

// A request that the open call waits for. Only a journal that ends inside the call has these,
// and a wait on more than kMaxAwaited requests has none.
struct Awaited {
  OperationId id;
};

// clang-format off
enum class CollectiveKind : std::uint8_t {
  Barrier, Bcast, Gather, Gatherv, Scatter, Scatterv, Allgather, Allgatherv, Alltoall, Alltoallv, Alltoallw,
  Allreduce, Reduce, ReduceScatter, ReduceScatterBlock, Scan, Exscan,
  NeighborAllgather, NeighborAllgatherv, NeighborAlltoall, NeighborAlltoallv, NeighborAlltoallw,
  CreateCommunicator,  // on the parent; a constructor that is not collective over a parent has only Created
  FreeCommunicator,
};
// clang-format on

constexpr bool reduces(CollectiveKind kind) {
  return kind >= CollectiveKind::Allreduce && kind <= CollectiveKind::Exscan;
}

// clang-format off
enum class Operator : std::uint8_t {
  Unknown,  // the collective has none, or the journal does not say
  User, Sum, Prod, Max, Min, Land, Band, Lor, Bor, Lxor, Bxor, Maxloc, Minloc,
};
// clang-format on

// `sent` is what this rank's send buffer gives, and `received` what its receive buffer takes.
// A block that MPI_IN_PLACE leaves where it is counts as neither.
struct Collective {
  OperationId id;
  ObjectId communicator;
  std::int32_t root;    // a rank, kNobody or kThisRoot
  std::uint64_t block;  // bytes of one rank's part; with a count for each peer, this rank's own part
  std::uint64_t sent;
  std::uint64_t received;
  CollectiveKind kind;
  bool request;
  bool inPlace;
  Operator reduction = Operator::Unknown;
};

// Follows a Collective that has a count for each peer, where this rank passed such counts: each of
// `peers` peers from `first` on gets or gives `bytes`. Zeros are left out. In a neighbourhood
// collective, peers are positions in the Topology's lists.
struct PeerCounts {
  bool sending;
  std::uint32_t first;
  std::uint32_t peers;
  std::uint64_t bytes;
};

// The open call made a communicator, window or file.
struct Created {
  ObjectId object;
};

enum class RmaKind : std::uint8_t { Put, Get, Accumulate, GetAccumulate, FetchAndOp, CompareAndSwap };

// One-sided. Without a request, it completes in the WindowSync that ends its epoch or flushes it.
struct RmaOperation {
  OperationId id;
  ObjectId window;
  std::int32_t target;
  std::uint64_t sent;
  std::uint64_t received;
  RmaKind kind;
  bool request;
};

// clang-format off
enum class SyncKind : std::uint8_t {
  Fence, Post, Start, Complete, Wait, LockShared, LockExclusive, Unlock, Flush, FlushLocal, Sync, Free,
};
// clang-format on

// Published before MPI is called, but for a successful MPI_Win_test, which is a Wait.
struct WindowSync {
  ObjectId window;
  std::int32_t target;  // of a lock, unlock or flush; kAny for all
  std::uint32_t group;  // of Post, Start, Complete and Wait; otherwise 0
  SyncKind kind;
};

enum class AccessKind : std::uint8_t { Read, Write, Seek, Sync, Configure, Close };
constexpr std::int64_t kUnknownOffset = -1;  // the shared file pointer, which others move too

// A Read or Write always ends in a Finished with the bytes moved. The other kinds end with their call.
struct FileAccess {
  OperationId id;
  ObjectId file;
  std::int64_t offset;  // in bytes from the file's start
  std::uint64_t bytes;  // asked for
  AccessKind kind;
  bool collective;
  bool request;  // non-blocking or split
};

// Phases nest; an end closes the innermost one.
struct PhaseMark {
  Ticks time;
  std::uint32_t phase;  // 0 ends
};

enum class Recording : std::uint8_t {
  On,
  Paused,
  Full,     // nothing tells the order of later operations
  Dropped,  // a digest stands for the calls, as for those of a pause
};

// From here on the thread's calls are recorded, or only counted in its totals. While they are
// counted, MPI_Finalize, MPI_Abort, MPI_Pcontrol and calls that end a recorded request still appear.
// One that repeats the state only tells the time of the records after it, which other threads' depend on.
struct RecordingState {
  Ticks time;
  Recording recording;
};

//   kind                  envelope                          count
//   of messages           communicator, peer, tag           messages. With the tag kAny, all that had no room
//   Collectives           communicator, window or file      collectives
//   Series                the same, 0, a Sequence's series  the next ordinal
//   Epochs                window, group, SyncKind           calls
//   Lock                  window, target                    the latest SyncKind
enum class SkippedKind : std::uint8_t {
  Sends,  // a stuck job's report passes these over, since the LiveState of version 2 has them too
  Receives,
  Collectives,
  PartitionedSends,  // only version 1 has these two
  PartitionedReceives,
  DroppedSends,
  DroppedReceives,
  NumberedSends,  // from here on, only a stuck job's report needs them
  NumberedReceives,
  Series,
  Epochs,
  Lock,
};

// Operations of calls that were only counted. Messages and collectives take their places in the order here.
struct Skipped {
  Envelope envelope;
  std::uint64_t count;
  SkippedKind kind;
};

// Numbers the next record, which has no part in the order of the others and is in no Skipped. The recorder
// counts through pauses, so the operations that belong together have the same numbers in all their ranks.
//
//   next record                          series, from 1                        ordinal, from 0
//   Collective of a persistent request   its _init among the communicator's    the start of the request
//   Send, Post of a partitioned request  its _init among the envelope's        the start of the request
//   WindowSync, a Fence or Free          0                                     among the window's
//   FileAccess, collective               0                                     among the file's
struct Sequence {
  std::uint32_t series;
  std::uint64_t ordinal;
};

// An operation of a counted call that was still open when its digest was written. A Skipped has counted it,
// unless it is a receive: that takes its place in the order here. Its ending may come outside all calls.
struct Unended {
  enum Kind : std::uint8_t { Send, Receive, Probe, Collective, WindowSync };

  OperationId id;     // or kSynchronisation, if it has none
  Envelope envelope;  // the peer is also a root or a target
  // A send's bytes, or a synchronisation's group. Of a collective that is numbered, its ordinal; of another,
  // how many of those that have been counted came after it.
  std::uint64_t number;
  std::uint32_t series;
  std::uint8_t detail;  // a Mode, CollectiveKind or SyncKind
  Kind kind;
  bool request;
  bool numbered;  // it had a Sequence
};

// Stands for the definition of a communicator, window or file that was made when no more were written.
struct LateObject {
  ObjectId id;
  std::uint64_t identity;
  ObjectId communicator;  // of a window or file; otherwise 0
  std::uint32_t group;    // of a communicator
  std::uint32_t remoteGroup;
};

// The operations before this one were only counted.
struct NextOperation {
  OperationId id;
};

// A later mpitap wrote it.
struct UnknownRecord {};

using Event =
    std::variant<Enter, Leave, Fold, Send, Post, Probe, Received, Finished, Awaited, Collective, PeerCounts,
                 Created, RmaOperation, WindowSync, FileAccess, PhaseMark, RecordingState, Skipped, Sequence,
                 Unended, LateObject, NextOperation, UnknownRecord>;

enum class Unrecorded : std::uint32_t {
  Excluded,
  Paused,
  Full,    // past --max-size. In version 1, also after a failure
  Failed,  // the journal could no longer be written
  Early,   // before MPI started, and more than are kept in memory
};
constexpr std::size_t kUnrecordedReasons = static_cast<std::size_t>(Unrecorded::Early) + 1;

// Calls that were counted and not recorded. Stored as it is laid out here.
struct Total {
  SiteId site;
  Unrecorded reason;
  std::uint64_t calls;
  Ticks time;
  std::uint64_t bytes;  // sent, put or written, plus received, got or read
};

}  // namespace mpitap::journal
