// Counts a thread's calls: it records them as ever, but in a block that is digested when full. The tail holds
// that block and the digest of those before, so a reader can do the rest if the thread never does.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "journal/write/block_store.h"
#include "journal/write/event_writer.h"

namespace mpitap::journal {

class Digest;
class MemoryBlocks;
class SharedEndings;

class CountedCalls final : BlockSource {
 public:
  // Finds or makes a site's total in the tail. It must not throw, and gives null if there is no room.
  using TotalOf = std::function<Total*(SiteId, Unrecorded)>;

  CountedCalls(BlockStore& store, EventWriter& writer, SharedEndings& shared, TotalOf totalOf);
  CountedCalls(const CountedCalls&) = delete;
  CountedCalls& operator=(const CountedCalls&) = delete;
  ~CountedCalls();

  // The writer's next calls are counted. After interrupt(), the reason must be the same. Throws
  // std::bad_alloc.
  void begin(Unrecorded reason, Recording recording);
  // Puts the digest in the journal, where the writer goes on. The calls since begin() must have ended.
  void interrupt();
  // The same for good. It may follow interrupt().
  void end();

  bool hasWriter() const { return inJournal_.has_value(); }
  // From begin() until end().
  std::optional<Unrecorded> reason() const { return digest_ ? std::optional(reason_) : std::nullopt; }
  // If so, it should be interrupted.
  bool isCrowded() const;
  // The same, if another thread may end the pause while this one makes no more calls.
  bool hasOutgrownCheckpoint() const {
    return hasWriter() && reason_ == Unrecorded::Paused && checkpointLacksOrder_;
  }

 private:
  struct Addition {
    Total* to;
    Total more;
  };

  BlockHeader& nextBlock(Ticks time, OperationId nextOperation, std::uint16_t openCalls) override;
  std::size_t room() const override { return room_; }

  void digestBlock();
  void addTotals(CountingState& state);
  void writeCheckpoint(CountingState::Checkpoint& checkpoint);
  void writeDigest(bool isLast);

  BlockStore& store_;
  EventWriter& writer_;
  SharedEndings& shared_;
  TotalOf totalOf_;
  Unrecorded reason_ = Unrecorded::Paused;
  std::unique_ptr<Digest> digest_;
  std::unique_ptr<MemoryBlocks> draft_;   // of a checkpoint
  std::optional<EventWriter> inJournal_;  // the writer as it was
  std::vector<Addition> additions_;       // that the tail's totals still lack
  std::size_t room_ = CountingState::kBlockRoom;
  bool hasBlock_ = false;
  bool checkpointLacksOrder_ = false;
  std::uint64_t generation_ = 0;
};

}  // namespace mpitap::journal
