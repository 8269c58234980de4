#include "collectors/python/own_stack.h"

#include <algorithm>
#include <string_view>

#include "collectors/python/code.h"

namespace mpitap::collectors::python {
namespace {

constexpr std::size_t kComparedTableBytes = 1024;

std::string_view bytesAt(Address address, std::size_t size) {
  return {reinterpret_cast<const char*>(address), size};  // NOLINT(*-int-to-ptr)
}

std::string_view lineTableOf(Address code, const Layout& layout) {
  const Address table = valueAt(code + layout.code.lineTable);
  return bytesAt(table + kBytesOffset, valueAt(table + kLengthOffset));
}

// `member` is the address of a pointer to a string.
Characters charactersAt(Address member, const Layout& layout) {
  const Address text = valueAt(member);
  return Characters::of(text, text, layout).value_or(Characters{text, 0, 1});
}

std::string_view storedText(Address member, const Layout& layout) {
  const Characters characters = charactersAt(member, layout);
  return bytesAt(characters.address, characters.bytes);
}

std::string utf8Text(Address member, const Layout& layout) {
  return toUtf8(storedText(member, layout), charactersAt(member, layout).width);
}

}  // namespace

PythonFrame describe(const Activation& activation, const Layout& layout) {
  const Address code = activation.code;
  const int firstLine = valueAt<int>(code + layout.code.firstLine);
  if (isTrampoline(firstLine)) return {};
  return {utf8Text(code + layout.code.name, layout), utf8Text(code + layout.code.file, layout),
          lineAt(lineTableOf(code, layout), firstLine, activation.offset, layout).number};
}

CodeIdentity::CodeIdentity(const Activation& activation, const Layout& layout)
    : code_(activation.code), firstLine_(valueAt<int>(code_ + layout.code.firstLine)) {
  if (layout.code.version) version_ = valueAt<std::uint32_t>(code_ + *layout.code.version);
  if (version_ != 0) return;
  name_ = storedText(code_ + layout.code.name, layout);
  file_ = storedText(code_ + layout.code.file, layout);
  const std::string_view table = lineTableOf(code_, layout);
  const std::size_t end = lineAt(table, firstLine_, activation.offset, layout).tableBytes;
  tableSize_ = table.size();
  tableStart_ = end - std::min(end, kComparedTableBytes);
  table_ = table.substr(tableStart_, end - tableStart_);
}

bool CodeIdentity::hasSameSource(const Layout& layout) const {
  const std::string_view table = lineTableOf(code_, layout);
  return valueAt<int>(code_ + layout.code.firstLine) == firstLine_ && table.size() == tableSize_ &&
         storedText(code_ + layout.code.name, layout) == name_ &&
         storedText(code_ + layout.code.file, layout) == file_ &&
         table.substr(tableStart_, table_.size()) == table_;
}

}  // namespace mpitap::collectors::python
