// With thousands of ranks, each has a few rows in a slice, and they have left the caches by its next turn.
// The processor cannot guess where the next rank's lie, so the loops over ranks tell it.
// GCC drops calls of a function that only prefetches, so any such function must be inlined.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

namespace mpitap::support {

// Only the start of longer rows, since the processor then finds the rest by itself.
template <class Row>
[[gnu::always_inline]] inline void prefetch(std::span<Row> rows) {
  constexpr std::size_t kCacheLine = 64;
  constexpr std::size_t kMostBytes = 4096;
  const std::span bytes = std::as_bytes(rows);
  for (std::size_t at = 0; at < std::min(bytes.size(), kMostBytes); at += kCacheLine)
    __builtin_prefetch(&bytes[at]);
}

template <class Object>
[[gnu::always_inline]] inline void prefetch(const Object* object) {
  prefetch(std::span(object, 1));
}

}  // namespace mpitap::support
