// Where one thread's blocks and totals live: a mapped tail, which the kernel keeps however the process
// ends, and the events file that the tail is emptied into. Near a limit, segments take that file's place.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include "journal/format/format.h"
#include "journal/format/live_state.h"
#include "journal/write/block_packer.h"
#include "journal/write/event_writer.h"
#include "journal/write/segment_writer.h"
#include "journal/write/spooled_file.h"
#include "journal/write/tail_copy.h"
#include "journal/write/tail_memory.h"

namespace mpitap::journal {

class BlockStore final : public BlockSource {
 public:
  struct Place {
    std::string folder;
    std::string spool;  // may be empty
    int rank;
    std::uint32_t thread;
    std::uint64_t token = 0;  // of the rank's Token definition, if it has one
  };
  enum class Home : std::uint8_t { Memory, Spool, Folder };  // of the tail

  // Holds its blocks in memory until it has an events file. Throws std::bad_alloc.
  explicit BlockStore(Packing packing = Packing::AsTimeAllows);
  BlockStore(const BlockStore&) = delete;
  BlockStore& operator=(const BlockStore&) = delete;
  ~BlockStore();

  // `place` is asked at each use of a name, since folders get renamed. It need give only that home's folder.
  // With a relay, the events reach the journal's folder in copyToFolder().
  std::error_code createEvents(std::function<Place(Home)> place,
                               std::optional<SpooledFile::Relay> relay = std::nullopt);
  // Moves the tail out of memory, into a file. Pointers into it stay valid.
  TailMemory::Failure mapTail(Home home);
  // Both, for a place that stays.
  std::error_code attach(const Place& place);

  // After a failure, the blocks so far and one more are kept, and later ones are dropped.
  BlockHeader& nextBlock(Ticks time, OperationId nextOperation, std::uint16_t openCalls) override;
  // What the block that was sealed last takes in its file.
  std::size_t sealedBytes() const { return sealedBytes_; }

  // From the open block on, which must be empty and outside all calls, blocks go to a new segment of about
  // this many bytes. It needs an events file. Returns false if that fails, which lasts unless only
  // a descriptor is lacking.
  bool beginSegment(std::uint64_t room, Recording recording);
  // Null until then.
  const SegmentWriter* segments() const { return segments_.get(); }

  // Whether so much waits in memory for an events file that no more should be recorded.
  bool isBacklogFull() const;

  // From the first use on, it tells readers that some calls were not recorded.
  CountingState& countingState() {
    if (counting().magic != CountingState::kMagic) counting().magic = CountingState::kMagic;
    return counting();
  }
  // Keeps a copy of the tail from being made meanwhile.
  std::unique_lock<std::mutex> lockTail() { return std::unique_lock(layout_); }
  std::uint64_t openSequence() const { return sequence_ - 1; }

  // Null when there is no room for another.
  Total* addTotal(SiteId site, Unrecorded reason);

  // Brings the journal's folder up to date. Any thread may call these, one at a time and not during close().
  // The store's own thread never waits for their writes.
  // With `isLast`, the copy tells readers that the process was about to end.
  std::error_code copyToFolder(bool isLast = false);
  // Does that for the last time, and removes the store's files from the spool.
  std::error_code leaveSpool();

  // Moves everything into the events file and removes the tail. Nothing may be written afterwards.
  std::error_code close();

  // After that: whether the spool has what the journal's folder refused.
  bool spoolHasMore() const { return spoolHasMore_; }

  std::error_code failure() const { return failure_; }

 private:
  TailHeader& header() const { return *reinterpret_cast<TailHeader*>(memory_.data()); }
  CountingState& counting() const {
    return *reinterpret_cast<CountingState*>(memory_.data() + kLiveStateOffset);
  }
  std::string pathAt(Home home, decltype(tailPath) name = tailPath) const;
  std::size_t tailBytes() const;
  bool isSpoilt() const;
  std::byte* seal();
  void takeSealed();
  std::error_code empty();
  std::error_code appendBacklog();
  SegmentWriter::Files filesOfSegments();
  std::error_code nextSegment(std::uint64_t room, Recording recording);
  SegmentWriter* segmentsForAnyThread();
  std::vector<std::byte> totalsAndEnd();
  std::vector<std::byte> snapshot();
  bool keepDescriptor(unsigned most);
  std::error_code releaseDescriptor();

  TailMemory memory_;
  Home home_ = Home::Memory;
  std::size_t allocated_ = 0;  // of the tail's file
  // The tail's own fields may be overwritten from outside, so no address is computed from them unchecked.
  BlockHeader* open_ = nullptr;
  std::uint64_t sequence_ = 0;
  std::uint32_t totals_ = 0;

  std::function<Place(Home)> place_;
  std::uint64_t mark_ = 0;
  SpooledFile events_;
  bool hasEvents_ = false;
  bool hasOwnerBlock_ = false;
  std::atomic<bool> keepsDescriptor_ = false;
  std::optional<SpooledFile::Relay> relay_;
  BlockPacker packer_;
  std::vector<std::byte> backlog_;  // sealed blocks, as the file is to have them
  std::size_t sealedBytes_ = 0;
  std::unique_ptr<SegmentWriter> segments_;
  std::error_code failure_;

  bool copiedForGood_ = false;
  bool spoolHasMore_ = false;
  TailCopyWriter copy_;
  std::mutex layout_;  // keeps snapshot() from seeing blocks move
};

}  // namespace mpitap::journal
