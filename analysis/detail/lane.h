// Records of one kind and one thread, in any number, to be found again by their times.
//
// A record has a span(), and a static numbers() that ties its members, which are all integers. Those that
// differ from the record before are stored, as differences.
#pragma once

#include <algorithm>
#include <cstring>
#include <tuple>
#include <type_traits>
#include <vector>

#include "analysis/detail/chunks.h"
#include "journal/format/varint.h"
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
    std::ranges::sort(spans, {}, &Span::begin);
    for (const Span span : spans) {
      if (apart_.empty() || span.begin > apart_.back().end) apart_.push_back(span);
      apart_.back().end = std::max(apart_.back().end, span.end);
    }
  }

  bool touches(Span span) const {
    if (apart_.empty() || !touch(span, {apart_.front().begin, apart_.back().end})) return false;
    return std::ranges::lower_bound(apart_, span.begin, {}, &Span::end)->begin <= span.end;
  }

 private:
  std::vector<Span> apart_;
};

template <class Record>
class Lane {
 public:
  // Records come roughly in the order of their times.
  void add(ChunkStore& store, const Record& record) {
    append(record);
    if (open_->bytes.bytes().size() >= store.chunkBytes()) seal(store);
  }

  void addAsChunk(ChunkStore& store, const std::vector<Record>& records) {
    for (const Record& record : records) append(record);
    seal(store);
  }

  // Before any reading.
  void close(ChunkStore& store) {
    seal(store);
    open_.reset();
    chunks_.shrink_to_fit();
  }

  const std::vector<Chunk>& chunks() const { return chunks_; }

  static void forEachIn(const ChunkStore& store, const Chunk& chunk, const auto& visit) {
    const std::vector<std::uint8_t> bytes = store.read(chunk);
    const std::uint8_t* in = bytes.data();
    Record record{};
    for (std::uint32_t left = chunk.records; left > 0; --left) {
      Changed changed = 0;
      std::memcpy(&changed, std::exchange(in, in + sizeof changed), sizeof changed);
      const auto take = [&]<class Number>(Number& number) {
        if ((changed & 1) != 0)
          number = static_cast<Number>(wordOf(number) + journal::unzigzag(journal::takeVarint(in)));
        changed >>= 1;
      };
      std::apply([&](auto&... numbers) { (take(numbers), ...); }, Record::numbers(record));
      visit(std::as_const(record));
    }
  }

  // In the order in which they were added.
  void forEachTouching(const ChunkStore& store, const SpanSet& spans, const auto& visit) const {
    for (const Chunk& chunk : chunks_) {
      if (!spans.touches(chunk.span)) continue;
      forEachIn(store, chunk, [&](const Record& record) {
        if (spans.touches(record.span())) visit(record);
      });
    }
  }

 private:
  static constexpr std::size_t kNumbers =
      std::tuple_size_v<decltype(Record::numbers(std::declval<Record&>()))>;
  static_assert(kNumbers <= 16);
  using Changed = std::conditional_t<kNumbers <= 8, std::uint8_t, std::uint16_t>;  // a bit for each

  struct Open {
    support::Parcel bytes;
    Chunk chunk{};
    Record last{};
  };

  static std::uint64_t wordOf(auto number) { return static_cast<std::uint64_t>(number); }

  void append(const Record& record) {
    if (!open_) open_ = std::make_unique<Open>();
    auto& [bytes, chunk, last] = *open_;
    auto* const start =
        reinterpret_cast<std::uint8_t*>(bytes.room(sizeof(Changed) + kNumbers * journal::kMaxVarint));
    std::uint8_t* out = start + sizeof(Changed);
    Changed changed = 0;
    const auto put = [&](std::size_t index, std::uint64_t difference) __attribute__((always_inline)) {
      if (difference == 0) return;
      changed |= 1U << index;
      out = journal::putVarint(out, journal::zigzag(static_cast<std::int64_t>(difference)));
    };
    const auto now = Record::numbers(record);
    const auto before = Record::numbers(last);
    [&]<std::size_t... Index>(std::index_sequence<Index...>) __attribute__((always_inline)) {
      (put(Index, wordOf(std::get<Index>(now)) - wordOf(std::get<Index>(before))), ...);
    }
    (std::make_index_sequence<kNumbers>());
    std::memcpy(start, &changed, sizeof changed);
    bytes.extend(out - start);
    chunk.span = chunk.records++ == 0 ? record.span() : around(chunk.span, record.span());
    last = record;
  }

  void seal(ChunkStore& store) {
    if (!open_ || open_->chunk.records == 0) return;
    const std::span<std::byte> bytes = open_->bytes.bytes();
    store.add(open_->chunk, {reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()});
    if (chunks_.size() == chunks_.capacity())
      chunks_.reserve(chunks_.size() * 5 / 4 + 4);  // there are many lanes
    chunks_.push_back(std::exchange(open_->chunk, {}));
    open_->bytes.clear();
    open_->last = {};
  }

  std::vector<Chunk> chunks_;
  std::unique_ptr<Open> open_;
};

}  // namespace mpitap::analysis
