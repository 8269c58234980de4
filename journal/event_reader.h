// One thread's records in order, across its blocks. Copies are cheap and independent.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "journal/block_reader.h"
#include "journal/record_decoder.h"

namespace mpitap::journal {

// Records are lost here.
struct Gap {
  unsigned openCalls;  // where the journal goes on
  bool last;           // it does not go on
};

class EventReader {
 public:
  // Sites from `sites` on count as damage. See BlockReader for `offset`.
  EventReader(const ThreadSnapshot& snapshot, SiteId sites, std::uint64_t offset = 0);

  // Gives `sink` the next record: a Gap, CounterValues, a CountedFold, or any Event but a Fold.
  // Returns false at the end.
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

  // Gives `sink` the records ahead until `done` or the end, and stays where it is.
  template <class Sink>
  void peek(Sink sink, const bool& done) const {
    RecordDecoder decoder = decoder_;
    CounterArray counters{};
    while (!done && !decoder.atEnd() && decoder.decode(sink, counters)) {
    }
    if (!done) peekFurther(decoder, sink, done);
  }

  // See RecordDecoder.
  [[gnu::always_inline]] std::optional<Ticks> plainLeave() const { return decoder_.plainLeave(); }
  bool timeMayFollow() const { return decoder_.timeMayFollow(); }

  std::uint64_t bytesRead() const { return bytesRead_; }
  // Once at the end.
  std::vector<Total> totals() const;

 private:
  template <class Sink>
  [[gnu::cold]] void peekFurther(const RecordDecoder& decoder, Sink& sink, const bool& done) const {
    if (!decoder.atEnd()) return;
    EventReader ahead = *this;
    ahead.decoder_ = decoder;
    while (!done && ahead.next(sink)) {
    }
  }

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
  std::uint64_t sequence_ = 0;
  std::uint64_t bytesRead_ = 0;
  SiteId sites_;
  bool lost_ = false;  // since the last record
  bool ended_ = false;
};

}  // namespace mpitap::journal
