#pragma once

#include <cstddef>
#include <cstdint>

namespace mpitap::collectors::processor {

// DWARF's numbers, which are libunwind's too.
constexpr int kFrameBase = 6;
constexpr int kStack = 7;
constexpr int kInstruction = 16;  // the last
constexpr int kLink = -1;         // a call leaves its return address on the stack

constexpr std::size_t kCodeAlignment = 1;

// A flag tells that an instruction has met a fault and is tried again. Long string instructions set it too.
constexpr bool kShowsRetry = true;

// What to ask the kernel for, and how many words a sample then has.
constexpr std::uint64_t kPerfMask = 0xff03ff;
constexpr std::size_t kPerfWords = 18;

// Without the bits that count less than a few nanoseconds, so that most distances take one byte in the
// journal.
[[gnu::always_inline]] inline std::uint64_t readCounter() { return __builtin_ia32_rdtsc() >> 3; }

inline std::uint64_t withoutSignature(std::uint64_t returnAddress) { return returnAddress; }

}  // namespace mpitap::collectors::processor
