// Hashes of single words, cheap enough for every call.
#pragma once

#include <cstddef>
#include <cstdint>

namespace mpitap::support {

constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

// An index into a table of 2^bits slots.
constexpr std::size_t slotOf(std::uint64_t key, int bits) { return key * kGoldenRatio >> (64 - bits); }

// Adds a word to a hash; the order of words matters.
constexpr std::uint64_t mixed(std::uint64_t hash, std::uint64_t word) {
  const auto product =
      static_cast<__uint128_t>((hash + kGoldenRatio) ^ (word * kGoldenRatio)) * 0xd6e8feb86659fd93;
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
}

}  // namespace mpitap::support
