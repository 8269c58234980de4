// The lines of Paje's events. Each worker formats those of its own ranks, and then puts one part of the
// slice's time in order, from all workers' lines.
#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <cstring>
#include <string_view>
#include <vector>

#include "support/outside_job/mail.h"
#include "trace/span.h"
#include "writers/paje/header.h"

namespace mpitap::writers::paje {

// A short field that was formatted beforehand, and is copied in one move.
class Word {
 public:
  Word() = default;
  explicit Word(std::string_view text)
      : size_(static_cast<std::uint8_t>(text.copy(letters_.data(), letters_.size()))) {}

  char* copyTo(char* out) const {
    std::memcpy(out, this, sizeof *this);
    return out + size_;
  }

 private:
  std::array<char, 15> letters_{};
  std::uint8_t size_ = 0;
};

class Lines {
 public:
  explicit Lines(support::WorkerGroup& workers) : workers_(workers), groups_(workers) { setMillisecond(0); }

  // The lines to come lie in this span.
  void beginSlice(trace::Span span);

  // Of the lines that follow. Those of one time stay in the order in which they were put, rank by rank.
  [[gnu::always_inline]] void setTime(trace::Time time) {
    if (time == time_) return;
    endGroup();
    time_ = time;
    const auto nanoseconds = static_cast<std::uint64_t>(time);
    if (nanoseconds - millisecond_ >= kMillion) [[unlikely]]
      setMillisecond(nanoseconds / kMillion);
    const auto rest = static_cast<std::uint32_t>(nanoseconds - millisecond_);
    rest_ = kDigits[rest / 1000] | std::uint64_t{kDigits[rest % 1000]} << 24;
  }

  [[gnu::always_inline]] void put(Line line, const auto&... fields) {
    constexpr std::size_t kLongest = 256;
    char* const start = reinterpret_cast<char*>(text_.room(kLongest));
    char* out = append(append(start, static_cast<unsigned>(line)), ' ');
    out = head_.copyTo(out);
    std::memcpy(out, &rest_, sizeof rest_);
    out += 6;
    ((out = append(append(out, ' '), fields)), ...);
    text_.extend(append(out, '\n') - start);
  }

  // For a line whose last fields may be long.
  void putWithText(Line line, std::string_view last, const auto&... fields) {
    put(line, fields...);
    text_.bytes().back() = std::byte{' '};
    text_.append(last);
    text_.append("\n");
  }

  // All workers call it. Returns this one's part of the slice, in order.
  std::span<const std::byte> sortSlice();
  // How many bytes of that are lines up to and with `time`. Ask with rising times.
  std::size_t sizeUpTo(trace::Time time);

  // Between slices: the lines of one time that have been put. They are valid until the next.
  std::span<const std::byte> takeUnsorted() {
    const std::span<const std::byte> text = text_.bytes();
    text_.clear();
    return text;
  }

 private:
  static constexpr std::uint64_t kMillion = 1'000'000;
  static constexpr int kMostDigits = 20;

  // Lines of one time, in some worker's text.
  struct Group {
    trace::Time time;
    std::uint32_t offset;
    std::uint32_t size;
  };
  struct Key {
    std::uint64_t time;  // since the part's first
    std::uint32_t worker;
    std::uint32_t group;
  };

  // Three digits, as they lie in memory.
  static constexpr std::array<std::uint32_t, 1000> kDigits = [] {
    std::array<std::uint32_t, 1000> table{};
    for (std::uint32_t n = 0; n < 1000; ++n)
      table[n] = 0x303030 + n / 100 + (n / 10 % 10 << 8) + (n % 10 << 16);
    return table;
  }();

  static char* append(char* out, const Word& word) { return word.copyTo(out); }
  static char* append(char* out, char letter) {
    *out = letter;
    return out + 1;
  }
  static char* append(char* out, std::signed_integral auto number) {
    return std::to_chars(out, out + kMostDigits, number).ptr;
  }
  [[gnu::always_inline]] static char* append(char* out, std::unsigned_integral auto number) {
    if (number >= 1000) return appendLarge(out, number);
    const int zeros = (number < 100 ? 1 : 0) + (number < 10 ? 1 : 0);
    const std::uint32_t digits = kDigits[number] >> 8 * zeros;
    std::memcpy(out, &digits, sizeof digits);
    return out + 3 - zeros;
  }
  static char* appendLarge(char* out, std::uint64_t number) {
    out = append(out, number / 1000);
    std::memcpy(out, &kDigits[number % 1000], sizeof kDigits[0]);
    return out + 3;
  }

  [[gnu::always_inline]] void endGroup() {
    const auto end = static_cast<std::uint32_t>(text_.bytes().size());
    if (end == groupBegin_) return;
    const auto part = static_cast<std::size_t>(static_cast<double>(time_ - sliceBegin_) * partsPerTime_);
    groups_.to(std::min(part, workers_.size() - 1)) = {time_, groupBegin_, end - groupBegin_};
    groupBegin_ = end;
  }

  void setMillisecond(std::uint64_t milliseconds);
  void sortKeys(std::uint64_t largest);

  support::WorkerGroup& workers_;
  support::Parcel text_;
  support::Mailbox<Group> groups_;
  std::uint32_t groupBegin_ = 0;
  trace::Time sliceBegin_ = 0;
  double partsPerTime_ = 0;
  // The time is the text of its seconds and milliseconds, which seldom changes, and six more digits.
  trace::Time time_ = -1;
  std::uint64_t millisecond_ = 0;
  Word head_;
  std::uint64_t rest_ = 0;
  std::vector<Key> keys_;
  std::vector<Key> spareKeys_;
  support::Parcel sorted_;
  std::size_t keysMeasured_ = 0;
  std::size_t bytesMeasured_ = 0;
};

}  // namespace mpitap::writers::paje
