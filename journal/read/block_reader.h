// A thread's blocks in order, from its events file, its segments and its tail.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "journal/format/live_state.h"
#include "journal/read/segment_reader.h"

namespace mpitap::journal {

// Of a block in a file: the events file is number 0, and the segments follow.
struct BlockPosition {
  std::uint64_t offset = 0;
  std::uint64_t sequence = 0;
  std::uint64_t file = 0;
};

// Readers take this much at once where the threads are few.
constexpr std::size_t kLargestRead = 256 << 10;

// A thread's journal at one instant. All its readers see the same blocks, even if the thread writes on.
struct ThreadSnapshot {
  struct Sealed {
    std::uint64_t sequence;
    std::uint32_t offset;
  };
  struct Tail {
    std::string path;
    std::vector<Sealed> sealed;
    std::shared_ptr<const Block> open;                 // may be null
    std::vector<std::shared_ptr<const Block>> digest;  // of the calls that were counted after that
    std::vector<Total> totals;
    LiveSnapshot live;
    std::uint64_t end = 0;    // the sequence after its last block
    std::uint64_t bytes = 0;  // of its blocks
    std::uint32_t owner = 0;
    bool cutOff = false;
    bool damaged = false;
    bool pauseLostOrder = false;         // the tail had no room for all counts of a pause
    std::optional<CopyState> copyState;  // if it is a copy
  };

  // `spool` may be empty. `token` is the rank's, and nothing if that may be lost: any file is taken then.
  ThreadSnapshot(const std::string& folder, const std::string& spool, int rank, std::uint32_t index,
                 std::optional<std::uint64_t> token = std::nullopt);

  bool exists() const { return eventsSize || tail || foreignSeen; }
  // Roughly, once they are unpacked.
  std::uint64_t bytes() const;
  // By BlockPosition::file.
  std::size_t lastFile() const { return newest.segments.size(); }
  const InputFile& file(std::size_t index) const {
    return index == 0 ? events : newest.segments[index - 1].file;
  }
  std::uint64_t sizeOf(std::size_t index) const {
    return index == 0 ? eventsSize.value_or(0) : newest.segments[index - 1].size;
  }
  // The tail's, and what the digest adds to it.
  LiveSnapshot takeLive();

  std::uint32_t thread;
  InputFile events;
  std::optional<std::uint64_t> eventsSize;
  NewestBlocks newest;
  std::optional<Tail> tail;
  std::uint64_t mark = 0;
  bool spoolSeen = false;
  bool foreignSeen = false;  // a file under its name is another's, and is left out
};

// Copies are cheap and independent.
class BlockReader {
 public:
  // From an offset other than 0, it starts at the file's next block.
  explicit BlockReader(const ThreadSnapshot& snapshot, BlockPosition start = {},
                       std::size_t readSize = kBlockSize);

  // The next whole block of any kind, unpacked, or null at the end. Sequences rise, but for those of a
  // digest, and skip what is lost.
  std::shared_ptr<const Block> next();

  // Once at the end: whether the thread wrote, or would have written, more than was read.
  bool endIsLost() const;
  bool closed() const { return closed_; }
  std::uint64_t offset() const { return latestOffset_; }  // of the latest block from the events file

 private:
  std::shared_ptr<const Block> blockAt(std::uint64_t offset, std::uint64_t end);
  void beginFile(std::size_t file, std::uint64_t offset);
  std::shared_ptr<const Block> fromFile(std::uint64_t end);
  std::shared_ptr<const Block> fromTail(const ThreadSnapshot::Tail& tail);

  const ThreadSnapshot* snapshot_;
  std::size_t file_ = 0;
  std::size_t digestBlocks_;  // that have been read
  std::uint64_t offset_ = 0;
  std::uint64_t latestOffset_ = 0;
  std::size_t readSize_;
  std::shared_ptr<const InputFile> keptOpen_;
  std::shared_ptr<std::uint8_t[]> piece_;  // of the file
  std::uint64_t pieceOffset_ = 0;
  std::size_t pieceSize_ = 0;
  std::uint64_t expected_ = 0;
  bool inTail_ = false;
  bool closed_ = false;  // the End block was read
};

}  // namespace mpitap::journal
