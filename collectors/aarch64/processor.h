#pragma once

#include <cstddef>
#include <cstdint>

namespace mpitap::collectors::processor {

// DWARF's numbers, which are libunwind's too.
constexpr int kFrameBase = 29;
constexpr int kLink = 30;  // where a call leaves its return address
constexpr int kStack = 31;
constexpr int kInstruction = 32;  // the last

constexpr std::size_t kCodeAlignment = 4;

// No register tells that an instruction has met a fault, so any load or store may have.
constexpr bool kShowsRetry = false;

// What to ask the kernel for, and how many words a sample then has.
constexpr std::size_t kPerfWords = kInstruction + 1;
constexpr std::uint64_t kPerfMask = (std::uint64_t{1} << kPerfWords) - 1;

inline int fineCounterBits = 0;  // counters run at anything from 25 MHz to over 1 GHz

// Without the bits that count less than a few nanoseconds, so that most distances take one byte in the
// journal.
[[gnu::always_inline]] inline std::uint64_t readCounter() {
  std::uint64_t count = 0;
  asm volatile("mrs %0, cntvct_el0" : "=r"(count));
  return count >> fineCounterBits;
}

// "hint 7" is "xpaclri", which does nothing where return addresses are not signed.
inline std::uint64_t withoutSignature(std::uint64_t returnAddress) {
  asm("mov x30, %0; hint 7; mov %0, x30" : "+r"(returnAddress) : : "x30");
  return returnAddress;
}

}  // namespace mpitap::collectors::processor
