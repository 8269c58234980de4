// Numbers of 1 to 9 bytes. The first byte's trailing zeros give the length, so that neither writing nor
// reading branches on it. Both touch kMaxVarint bytes, whatever the length.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace mpitap::journal {

constexpr std::size_t kMaxVarint = 9;

[[gnu::always_inline]] inline std::uint8_t* putVarint(std::uint8_t* out, std::uint64_t value) {
  if (value >> 56) [[unlikely]] {
    *out = 0;
    std::memcpy(out + 1, &value, sizeof value);
    return out + kMaxVarint;
  }
  // Equals highestBit / 7 for these values.
  const unsigned extra = static_cast<unsigned>(63 ^ std::countl_zero(value | 1)) * 37 >> 8;
  const std::uint64_t word = (value * 2 + 1) << extra;
  std::memcpy(out, &word, sizeof word);
  return out + extra + 1;
}

// For values that nearly always fit one byte.
[[gnu::always_inline]] inline std::uint8_t* putSmallVarint(std::uint8_t* out, std::uint64_t value) {
  if (value >= 0x80) [[unlikely]]
    return putVarint(out, value);
  *out = static_cast<std::uint8_t>(value * 2 + 1);
  return out + 1;
}

[[gnu::always_inline]] inline std::uint64_t takeVarint(const std::uint8_t*& in) {
  std::uint64_t word = 0;
  if (*in == 0) [[unlikely]] {
    std::memcpy(&word, in + 1, sizeof word);
    in += kMaxVarint;
    return word;
  }
  std::memcpy(&word, in, sizeof word);
  const int length = std::countr_zero(word) + 1;
  in += length;
  return word << (64 - 8 * length) >> (64 - 7 * length);
}

constexpr std::uint64_t zigzag(std::int64_t value) {
  return (static_cast<std::uint64_t>(value) << 1) ^ static_cast<std::uint64_t>(value >> 63);
}

constexpr std::int64_t unzigzag(std::uint64_t value) {
  return static_cast<std::int64_t>(value >> 1) ^ -static_cast<std::int64_t>(value & 1);
}

}  // namespace mpitap::journal
