#include "support/in_job/escape.h"

#include <algorithm>

namespace mpitap::support {
namespace {

// The length of the printable character that `text` begins with, or 0.
std::size_t printableLength(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= ' ' && lead != 0x7f ? 1 : 0;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const std::size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  if (text.size() < length) return 0;
  char32_t code = lead & (0x7fU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3fU);
  }
  const char32_t least = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;
  const bool reserved = (code >= 0xd800 && code < 0xe000) || code == 0xfffe || code == 0xffff;
  return code >= least && code <= 0x10ffff && !reserved ? length : 0;
}

std::string hexEscape(unsigned char byte) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  return {'\\', 'x', kDigits[byte >> 4], kDigits[byte & 15]};
}

}  // namespace

std::string legible(std::string_view text, std::string_view allowed) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = allowed.find(text[0]) != std::string_view::npos ? 1 : printableLength(text);
    result += length > 0 ? text.substr(0, length) : hexEscape(text[0]);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::string shellWord(std::string_view text) {
  constexpr const char* kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+,-./:=@_";
  if (!text.empty() && text.find_first_not_of(kPlain) == std::string_view::npos) return std::string(text);
  const bool needsEscapes = legible(text) != text;
  std::string quoted;
  for (const char letter : text) {
    if (needsEscapes && (letter == '\'' || letter == '\\')) quoted += '\\';
    quoted += !needsEscapes && letter == '\'' ? std::string(R"('\'')") : std::string(1, letter);
  }
  return (needsEscapes ? "$'" : "'") + legible(quoted) + '\'';
}

}  // namespace mpitap::support
