// What happens in a rank, with the job's ids (see job.h) and on one clock. tables.h has it in rows, and
// rank_events.h as one event after another.
//
// A location's events come in order. Every Enter has its Leave, even in a job that died; calls nest only
// through callbacks. What a call starts follows its Enter and has the Enter's time; what it ends precedes
// its Leave and has the Leave's time. An operation that MPI refused does not appear.
#pragma once

#include <cstdint>
#include <span>
#include <variant>

#include "journal/format/events.h"

namespace mpitap::trace {

using journal::AccessKind;
using journal::CollectiveKind;
using journal::kAny;
using journal::kNobody;
using journal::kThisRoot;
using journal::kUnknownOffset;
using journal::Mode;
using journal::OperationId;  // unique within a rank, whichever thread ends the operation
using journal::Operator;
using journal::Outcome;
using journal::PeerCounts;
using journal::Recording;
using journal::RmaKind;
using journal::SyncKind;

using Time = std::int64_t;  // nanoseconds since Job::origin(), never negative
using Rank = std::int32_t;  // in MPI_COMM_WORLD, unless said otherwise
using LocationId = std::uint32_t;
using SiteId = std::uint32_t;
using CommunicatorId = std::uint32_t;

constexpr Rank kForeignRank = -5;  // a process of another job, as after MPI_Comm_spawn

struct Enter {
  SiteId site;
  std::uint32_t depth;  // 0, unless a callback made the call
};

// A fold is one Enter and Leave that last as long as its polls took together. The loop around them went on
// until `loopEnd`.
struct Leave {
  SiteId site;
  std::uint32_t depth;
  Time entered;
  Time loopEnd;
  std::uint64_t calls;  // more than 1 only in a fold
  bool fold;            // unsuccessful polls
  bool unfinished;      // the journal ends or is damaged inside this call; the time is made up
  bool cutShort;        // unfinished only in the journal, which is damaged or failed here: the rank went on
};

// One end of a message.
struct Message {
  OperationId operation;
  std::uint64_t bytes;
  CommunicatorId communicator;
  Rank peer;               // or kForeignRank, or kAny in a Post that is not resolved
  std::int32_t localPeer;  // in the communicator, or in its remote group
  std::int32_t tag;
  std::uint32_t series;  // of a partitioned message: from 1, by the order of the envelope's _init calls; or 0
  Mode mode;
  bool request;  // ends in a later call
};

// Without a request, it ends with its call. With one, in a Finished.
struct Send : Message {
  bool cancelled;  // known in advance where Lookahead is on
};

// With Lookahead on, peer, tag and bytes are those that the receive will get.
struct Post : Message {
  bool anySource;
  bool anyTag;
  bool arrives;  // with Lookahead on: a Received follows. If not, it is cancelled, freed or never completed
  bool cancelled;
  bool freed;
};

// A receive completes, blocking or not. Peer, tag and bytes are what arrived.
struct Received : Message {
  Time posted;
};

struct Probe {
  CommunicatorId communicator;
  Rank peer;  // or kAny
  std::int32_t tag;
};

// A request that an unfinished call waits for. With none, any open request of the rank may be meant.
struct Awaited {
  OperationId operation;
};

// See journal::Collective for the bytes. PeerCounts events follow it.
struct Collective {
  OperationId operation;
  std::uint64_t ordinal;  // in its series: the same in all members
  std::uint64_t block;
  std::uint64_t sent;
  std::uint64_t received;
  CommunicatorId communicator;
  Rank root;               // or kNobody, or kForeignRank
  std::int32_t localRoot;  // as passed to MPI: a rank in the communicator, kNobody or kThisRoot
  std::uint32_t series;  // of a persistent one: from 1, by the order of the communicator's _init calls; or 0
  CollectiveKind kind;
  bool request;
  bool inPlace;
  Operator reduction = Operator::Unknown;
};

enum class ObjectKind : std::uint8_t { Communicator, Window, File };

struct Created {
  ObjectKind kind;
  std::uint32_t id;
};

struct RmaOperation {
  OperationId operation;
  std::uint64_t sent;
  std::uint64_t received;
  std::uint32_t window;
  Rank target;
  std::int32_t localTarget;
  RmaKind kind;
  bool request;
};

struct WindowSync {
  std::uint32_t window;
  std::int32_t localTarget;  // or kAny
  std::uint32_t group;       // of Post, Start, Complete and Wait
  SyncKind kind;
};

struct FileAccess {
  OperationId operation;
  std::int64_t offset;  // or kUnknownOffset
  std::uint64_t bytes;
  std::uint32_t file;
  AccessKind kind;
  bool collective;
  bool request;
};

enum class OperationKind : std::uint8_t { Send, Receive, Collective, RmaOperation, FileAccess };

// Ends a request, other than by a Received; and every read or write of a file.
struct Finished {
  OperationId operation;
  std::uint64_t bytes;  // read or written
  OperationKind kind;
  Outcome outcome;  // never Failed
  // The operation, if it is of one of these kinds. They last as long as the event.
  const Collective* collective;
  const RmaOperation* rma;
  const FileAccess* access;
};

// Phases nest, and each that begins also ends.
struct PhaseMark {
  std::uint32_t phase;
  bool begins;
};

// Until the next RecordingState to On, the time between calls may hold calls that were only counted.
struct RecordingState {
  Recording recording;
};

using What =
    std::variant<Enter, Leave, Send, Post, Received, Probe, Finished, Awaited, Collective, PeerCounts,
                 Created, RmaOperation, WindowSync, FileAccess, PhaseMark, RecordingState>;

// Makes one visitor of several lambdas.
template <class... Cases>
struct Visitor : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Visitor(Cases...) -> Visitor<Cases...>;

}  // namespace mpitap::trace
