// Turns one thread's events into records. Each method reserves room, fills it, and moves the cursor;
// publish() makes all before the cursor part of the journal. Only a full block leaves this file.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>

#include "journal/format/format.h"
#include "journal/format/varint.h"

namespace mpitap::journal {

// A Fold in the open block, updated where it lies.
struct [[gnu::packed, gnu::may_alias]] OpenFold {
  std::uint32_t calls;
  std::uint32_t inMpi;
  std::uint32_t span;
  std::uint8_t counters;

  void addCounters(std::span<const std::int64_t> before, std::span<const std::int64_t> after);
};

class BlockSource {
 public:
  // Seals the open block, and opens one with room().
  virtual BlockHeader& nextBlock(Ticks time, OperationId nextOperation, std::uint16_t openCalls) = 0;
  // With the header.
  virtual std::size_t room() const { return kBlockSize; }

 protected:
  ~BlockSource() = default;
};

class EventWriter {
 public:
  // What the owner does around a change of block, which seals every OpenFold and may write to disk.
  // It calls nextBlock() or useSlack().
  using BlockFull = std::function<void()>;

  EventWriter(BlockSource& blocks, std::uint32_t thread, BlockFull blockFull = {});
  // Its first block has the time and the first id of that one.
  EventWriter(BlockSource& blocks, const BlockHeader& first);

  void nextBlock();
  // Lets a full block take the rest of a short call. Returns false if it cannot.
  bool useSlack();
  // Leaves out the ids of operations before this one.
  void skipTo(OperationId id);

  // Goes on in another source's blocks, as if no call were open. The open block stays open.
  void divertTo(BlockSource& blocks);
  // Goes on where `before` stood, which is a copy from before that. Returns the id that it had reached.
  OperationId returnTo(const EventWriter& before);

  // Makes the open block count as full after about this many bytes.
  void limitBlockTo(std::uint64_t bytes) {
    if (bytes < static_cast<std::uint64_t>(limit_ - records_)) limit_ = records_ + bytes;
  }

  void publish() { publishUpTo(cursor_); }
  std::size_t bytesInBlock() const { return static_cast<std::size_t>(cursor_ - records_); }
  unsigned openCalls() const { return openCalls_; }
  Ticks time() const { return time_; }
  OperationId nextOperation() const { return nextOperation_; }

  [[gnu::always_inline]] void enter(SiteId site, Ticks time) {
    std::uint8_t* out = reserve();
    const Ticks gap = advanceTo(time);
    ++openCalls_;
    if (site < tag::kShortSites) [[likely]] {
      *out++ = static_cast<std::uint8_t>(tag::kShortEnter + site);
    } else {
      *out = tag::kEnter;
      out = putVarint(out + 1, site);
    }
    cursor_ = putSmallVarint(out, gap);
  }

  [[gnu::always_inline]] void leave(Ticks time) {
    std::uint8_t* out = reserve();
    const Ticks duration = advanceTo(time);
    --openCalls_;
    if (duration < tag::kShortTimes) [[likely]] {
      *out++ = static_cast<std::uint8_t>(tag::kShortLeave + duration);
    } else {
      *out = tag::kLeave;
      out = putVarint(out + 1, duration);
    }
    cursor_ = out;
  }

  [[gnu::always_inline]] OperationId send(Envelope envelope, std::uint64_t bytes, Mode mode, bool request) {
    std::uint8_t* const start = reserve();
    Changes changes{start + 1, static_cast<unsigned>(tag::kSend | (request ? tag::kRequest : 0))};
    changes.put(tag::kCommunicator, last_.send.channel, channelOf(envelope, mode));
    changes.put(tag::kPeer, last_.send.peer, static_cast<std::uint32_t>(envelope.peer));
    changes.put(tag::kTag, last_.send.tag, static_cast<std::uint32_t>(envelope.tag));
    changes.put(tag::kBytes, last_.sentBytes, bytes);
    *start = static_cast<std::uint8_t>(changes.tag);
    cursor_ = changes.out;
    return nextOperation_++;
  }

  [[gnu::always_inline]] OperationId post(Envelope envelope, Mode mode, bool request) {
    std::uint8_t* const start = reserve();
    Changes changes{start + 1, static_cast<unsigned>(tag::kPost | (request ? tag::kRequest : 0))};
    changes.put(tag::kCommunicator, last_.post.channel, channelOf(envelope, mode));
    changes.put(tag::kPeer, last_.post.peer, zigzag(envelope.peer));
    changes.put(tag::kTag, last_.post.tag, zigzag(envelope.tag));
    *start = static_cast<std::uint8_t>(changes.tag);
    cursor_ = changes.out;
    return nextOperation_++;
  }

  [[gnu::always_inline]] void receivedAsPosted(OperationId id, std::uint64_t bytes) {
    const std::uint64_t back = distanceBack(id);
    if (back >= tag::kShortReceives) return write(Received{id, kAsPosted, kAsPosted, bytes});
    std::uint8_t* out = reserve();
    if (bytes == last_.receivedBytes) {
      *out++ = static_cast<std::uint8_t>(tag::kShortReceived + back);
    } else {
      last_.receivedBytes = bytes;
      *out = static_cast<std::uint8_t>(tag::kShortResized + back);
      out = putVarint(out + 1, bytes);
    }
    cursor_ = out;
  }

  [[gnu::always_inline]] void completed(OperationId id) {
    const std::uint64_t back = distanceBack(id);
    if (back >= tag::kShortCompletions) return write(Finished{id, Outcome::Completed, 0});
    std::uint8_t* const out = reserve();
    *out = static_cast<std::uint8_t>(tag::kShortCompleted + back);
    cursor_ = out + 1;
  }

  // Like the other operations, it ignores the event's id and returns the right one.
  [[gnu::always_inline]] OperationId write(const Collective& event) {
    std::uint8_t* const out = reserve();
    const LastCollective next{collectiveHead(event), event.communicator, event.root,
                              event.block,           event.sent,         event.received};
    if (next == last_.collective) {
      *out = tag::kSameCollective;
      cursor_ = out + 1;
    } else {
      last_.collective = next;
      putLastCollective();
    }
    return nextOperation_++;
  }

  // Shows what the open call waits for, without moving the cursor: the next publish() takes it back,
  // and must come before the next record. `idOf` may give kNoOperation.
  template <class Requests>
  [[gnu::always_inline]] void publishAwaited(const Requests& requests, auto idOf) {
    std::uint8_t* out = reserve();
    if (requests.size() <= kMaxAwaited) {
      for (const auto& request : requests) {
        const OperationId id = idOf(request);
        if (id == kNoOperation) continue;
        *out = tag::kAwaited;
        out = putOperation(out + 1, id);
      }
    }
    publishUpTo(out);
  }
  static constexpr OperationId kNoOperation = ~OperationId{0};

  // Ends the open call as one unsuccessful poll. The result is valid until the block changes.
  OpenFold* fold(std::uint32_t duration, std::size_t counters);
  void counters(std::span<const std::int64_t> values);
  OperationId write(const RmaOperation& event);
  OperationId write(const FileAccess& event);
  void write(const Probe& event);
  void write(const Received& event);
  void write(const Finished& event);
  void write(const PeerCounts& event);
  void write(const Created& event);
  void write(const WindowSync& event);
  void write(const PhaseMark& event);
  void write(const RecordingState& event);
  void write(const Skipped& event);
  void write(const Unended& event);
  void write(const LateObject& event);
  // Leaves room in the block for the record that it numbers.
  void write(const Sequence& event);

 private:
  static constexpr int kOperatorShift = 16;

  struct LastEnvelope {
    std::uint64_t channel, peer, tag;
  };
  struct LastCollective {
    std::uint32_t head;  // with the operator above it, so that one comparison serves both
    ObjectId communicator;
    std::int32_t root;
    std::uint64_t block, sent, received;
    bool operator==(const LastCollective&) const = default;
  };
  // What a record may leave out because the block has said it before.
  struct Last {
    LastEnvelope send, post;
    std::uint64_t sentBytes, receivedBytes;
    LastCollective collective;
    std::uint32_t reduction;
    std::array<std::int64_t, kMaxCounters> counters;
  };
  struct Changes {
    std::uint8_t* out;
    unsigned tag;
    [[gnu::always_inline]] void put(unsigned bit, std::uint64_t& last, std::uint64_t value) {
      if (value == last) return;
      last = value;
      tag |= bit;
      out = putVarint(out, value);
    }
  };

  static std::uint64_t channelOf(Envelope envelope, Mode mode) {
    return std::uint64_t{envelope.communicator} << tag::kModeBits | static_cast<unsigned>(mode);
  }
  static std::uint32_t collectiveHead(const Collective& event) {
    return static_cast<unsigned>(event.reduction) << kOperatorShift | static_cast<unsigned>(event.kind) << 2 |
           (event.inPlace ? 2U : 0U) | (event.request ? 1U : 0U);
  }

  [[gnu::always_inline]] std::uint8_t* reserve() {
    if (cursor_ > limit_) [[unlikely]]
      onBlockFull();
    return cursor_;
  }
  void publishUpTo(const std::uint8_t* end) {
    auto& header = *(reinterpret_cast<BlockHeader*>(records_) - 1);
    std::atomic_ref(header.size).store(static_cast<std::uint32_t>(end - records_), std::memory_order_release);
    std::atomic_signal_fence(std::memory_order_seq_cst);  // later records stay later
  }
  // A thread that moves to another core may read a slightly earlier time.
  Ticks advanceTo(Ticks time) {
    if (time < time_) [[unlikely]]
      return 0;
    return time - std::exchange(time_, time);
  }
  // Huge for another thread's operation.
  std::uint64_t distanceBack(OperationId id) const { return nextOperation_ - 1 - id; }
  std::uint8_t* putOperation(std::uint8_t* out, OperationId id) const {
    if ((id ^ nextOperation_) >> kSerialBits == 0) [[likely]]
      return putSmallVarint(out, distanceBack(id) * 2);
    return putVarint(putVarint(out, 1), id);
  }
  void put(std::uint8_t recordTag, auto... fields);
  void putSized(tag::Rare kind, auto... fields);
  void putLastCollective();
  [[gnu::cold]] void onBlockFull();

  std::uint8_t* cursor_ = nullptr;
  std::uint8_t* limit_ = nullptr;  // any record fits at or before it
  std::uint8_t* records_ = nullptr;
  Ticks time_ = 0;
  OperationId nextOperation_;
  unsigned openCalls_ = 0;
  Last last_{};
  BlockSource* blocks_;
  BlockFull blockFull_;
};

}  // namespace mpitap::journal
