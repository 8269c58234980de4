#include "replay/simgrid/lines.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "support/outside_job/words.h"
#include "trace/problems.h"

namespace mpitap::replay {
namespace {

constexpr std::size_t kChunk = 32 << 10;
constexpr std::size_t kLongestLine = 16 << 20;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kBlanks = " \t\f\v";

}  // namespace

Lines::Lines(std::filesystem::path path, Position from) : path_(std::move(path)), ahead_(from) {}

std::optional<std::string_view> Lines::next() {
  while (std::optional<std::string_view> line = nextRaw()) {
    // Files that were joined have one in the middle.
    if (line->starts_with(kByteOrderMark)) line->remove_prefix(kByteOrderMark.size());
    const std::size_t first = line->find_first_not_of(kBlanks);
    if (first == std::string_view::npos || (*line)[first] == '#') continue;
    return line->substr(first, line->find_last_not_of(kBlanks) + 1 - first);
  }
  return std::nullopt;
}

std::optional<std::string_view> Lines::nextRaw() {
  std::size_t length = 0;
  do {
    const auto start = buffer_.begin() + static_cast<std::ptrdiff_t>(used_);
    length = std::find_if(start + static_cast<std::ptrdiff_t>(length), buffer_.end(),
                          [](char c) { return c == '\n' || c == '\r'; }) -
             start;
  } while (used_ + length + 2 > buffer_.size() && refill());  // a line's end may be two bytes
  const std::string_view rest = std::string_view(buffer_).substr(used_);
  if (rest.empty()) return std::nullopt;
  const std::size_t taken = std::min(length + (rest.substr(length, 2) == "\r\n" ? 2 : 1), rest.size());
  position_ = ahead_;
  ahead_ = {ahead_.offset + taken, ahead_.line + 1};
  used_ += taken;
  return rest.substr(0, length);
}

bool Lines::refill() {
  buffer_.erase(0, std::exchange(used_, 0));
  const std::size_t kept = buffer_.size();
  if (kept > kLongestLine) {
    throw std::runtime_error(placeIn(path_, ahead_.line) + ": the line is longer than 16 MiB");
  }
  std::ifstream file(path_, std::ios::binary);
  if (!file)
    throw std::system_error(errno, std::generic_category(), fmt::format("cannot read {:?}", path_.string()));
  buffer_.resize(kept + kChunk);
  file.seekg(static_cast<std::streamoff>(ahead_.offset + kept)).read(buffer_.data() + kept, kChunk);
  if (file.bad()) throw std::runtime_error(fmt::format("cannot read {:?}", path_.string()));
  buffer_.resize(kept + file.gcount());
  if (buffer_.find('\0', kept) != std::string::npos) {
    throw std::runtime_error(placeIn(path_, ahead_.line) +
                             ": the file is binary, compressed or UTF-16; save it as plain UTF-8 text");
  }
  return buffer_.size() > kept;
}

std::string placeIn(const std::filesystem::path& file, std::uint64_t line) {
  return fmt::format("{}:{}", support::printable(file.string()), line);
}

}  // namespace mpitap::replay
