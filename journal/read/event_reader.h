// One thread's records in order, across its blocks. Copies are cheap and independent.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "journal/read/block_reader.h"
#include "journal/read/record_decoder.h"

namespace mpitap::journal {

// Records are lost here.
struct Gap {
  unsigned openCalls;  // where the journal goes on
  bool last;           // it does not go on
};

class EventReader {
 public:
  // Sites from `sites` on count as damage. If the first block from `start` on has another sequence, a Gap
  // comes first.
  EventReader(const ThreadSnapshot& snapshot, SiteId sites, BlockPosition start = {},
              std::size_t readSize = kBlockSize);

  // Gives `sink` the next record: a Gap, CounterValues, a CountedFold, or any Event but a Fold. An operator's
  // record gives nothing. Returns false at the end.
  template <class Sink>
  [[gnu::always_inline]] bool next(Sink&& sink) {
    for (;;) {
      if (decoder_.atEnd()) [[unlikely]] {
        if (const auto gap = nextBlock()) {
          sink(*gap);
          return true;
        }
        if (!block_) return false;
      } else if (decoder_.decode(sink, counters_)) [[likely]] {
        return true;
      } else {
        abandonBlock();
      }
    }
  }

  // See RecordDecoder. It does not leave the block.
  template <class Sink>
  [[gnu::always_inline]] void usualCalls(Sink& sink) {
    if (!decoder_.decodeUsualCalls(sink)) abandonBlock();
  }

  // Of the block that the latest record was in. Past the events file, the offset stays.
  BlockPosition position() const { return {blocks_.offset(), sequence_ - 1}; }
  std::uint64_t bytesRead() const { return bytesRead_; }
  // Once at the end.
  std::vector<Total> totals() const;

 private:
  std::optional<Gap> nextBlock();
  bool follows(const BlockHeader& header) const;
  void abandonBlock();

  RecordDecoder decoder_;
  std::shared_ptr<const Block> block_;
  const ThreadSnapshot* snapshot_;
  BlockReader blocks_;
  std::vector<std::shared_ptr<const Block>> totals_;
  CounterArray counters_{};
  OperationId nextOperation_;
  std::uint64_t sequence_;
  std::uint64_t bytesRead_ = 0;
  SiteId sites_;
  bool lost_ = false;  // since the last record
  bool ended_ = false;
};

}  // namespace mpitap::journal
