// What must be kept of blocks that are to be dropped, so that those after them can still be read and matched:
// totals, how many operations each channel had, and the few calls whose operations reach across an edge.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>
#include <variant>
#include <vector>

#include "journal/read/record_decoder.h"
#include "journal/write/event_writer.h"

namespace mpitap::journal {

class Digest {
 public:
  // See SegmentHeader.
  struct Written {
    std::vector<std::byte> blocks;
    std::vector<Total> totals;
    std::uint32_t overflows = 0;
    bool hasUnlisted = false;
    bool orderLost = false;
  };

  // `first` is the first block that it will get, which begins outside all calls. What it keeps stays in
  // proportion to `room`, in bytes.
  Digest(const BlockHeader& first, Recording recording, std::uint64_t room);
  Digest(const Digest&) = delete;
  Digest& operator=(const Digest&) = delete;

  void add(const Block& block);
  // Of all blocks so far. The last must end outside all calls.
  Written write() const;

 private:
  // An outermost call, or a phase's mark.
  struct Occasion {
    std::uint64_t serial;
    Ticks enter;
    Ticks leave;
    SiteId site;
  };
  struct OpenCall {
    Occasion occasion;
    OperationId firstOperation;
  };

  struct Channel {
    SkippedKind kind;  // Sends, Receives or Collectives
    Envelope envelope;
    bool operator==(const Channel&) const = default;
  };
  struct ChannelHash {
    std::size_t operator()(const Channel& channel) const noexcept;
  };
  struct Count {
    std::uint64_t dropped;
    std::uint64_t paused;
    OperationId after;  // the operations before this one cannot take their places behind the counted ones
  };
  struct Counts {
    std::unordered_map<Channel, Count, ChannelHash> byChannel;
    std::size_t most;
    std::uint32_t overflows = 0;
    bool orderLost = false;
    // Points into `byChannel`, and spares most operations its search. A copy must empty it.
    std::array<std::pair<Channel, Count*>, 128> lately{};

    Count* of(const Channel& channel);
    Count* findOrAdd(Channel channel);
  };

  // An operation takes its place in the counts when it ends.
  struct Operation {
    OperationId id = EventWriter::kNoOperation;
    std::variant<Send, Post, Collective> start;
    Channel channel;  // as it was begun
    Occasion occasion;
    bool request;
    bool wasPaused;  // it was posted while its thread did not record
    bool numbered;   // it has a Sequence, and needs no count
    bool keepable;   // its call and its one record say all of it
  };

  using KeptRecord = std::variant<Send, Post, Collective, Received, Finished, PhaseMark>;
  struct Kept {
    Occasion occasion;
    KeptRecord record;
  };

  struct Reader;
  class Writer;

  static Channel channelOf(const Send& send) { return {SkippedKind::Sends, send.envelope}; }
  static Channel channelOf(const Post& post) { return {SkippedKind::Receives, post.envelope}; }
  static Channel channelOf(const Collective& start) {
    return {SkippedKind::Collectives, {start.communicator}};
  }
  static void count(Counts& counts, const Operation& operation, const Channel& channel);

  Operation* find(OperationId id);
  Operation* findLongOpen(OperationId id);
  void forget(Operation& operation);
  void forgetLongOpen(OperationId id);
  void begin(const auto& start);
  void setAside(Operation& operation);
  Operation* end(const auto& ending);
  void leave(Ticks time, std::uint64_t calls, Ticks inMpi);
  void mark(const PhaseMark& phase);
  Total& total();

  BlockHeader first_;
  std::size_t mostKept_;
  Recording recording_;
  Ticks time_;
  OperationId nextOperation_;
  std::uint64_t serial_ = 0;
  bool numbered_ = false;  // the next operation
  bool evicted_ = false;   // open operations have been counted for lack of room
  std::vector<OpenCall> calls_;
  std::vector<Total> totals_;  // by site
  Counts counts_;
  std::array<Operation, 128> recent_;          // by id
  std::map<OperationId, Operation> longOpen_;  // those that had to leave it
  std::vector<Kept> endings_;                  // of requests and phases from before the first block
  std::vector<Kept> phases_;                   // that are open
  std::uint64_t phasesTooDeep_ = 0;
};

}  // namespace mpitap::journal
