// Writes one rank's action file, a line of words at a time.
#pragma once

#include <charconv>
#include <cmath>
#include <concepts>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "support/outside_job/output_file.h"
#include "support/outside_job/parcel.h"
#include "trace/events.h"

namespace mpitap::replay {

class ActionLines {
 public:
  ActionLines(trace::Rank rank, const std::filesystem::path& path)
      : rank_(std::to_string(rank) + ' '), file_(path, 0) {}

  // Each argument is an integer, a list of them, or an amount of flops.
  void line(std::string_view action, const auto&... arguments) {
    text_.append(rank_);
    text_.append(action);
    (add(arguments), ...);
    text_.append("\n");
    if (text_.bytes().size() >= kBytesAtOnce) flush();
  }

  void close() {
    flush();
    file_.close();
  }

 private:
  static constexpr std::size_t kBytesAtOnce = 256 << 10;

  void addNumber(auto... valueAndForm) {
    constexpr std::size_t kLongest = 32;
    char* const start = reinterpret_cast<char*>(text_.room(kLongest));
    *start = ' ';
    text_.extend(std::to_chars(start + 1, start + kLongest, valueAndForm...).ptr - start);
  }
  void add(std::integral auto number) { addNumber(number); }
  void add(const std::vector<std::uint64_t>& numbers) {
    for (const std::uint64_t number : numbers) add(number);
  }
  void add(double flops) {
    constexpr int kDigits = 12;
    if (flops < 1e12 && flops == std::floor(flops)) return add(static_cast<std::int64_t>(flops));
    addNumber(flops, std::chars_format::general, kDigits);
  }

  void flush() {
    const std::span<const std::byte> bytes = text_.bytes();
    file_.writeAt(written_, {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    written_ += bytes.size();
    text_.clear();
  }

  std::string rank_;
  support::OutputFile file_;
  support::Parcel text_;
  std::uint64_t written_ = 0;
};

}  // namespace mpitap::replay
