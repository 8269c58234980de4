// Records of one kind and one thread, in any number, to be found again by their times. A record has a span(),
// and what its Coder needs.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "analysis/detail/chunks.h"
#include "analysis/detail/coder.h"
#include "support/outside_job/parcel.h"

namespace mpitap::analysis {

// Ends count, so that an instant can touch and be touched.
inline bool touch(Span one, Span other) { return one.begin <= other.end && other.begin <= one.end; }
inline Span around(Span one, Span other) {
  return {std::min(one.begin, other.begin), std::max(one.end, other.end)};
}

class SpanSet {
 public:
  explicit SpanSet(std::vector<Span> spans) {
    if (!std::ranges::is_sorted(spans, {}, &Span::begin)) std::ranges::sort(spans, {}, &Span::begin);
    for (const Span span : spans) {
      if (apart_.empty() || span.begin > apart_.back().end) apart_.push_back(span);
      apart_.back().end = std::max(apart_.back().end, span.end);
    }
    apart_.push_back({kForever, kForever});
  }

  // It is quickest for spans that come in the order of time.
  bool touches(Span span) {
    if (apart_[next_].end < span.begin || (next_ > 0 && apart_[next_ - 1].end >= span.begin))
      next_ = std::ranges::lower_bound(apart_, span.begin, {}, &Span::end) - apart_.begin();
    return apart_[next_].begin <= span.end && next_ + 1 < apart_.size();
  }

 private:
  std::vector<Span> apart_;  // and one that ends the search
  std::size_t next_ = 0;     // the first that did not end before the latest question
};

// Gives a chunk's records in the order in which they were added.
template <class Record>
class ChunkReader {
 public:
  ChunkReader(const ChunkStore& store, const Chunk& chunk)
      : bytes_(store.read(chunk)), in_(bytes_.data()), coder_(store.chunkBytes()) {}

  [[gnu::always_inline]] void take(Record& record) { coder_.take(in_, record); }

 private:
  std::vector<std::uint8_t> bytes_;
  const std::uint8_t* in_;
  Coder<Record> coder_;
};

template <class Record>
class Lane {
 public:
  // Records come roughly in the order of their times.
  [[gnu::always_inline]] void add(ChunkStore& store, const Record& record) {
    append(store, record);
    if (isFull(store)) seal(store);
  }

  // The steps of add(), for those who decide where a chunk ends. It may be empty.
  [[gnu::always_inline]] void append(const ChunkStore& store, const Record& record) {
    if (!open_) [[unlikely]]
      open(store);
    auto& [bytes, chunk, coder] = *open_;
    auto* const start = reinterpret_cast<std::uint8_t*>(bytes.room(Coder<Record>::kMostBytes));
    bytes.endAt(reinterpret_cast<std::byte*>(coder.put(start, record)));
    chunk.span = chunk.records++ == 0 ? record.span() : around(chunk.span, record.span());
  }
  bool isFull(const ChunkStore& store) const {
    return open_ && open_->bytes.bytes().size() >= store.chunkBytes();
  }
  bool hasOpenChunk() const { return open_ && open_->chunk.records != 0; }
  [[gnu::noinline]] void seal(ChunkStore& store) {
    if (chunks_.size() == chunks_.capacity())
      chunks_.reserve(chunks_.size() * 5 / 4 + 4);  // there are many lanes
    Chunk& chunk = chunks_.emplace_back();
    if (!open_) return;
    chunk = std::exchange(open_->chunk, {});
    const std::span<std::byte> bytes = open_->bytes.bytes();
    store.add(chunk, {reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()});
    open_->bytes.clear();
    open_->coder.reset();
  }

  // Before any reading.
  void close(ChunkStore& store) {
    if (hasOpenChunk()) seal(store);
    open_.reset();
    chunks_.shrink_to_fit();
  }

  const std::vector<Chunk>& chunks() const { return chunks_; }

  static void forEachIn(const ChunkStore& store, const Chunk& chunk, const auto& visit) {
    ChunkReader<Record> reader(store, chunk);
    Record record{};
    for (std::uint32_t left = chunk.records; left > 0; --left) {
      reader.take(record);
      visit(std::as_const(record));
    }
  }

  void forEach(const ChunkStore& store, const auto& visit) const {
    for (const Chunk& chunk : chunks_) forEachIn(store, chunk, visit);
  }

  // The records that touch the spans, and the others in their chunks.
  void forEachNear(const ChunkStore& store, SpanSet& spans, const auto& visit) const {
    for (const Chunk& chunk : chunks_) {
      if (spans.touches(chunk.span)) forEachIn(store, chunk, visit);
    }
  }

 private:
  struct Open {
    support::Parcel bytes;
    Chunk chunk;
    Coder<Record> coder;
  };

  // With just the room that a full chunk needs, as there are many lanes.
  [[gnu::noinline]] void open(const ChunkStore& store) {
    open_ = std::make_unique<Open>(Open{{}, {}, Coder<Record>(store.chunkBytes())});
    open_->bytes.room(store.chunkBytes() + Coder<Record>::kMostBytes);
  }

  std::vector<Chunk> chunks_;
  std::unique_ptr<Open> open_;
};

}  // namespace mpitap::analysis
