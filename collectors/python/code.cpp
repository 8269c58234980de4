#include "collectors/python/code.h"

#include <algorithm>

namespace mpitap::collectors::python {
namespace {

// Six bits a byte, the lowest first. The lowest of all is the sign.
int signedVarint(std::string_view bytes) {
  std::uint32_t value = 0;
  for (std::size_t i = 0; i < std::min<std::size_t>(bytes.size(), 5); ++i) {
    value |= static_cast<std::uint32_t>(bytes[i] & 0x3f) << (6 * i);
    if ((bytes[i] & 0x40) == 0) break;
  }
  const auto size = static_cast<int>(value >> 1);
  return (value & 1) != 0 ? -size : size;
}

// The table has pairs of bytes: a step in the instructions, and a signed step in the lines. In 3.9 the line
// changes after those instructions, and in 3.10 before them, where -128 stands for no line.
SourceLine lineInPairs(std::string_view lineTable, int firstLine, std::ptrdiff_t offset, Layout::Era era) {
  int line = firstLine;
  std::size_t at = 0;
  while (offset >= 0 && at + 2 <= lineTable.size()) {
    offset -= static_cast<std::uint8_t>(lineTable[at]);
    const int step = (static_cast<std::uint8_t>(lineTable[at + 1]) ^ 0x80) - 0x80;
    if (era == Layout::Python39 ? offset >= 0 : step != -128) line += step;
    at += 2;
  }
  return {line > 0 ? line : firstLine, at};
}

}  // namespace

std::string toUtf8(std::string_view characters, unsigned width) {
  std::string text;
  for (std::size_t at = 0; at + width <= characters.size(); at += width) {
    std::uint32_t point = 0;
    std::memcpy(&point, &characters[at], width);
    if (point < 0x80 || (point >= 0xdc80 && point <= 0xdcff)) {
      text += static_cast<char>(point);
      continue;
    }
    const int following = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    text += static_cast<char>(0xff80 >> following | point >> (6 * following));
    for (int i = following - 1; i >= 0; --i) text += static_cast<char>(0x80 | (point >> (6 * i) & 0x3f));
  }
  return text;
}

// Only an entry's first byte has its top bit set. It holds the entry's form and how many instructions it
// covers.
SourceLine lineAt(std::string_view lineTable, int firstLine, std::ptrdiff_t offset, const Layout& layout) {
  if (layout.hasFrameObjects()) return lineInPairs(lineTable, firstLine, offset, layout.era);
  constexpr int kSameLine = 10;  // and the next two forms are one and two lines on
  constexpr int kNoColumns = 13;
  constexpr int kLong = 14;
  std::int64_t line = firstLine;
  std::size_t at = 0;
  while (offset >= 0 && at < lineTable.size()) {
    const auto first = static_cast<std::uint8_t>(lineTable[at++]);
    const int form = first >> 3 & 0xf;
    if (form == kNoColumns || form == kLong) line += signedVarint(lineTable.substr(at));
    if (form > kSameLine && form < kNoColumns) line += form - kSameLine;
    offset -= static_cast<std::ptrdiff_t>(((first & 7) + 1) * kInstructionSize);
    while (at < lineTable.size() && (lineTable[at] & 0x80) == 0) ++at;
  }
  return {line > 0 ? static_cast<int>(line) : firstLine, at};
}

}  // namespace mpitap::collectors::python
