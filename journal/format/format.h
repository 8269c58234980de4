// The journal's files and bytes. Fixed-width numbers are little-endian.
//
//   DIR/journal/job              the key of the job that owns the folder
//   DIR/journal/RANK.defs        FileHeader, then frames: FrameHeader and one definition
//   DIR/journal/RANK.samples     the same, with the records of samples.h
//   DIR/journal/RANK.index       made afterwards; see time_index.h
//   DIR/journal/RANK.N.events    thread N's sealed blocks
//   DIR/journal/RANK.N.newest0   and newest1: segments, which take its later blocks in turn near --max-size
//   DIR/journal/RANK.N.tail      while the thread lives: TailHeader, its newest blocks, LiveState, its totals
//   DIR/journal/RANK.N.copy      in its place, if the tail lies elsewhere; see tail_copy.h
//   SPOOL/NAME.unsent            the end of the file NAME, until it is there too; see spooled_file.h
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "journal/format/events.h"

namespace mpitap::journal {

static_assert(std::endian::native == std::endian::little);

constexpr std::uint32_t kFormatVersion = 3;

constexpr const char* kJobKeyName = "job";

std::string journalFolder(const std::string& traceFolder);
std::string jobKeyPath(const std::string& folder);
std::string finishedPath(const std::string& folder);
std::string definitionsPath(const std::string& folder, int rank);
std::string indexPath(const std::string& folder, int rank);
std::string samplesPath(const std::string& folder, int rank);
std::string eventsPath(const std::string& folder, int rank, std::uint32_t thread);
std::string segmentPath(const std::string& folder, int rank, std::uint32_t thread, std::uint64_t generation);
std::string tailPath(const std::string& folder, int rank, std::uint32_t thread);
std::string tailCopyPath(const std::string& folder, int rank, std::uint32_t thread);
std::string unsentPath(const std::string& path);

std::uint64_t hashBytes(std::span<const std::byte> bytes, std::uint64_t seed = 0);

// What a thread's files carry, to tell them from those of any other thread, rank or job. `token` is that of
// the rank's Token. Without one, as in version 1, both are 0.
std::uint64_t ownerMark(std::uint64_t token, std::uint32_t thread);

struct FileHeader {
  std::array<char, 8> magic{'M', 'P', 'I', 'T', 'A', 'P', '\r', '\n'};
  std::uint32_t version = kFormatVersion;
  std::uint32_t inverted = ~kFormatVersion;  // tells a newer version from a damaged one
};

constexpr std::uint32_t kFrameMagic = 0x66ee70d4;

// Followed by the definition's index in journal::Definition, then its fields() in order: a number as a
// varint (zigzag if signed), a string or vector as its length and its elements. A reader passes over an
// index that it does not know, and over bytes after the last field that it knows.
struct FrameHeader {
  std::uint32_t magic;
  std::uint32_t size;      // of what follows
  std::uint32_t checksum;  // the low half of its hashBytes
};

constexpr std::uint32_t kBlockMagic = 0xb10c70d4;
constexpr std::size_t kBlockSize = 16 << 10;  // at most, header included
constexpr std::size_t kBlockAlignment = 8;

// A reader passes over other kinds.
enum class BlockKind : std::uint8_t {
  Events,
  Totals,  // an array of Total, after the last Events block
  End,     // empty: the file is whole
  Owner,   // the ownerMark; first in the events file, and outside the sequence
  Digest,  // as Events; only after a SegmentHeader
};

// A block decodes without those before it, so damage costs only the blocks that it touches.
struct BlockHeader {
  std::uint32_t checksum;  // 0 while the block is open
  std::uint32_t magic;
  std::uint64_t sequence;  // from 0, through the events file and on into the tail
  Ticks time;              // what the first time in the block is relative to
  OperationId nextOperation;
  std::uint32_t size;  // bytes of whole records after the header; raised to publish more
  std::uint16_t openCalls;
  BlockKind kind;
  std::uint8_t packed;  // 1: those bytes are a zstd frame of the records
};

// Covers the header after `checksum`, and the `size` bytes that follow it. Never 0.
std::uint32_t blockChecksum(const BlockHeader& block);

constexpr std::size_t paddedBlockSize(std::size_t payload) {
  return (sizeof(BlockHeader) + payload + kBlockAlignment - 1) / kBlockAlignment * kBlockAlignment;
}

constexpr std::uint32_t kSegmentMagic = 0x5e6370d4;
constexpr std::uint64_t kSegments = 2;

// Followed by the digest of all blocks between the events file and the segment: its blocks, and its totals.
// The segment's own blocks come after that.
struct SegmentHeader {
  std::uint32_t checksum;  // of the rest of the header, and the digest
  std::uint32_t magic;
  std::uint64_t mark;          // the ownerMark
  std::uint64_t generation;    // from 0, whose digest is empty
  std::uint64_t first;         // the sequence of its first block
  std::uint64_t previousSize;  // of the generation before, once that is whole
  std::uint32_t digestBytes;   // of the blocks
  std::uint32_t totals;
  std::uint32_t overflows;    // what the digest cannot tell of a stuck job, as in a LiveState
  std::uint16_t hasUnlisted;  // 1: it lacks requests that are still open
  std::uint16_t orderLost;    // 1: it lacks counts, so nothing after it can be matched
};

std::uint32_t segmentChecksum(std::span<const std::byte> headerAndDigest);

constexpr std::uint32_t kTailMagic = 0x7a1170d4;

// The tail's blocks lie one after another, and the last is open. When they fill the tail they are
// appended to the events file, and the tail starts again from its front. So a kill can leave blocks in
// both files, or half of one in the events file, and what follows the newest block is stale.
struct TailHeader {
  std::uint32_t magic;
  std::uint32_t totals;  // how many Total follow the blocks, at kTotalsOffset
  std::uint32_t cutOff;  // 1: writing failed after the last block, and the thread went on unrecorded
  std::uint32_t owner;   // the low half of the ownerMark
};

constexpr std::size_t kLiveStateOffset = 96 << 10;  // version 1 has blocks there too
constexpr std::size_t kTotalsOffset = 128 << 10;
constexpr std::size_t kMaxTotals = 1 << 16;
constexpr std::size_t kMaxCounters = 16;
constexpr std::size_t kMaxAwaited = 32;
constexpr std::size_t kTailSize = kTotalsOffset + kMaxTotals * sizeof(Total);

constexpr std::uint32_t kTailCopyMagic = 0xc0b170d4;

// How near a copy is to what its thread did last.
enum class CopyState : std::uint32_t {
  StoodStill,  // the tail had been so for a second; also every copy from before this field
  Moving,      // the thread may have gone on since
  Last,        // it was made as the process ended
};

// Followed by that many bytes from the start of the tail, of its live state and of its totals.
struct TailCopyHeader {
  std::uint32_t checksum;  // of all that follows it
  std::uint32_t magic;
  std::uint64_t serial;
  std::uint32_t blocks;
  std::uint32_t live;
  std::uint32_t totals;
  CopyState state;
};

// Two small slots come first, so that the file is short unless the thread has very many totals.
constexpr std::size_t kSmallCopySlot = kTotalsOffset + (8 << 10);
constexpr std::array<std::size_t, 4> kCopySlots{0, kSmallCopySlot, 2 * kSmallCopySlot,
                                                2 * kSmallCopySlot + sizeof(TailCopyHeader) + kTailSize};

// A record is a tag byte and varints. "time" is the distance from the block's previous time; "s" marks
// zigzag; "operation" is twice the distance back from the thread's newest operation, or, for another
// thread's, 1 and the whole id.
namespace tag {
enum : std::uint8_t {
  kEnter = 1,       // site, time
  kLeave,           // time
  kFold,            // fixed width: a Fold, a byte N, and N 64-bit sums of the counters inside the polls
  kCounters,        // N, N x s(change since the block's previous values); belongs to the next Enter or Leave
  kProbe,           // communicator, s(peer), s(tag)
  kReceived,        // operation, s(source), s(tag), bytes
  kFinished,        // operation, outcome, bytes
  kAwaited,         // operation
  kCollective,      // kind << 2 | inPlace << 1 | request, communicator, s(root), block, sent, received
  kSameCollective,  // as the block's previous one
  kPeerCounts,      // first << 1 | sending, peers, bytes
  kRmaOperation,    // kind << 1 | request, window, target, sent, received
  kWindowSync,      // kind, window, s(target), group
  kFileAccess,      // kind << 2 | collective << 1 | request, file, s(offset), bytes
  kRare,            // a Rare, and its fields

  // The low bits are kRequest and the fields that follow. The others are as in the block's previous Post
  // or Send, and 0 in its first.
  kPost = 0x10,  // communicator << 3 | mode, s(peer), s(tag)
  kSend = 0x20,  // communicator << 3 | mode, peer, tag, bytes

  kShortEnter = 0x40,      // + site; time
  kShortCompleted = 0x70,  // + distance back
  kShortReceived = 0x78,   // + distance back, as posted, with the bytes of the block's previous receive
  kShortResized = 0x7c,    // + distance back, as posted; bytes
  kShortLeave = 0x80,      // + time
};
enum : std::uint8_t { kRequest = 1, kCommunicator = 2, kPeer = 4, kTag = 8, kBytes = 16 };
enum Rare : std::uint8_t {
  kCreated,         // object
  kPhaseMark,       // time, phase
  kRecordingState,  // time, recording
  kSkipped,         // kind, communicator, s(peer), s(tag), count
  kUnrecordedPost,  // communicator, s(peer), s(tag), mode

  // From here on, the size of the fields comes before them, so that a reader can pass over a record or a
  // last field that it does not know. Only a new version may add one that advances the time or the ids.
  kSequence,       // series, ordinal
  kOperator,       // operator; of the block's reductions from here on
  kUnended,        // id, object, s(peer), s(tag), number, series, detail, kind << 2 | request << 1 | numbered
  kLateObject,     // id, identity, communicator, group, remoteGroup
  kNextOperation,  // how many ids are left out
};
constexpr unsigned kFirstSized = kSequence;
constexpr unsigned kShortSites = kShortCompleted - kShortEnter;
constexpr unsigned kShortCompletions = kShortReceived - kShortCompleted;
constexpr unsigned kShortReceives = kShortResized - kShortReceived;
constexpr unsigned kShortTimes = 0x100 - kShortLeave;
constexpr int kModeBits = 3;
}  // namespace tag

}  // namespace mpitap::journal
