#include "collectors/sampling/signing_rules.h"

#include <array>
#include <string_view>

namespace mpitap::collectors {
namespace {

constexpr std::uint8_t kNegateSigning = 0x2d;

// The operands of DWARF's rules for call frames: a digit is so many bytes, "n" a number of varying length,
// and "b" a block that begins with its length.
std::string_view operandsOfRule(std::uint8_t code) {
  constexpr std::array<std::string_view, 0x17> kOfPlain{"",   "8",  "1",  "2", "4",  "nn", "n", "n",
                                                        "n",  "nn", "",   "",  "nn", "n",  "n", "b",
                                                        "nb", "nn", "nn", "n", "nn", "nn", "nb"};
  constexpr std::uint8_t kArgumentsSize = 0x2e;
  if (code < kOfPlain.size()) return kOfPlain[code];
  return code >> 6 == 2 || code == kArgumentsSize ? "n" : "";
}

}  // namespace

void SigningRules::find(std::uintptr_t begin, std::uintptr_t end, const ReadWord& readWord) {
  places_.clear();
  std::uintptr_t at = begin;
  const auto nextByte = [&] {
    const std::uintptr_t within = at % sizeof(std::uint64_t);
    const std::optional<std::uint64_t> word = readWord(at - within);
    at = word ? at + 1 : end;
    return static_cast<std::uint8_t>(word.value_or(0) >> 8 * within);
  };
  const auto nextNumber = [&] {
    std::uint32_t number = 0;
    for (unsigned shift = 0; at < end; shift += 7) {
      const std::uint8_t byte = nextByte();
      if (shift < 32) number |= (byte & 0x7fU) << shift;
      if (byte < 0x80) break;
    }
    return number;
  };
  while (at < end) {
    const std::uint8_t code = nextByte();
    if (code == kNegateSigning) places_.push_back(at - 1);
    for (const char operand : operandsOfRule(code)) {
      const std::uint32_t size = operand > '9' ? nextNumber() : operand - '0';
      if (operand != 'n') at += size;
    }
  }
}

std::uint64_t SigningRules::hiddenIn(std::uintptr_t address, std::uint64_t word) const {
  for (const std::uintptr_t place : places_) {
    if (place - address < sizeof word) word &= ~(std::uint64_t{0xff} << 8 * (place - address));
  }
  return word;
}

}  // namespace mpitap::collectors
