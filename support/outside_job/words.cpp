#include "support/outside_job/words.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <array>
#include <cmath>

namespace mpitap::support {
namespace {

// To three figures, in the largest unit that leaves at least 1.
template <std::size_t Count>
std::string inUnits(double value, double step, const std::array<const char*, Count>& units) {
  std::size_t unit = 0;
  for (; unit + 1 < Count && std::abs(value) >= step - 0.5; ++unit) value /= step;
  const double size = std::abs(value);
  const int decimals = unit == 0 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
  return fmt::format("{:.{}f} {}", value, decimals, units[unit]);
}

std::string nounAfter(std::uint64_t count, std::string_view noun) {
  return fmt::format(" {}{}", noun, count == 1 ? "" : "s");
}

}  // namespace

std::string timeWords(std::int64_t time) {
  return time == 0 ? "0 s" : inUnits(static_cast<double>(time), 1000, std::array{"ns", "us", "ms", "s"});
}

std::string percentWords(double fraction) {
  const double size = std::abs(fraction);
  return fmt::format("{:.{}f}%", 100 * fraction, size > 0 && size < 0.0995 ? 1 : 0);
}

std::string bytesWords(double bytes) {
  return inUnits(bytes, 1024, std::array{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"});
}

std::string countWords(std::uint64_t count) { return fmt::format("{}", fmt::group_digits(count)); }

std::string countWords(std::uint64_t count, std::string_view noun) {
  return countWords(count) + nounAfter(count, noun);
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return std::to_string(count) + nounAfter(count, noun);
}

std::string printable(std::string_view text, std::size_t longest) {
  constexpr unsigned kContinuation = 2;  // the top bits of a byte inside a UTF-8 character
  const std::string quoted = fmt::format("{:?}", text);
  std::string plain =
      absl::StrReplaceAll(quoted.substr(1, quoted.size() - 2), {{R"(\\)", R"(\)"}, {R"(\")", "\""}});
  if (plain.size() <= longest) return plain;
  while (longest > 0 && static_cast<unsigned char>(plain[longest]) >> 6 == kContinuation) --longest;
  return plain.substr(0, longest) + "...";
}

}  // namespace mpitap::support
