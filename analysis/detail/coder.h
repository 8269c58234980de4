// Records as a few bytes each.
//
// A record's members are integers of two kinds. Those of changingOf(), such as times, are stored as
// differences from the record before. Those of recurringOf() mostly come again together, as a loop goes
// round. So the coder remembers some of their combinations, and one byte names the right one.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <tuple>
#include <utility>
#include <vector>

#include "journal/format/varint.h"
#include "support/in_job/hashing.h"

namespace mpitap::analysis {

// For the parameter of those two functions, which may be const.
template <class Actual, class Record>
concept Is = std::is_same_v<std::remove_const_t<Actual>, Record>;

template <class Record>
class Coder {
  template <class Members>
  using Words = std::array<std::uint64_t, std::tuple_size_v<Members>>;
  using Changing = Words<decltype(changingOf(std::declval<Record&>()))>;
  using Recurring = Words<decltype(recurringOf(std::declval<Record&>()))>;
  using Differing = std::uint16_t;  // a bit for each recurring member
  static constexpr std::uint8_t kIsNew = 0x80;
  static_assert(std::tuple_size_v<Recurring> <= 16);

 public:
  static constexpr std::size_t kMostBytes =
      1 + sizeof(Differing) +
      (std::tuple_size_v<Changing> + std::tuple_size_v<Recurring>)*journal::kMaxVarint;

  // What it remembers takes no more room than a chunk of so many bytes.
  explicit Coder(std::size_t chunkBytes)
      : known_(std::bit_floor(std::clamp<std::size_t>(chunkBytes / sizeof(Recurring), 1, 64))) {}

  // Each chunk can be read alone.
  void reset() {
    std::ranges::fill(known_, Recurring{});
    last_ = {};
    latest_ = 0;
  }

  [[gnu::always_inline]] std::uint8_t* put(std::uint8_t* out, const Record& record) {
    const Recurring recurring = wordsOf(recurringOf(record));
    std::uint64_t hash = 0;
    forEachIndex<Recurring>([&](auto at) __attribute__((always_inline)) {
      hash += recurring[at] * (support::mixed(1, at) | 1);
    });
    const auto slot = static_cast<std::uint8_t>(hash >> 58 & (known_.size() - 1));
    std::uint64_t differences = 0;
    forEachIndex<Recurring>([&](auto at) __attribute__((always_inline)) {
      differences |= recurring[at] ^ known_[slot][at];
    });
    *out++ = differences == 0 ? slot : slot | kIsNew;
    if (differences != 0) out = putNew(out, slot, recurring);
    latest_ = slot;
    const Changing changing = wordsOf(changingOf(record));
    forEachIndex<Changing>([&](auto at) __attribute__((always_inline)) {
      out = putDifference(out, changing[at], std::exchange(last_[at], changing[at]));
    });
    return out;
  }

  [[gnu::always_inline]] void take(const std::uint8_t*& in, Record& record) {
    const std::uint8_t first = *in++;
    const std::uint8_t slot = first & ~kIsNew;
    if ((first & kIsNew) != 0) in = takeNew(in, slot);
    latest_ = slot;
    forEachIndex<Changing>([&](auto at) __attribute__((always_inline)) {
      last_[at] += journal::unzigzag(journal::takeVarint(in));
    });
    assign(recurringOf(record), known_[slot]);
    assign(changingOf(record), last_);
  }

 private:
  // Unrolled, so that the words stay in registers.
  template <class Array>
  [[gnu::always_inline]] static void forEachIndex(const auto& visit) {
    [&]<std::size_t... Index>(std::index_sequence<Index...>) __attribute__((always_inline)) {
      (visit(std::integral_constant<std::size_t, Index>()), ...);
    }
    (std::make_index_sequence<std::tuple_size_v<Array>>());
  }

  template <class Members>
  [[gnu::always_inline]] static Words<Members> wordsOf(const Members& members) {
    Words<Members> words;
    forEachIndex<Members>([&](auto at) __attribute__((always_inline)) {
      words[at] = static_cast<std::uint64_t>(std::get<at>(members));
    });
    return words;
  }

  template <class Members>
  [[gnu::always_inline]] static void assign(const Members& members, const Words<Members>& words) {
    forEachIndex<Members>([&](auto at) __attribute__((always_inline)) {
      std::get<at>(members) =
          static_cast<std::remove_reference_t<std::tuple_element_t<at, Members>>>(words[at]);
    });
  }

  [[gnu::always_inline]] static std::uint8_t* putDifference(std::uint8_t* out, std::uint64_t now,
                                                            std::uint64_t before) {
    return journal::putVarint(out, journal::zigzag(static_cast<std::int64_t>(now - before)));
  }

  // A new combination is stored as its differences from the latest.
  [[gnu::noinline]] std::uint8_t* putNew(std::uint8_t* out, std::uint8_t slot, Recurring recurring) {
    std::uint8_t* const start = std::exchange(out, out + sizeof(Differing));
    Differing differing = 0;
    for (std::size_t at = 0; at < recurring.size(); ++at) {
      if (recurring[at] == known_[latest_][at]) continue;
      differing |= 1U << at;
      out = putDifference(out, recurring[at], known_[latest_][at]);
    }
    std::memcpy(start, &differing, sizeof differing);
    known_[slot] = recurring;
    return out;
  }

  [[gnu::noinline]] const std::uint8_t* takeNew(const std::uint8_t* in, std::uint8_t slot) {
    Differing differing = 0;
    std::memcpy(&differing, std::exchange(in, in + sizeof differing), sizeof differing);
    known_[slot] = known_[latest_];
    for (; differing != 0; differing &= differing - 1)
      known_[slot][std::countr_zero(differing)] += journal::unzigzag(journal::takeVarint(in));
    return in;
  }

  std::vector<Recurring> known_;
  Changing last_{};
  std::uint8_t latest_ = 0;  // the slot of the record before
};

}  // namespace mpitap::analysis
