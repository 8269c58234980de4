// A thread's registers at one moment, and what they tell on this processor.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "collectors/processor.h"

namespace mpitap::collectors {

struct SystemCall {
  static constexpr std::uint64_t kUnknown = ~std::uint64_t{0};  // in place of an argument

  long number;  // negative if unknown
  std::array<std::uint64_t, 5> arguments;
};

struct Registers {
  static Registers ofPerfSample(std::span<const std::uint64_t, processor::kPerfWords> words);
  static Registers ofSignalContext(const void* context);
  static Registers ofBlockedThread(std::uint64_t stack, std::uint64_t instruction) {
    Registers registers;
    registers.set(processor::kStack, stack);
    registers.set(processor::kInstruction, instruction);
    return registers;
  }

  std::uint64_t stack() const { return values[processor::kStack]; }
  std::uint64_t instruction() const { return values[processor::kInstruction]; }
  bool has(int number) const {
    return number >= 0 && number <= processor::kInstruction && (known >> number & 1U) != 0;
  }
  void set(int number, std::uint64_t value) {
    values[number] = value;
    known |= std::uint64_t{1} << number;
  }

  // The call that the thread is in, or has this moment left if `hasReturned`.
  std::optional<SystemCall> systemCall(bool hasReturned) const;
  // The address that the instruction reads or writes, if it may have met a page fault there. A small constant
  // offset is left out, and 0 stands for an address that cannot be told. See also processor::kShowsRetry.
  std::optional<std::uint64_t> faultAddress() const;

  std::array<std::uint64_t, processor::kInstruction + 1> values{};
  std::uint64_t known = 0;
  std::uint64_t flags = 0;
};

}  // namespace mpitap::collectors
