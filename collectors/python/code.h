// What a code object says of its source: the function's name, the file, and each instruction's line.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "collectors/python/interpreter.h"

namespace mpitap::collectors::python {

// Where a string object keeps its characters.
struct Characters {
  Address address;
  std::size_t bytes;
  unsigned width;  // of each, in bytes

  // `header` is the object at `object`, or a copy of its start. Nothing for a subclass of str.
  static std::optional<Characters> of(Address object, Address header, const Layout& layout) {
    const auto state = valueAt<std::uint8_t>(header + kTextStateOffset);
    const unsigned width = state >> 2 & 7;
    const bool compact = (state & 0x20) != 0;
    const bool ascii = (state & 0x40) != 0;
    if (!compact || (width != 1 && width != 2 && width != 4)) return std::nullopt;
    return Characters{object + (ascii ? layout.text.ascii : layout.text.other),
                      valueAt(header + kLengthOffset) * width, width};
  }
};

// The surrogates that stand for a path's undecodable bytes become those bytes again.
std::string toUtf8(std::string_view characters, unsigned width);

struct SourceLine {
  int number;
  std::size_t tableBytes;  // how much of the table decided it
};

// `offset` counts bytes from the first instruction. An instruction without a line takes the one before.
SourceLine lineAt(std::string_view lineTable, int firstLine, std::ptrdiff_t offset, const Layout& layout);

// The interpreter runs code of its own round some calls, such as that of __init__. It has no source.
constexpr bool isTrampoline(int firstLine) { return firstLine == 0; }

}  // namespace mpitap::collectors::python
