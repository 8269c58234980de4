// What a thread's tail says of the calls that are not recorded. It is overwritten in place, and read if the
// thread's journal was not closed.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

#include "journal/format/format.h"

namespace mpitap::journal {

// A communicator, told without its definition, which a journal past its limit lacks.
struct Members {
  std::uint64_t identity = 0;
  std::uint32_t group = 0;
  std::uint32_t remoteGroup = 0;  // 0 unless it is an intercommunicator

  std::uint32_t peers() const { return remoteGroup != 0 ? remoteGroup : group; }
};

struct LiveOperation {
  enum Kind : std::uint16_t { None, Send, Receive, Probe, Collective, WindowSync };

  Members on;
  std::uint64_t object = 0;  // the identity of a window or file; otherwise 0
  std::uint64_t number = 0;  // a send's bytes, a collective's ordinal, or a synchronisation's group
  std::int32_t peer = 0;     // or root, or target
  std::int32_t tag = 0;
  std::uint32_t series = 0;     // see Sequence
  std::uint32_t awaitedBy = 0;  // of a request: 1 + the thread that is waiting for it; or 0
  std::uint16_t detail = 0;     // a Mode, CollectiveKind or SyncKind
  Kind kind = None;
};

// An entry of a hash table.
//
//   kind            identity                       group            peer     tag        count
//   Sent, Received  the communicator's, or 0       of the peers     peer     tag, or 0  messages
//   Attended        a communicator's, window's                               series     the next ordinal
//                   or file's
//   Signalled       the window's                   the call's                SyncKind   calls
//   Locked          the window's                                    target              the latest SyncKind
//
// AttendedAtLeast is as Attended, where some calls may be missing.
struct LiveCount {
  enum Kind : std::uint32_t { None, Sent, Received, Attended, Signalled, Locked, AttendedAtLeast };
  struct Key {
    std::uint64_t identity = 0;
    std::uint32_t group = 0;
    std::int32_t peer = 0;
    std::int32_t tag = 0;
    Kind kind = None;
    bool operator==(const Key&) const = default;
  };

  Key key;
  std::uint64_t count;
};

struct LivePosition {
  enum State : std::uint32_t { AsRecorded, InCall, AfterCall };

  State state;
  SiteId site;
  Ticks since;                    // when the call or the polling began, or the last call ended
  Ticks latest;                   // enter or leave
  std::uint64_t polls;            // unsuccessful, since its last other call
  std::array<char, 48> function;  // in case the disk had no room for the site's definition
};

// The layout of version 2. The recorded and the counted messages together tell which are under way.
// `channels` counts them by communicator and tag. It may overflow, so `peers` counts them again without.
struct LiveState {
  static constexpr std::uint64_t kMagic = 0x11fe57a7e0d470d4;
  enum Overflow : std::uint32_t {
    kChannels = 1,
    kPeers = 2,
    kObjects = 4,
    kNumbered = 8,  // a digest of version 2 has counted nothing of windows, files and persistent collectives
    kHalfWritten = 16,    // a digest is being put in the journal, so any count may be missing
    kCountsLeftOut = 32,  // a digest had no room for some objects, so their sums are too low
    kCallsLost = 64,      // so even the counts that it has are too low
    kAnyCount = kPeers | kObjects | kCountsLeftOut | kCallsLost,
  };

  std::uint64_t magic;  // 0 until a call goes unrecorded
  LivePosition position;
  std::uint32_t overflows;
  std::uint32_t unlisted;  // open requests that found no room
  std::uint32_t blockingCount;
  std::uint32_t awaitedCount;
  std::array<LiveOperation, 2> blocking;         // begun by the open call, which cannot end before they do
  std::array<OperationId, kMaxAwaited> awaited;  // recorded requests that the open call waits for
  std::array<LiveOperation, 96> requests;
  std::array<LiveCount, 512> channels;
  std::array<LiveCount, 256> peers;
  std::array<LiveCount, 64> objects;  // new entries replace old ones
};

static_assert(sizeof(LiveState) <= kTotalsOffset - kLiveStateOffset);

// What a digest cannot tell.
struct DigestLacks {
  std::uint32_t overflows = 0;  // see LiveState
  bool requests = false;        // some that are still open
  bool order = false;           // counts, so nothing after it can be matched
};

// The layout since version 3. While its calls are only counted, a thread records them in `block`. When that
// is full, it is digested, and the digest so far replaces the older checkpoint.
struct CountingState {
  static constexpr std::uint64_t kMagic = 0xc0ae57a7e0d470d4;
  static constexpr std::size_t kBlockRoom = 10 << 10;
  static constexpr std::size_t kCheckpointRoom = (11 << 10) - 256;

  struct Checkpoint {
    LivePosition position;
    OperationId firstCounted;  // those from here to the block's first are in the journal, as Unended
    DigestLacks lacks;
    alignas(kBlockAlignment) std::array<std::uint8_t, kCheckpointRoom> block;
  };

  std::uint64_t magic;      // 0 until a call goes unrecorded
  LivePosition excluded;    // the call of --exclude that the thread is in, if any
  std::uint32_t overflows;  // of the digests that are in the journal
  // What follows counts only while the thread's open block has this sequence and size.
  std::uint32_t size;
  std::uint64_t sequence;
  Unrecorded reason;
  Recording recording;
  std::uint64_t generation;  // 0, or that of the newer checkpoint. `block` follows it if that is its sequence
  std::array<Checkpoint, 2> checkpoints;
  alignas(kBlockAlignment) std::array<std::uint8_t, kBlockRoom> block;
  // Before the block is put out of date, its calls are added to the tail's totals in the order of their
  // sites. So many sites have had their turn, and the last of those may be only half written there. Earlier
  // tails of version 3 have zeros here.
  std::uint64_t sitesAdded;
  std::array<Total, 2> sums;  // by that number in turn: what the last site's total is to be
};

static_assert(sizeof(CountingState) <= kTotalsOffset - kLiveStateOffset);

// Where a thread stands. The thread may have been changing any of it.
struct LiveSnapshot {
  bool used = false;
  LivePosition position{};
  std::uint32_t overflows = 0;
  bool hasUnlisted = false;
  std::vector<LiveOperation> blocking;
  std::vector<OperationId> awaited;
  std::vector<LiveOperation> requests;
  std::vector<LiveCount> counts;
  std::vector<Skipped> wholeCounts;  // those that hold in spite of kCountsLeftOut

  static auto fields(auto& s) {
    return std::tie(s.used, s.position, s.overflows, s.hasUnlisted, s.blocking, s.awaited, s.requests,
                    s.counts, s.wholeCounts);
  }
};

// `tail` is the first kTotalsOffset bytes of one of version 2.
LiveSnapshot readLiveState(std::span<const std::uint8_t> tail);

}  // namespace mpitap::journal
