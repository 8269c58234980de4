// Stacks of numbers in bounded memory. What does not fit goes to a temporary file.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "support/outside_job/parcel.h"
#include "support/outside_job/scratch_file.h"

namespace mpitap::support {

class SpillStacks {
 public:
  static constexpr std::size_t kMemory = 16 << 20;

  explicit SpillStacks(std::size_t stacks, std::size_t memory = kMemory);

  // Small numbers take less room. Throws if the file cannot be written.
  [[gnu::always_inline]] void push(std::size_t stack, std::uint64_t number) {
    Parcel& top = stacks_[stack].top;
    if (top.bytes().size() + kLongestNumber > chunkSize_) [[unlikely]]
      spill(stacks_[stack]);
    std::byte* end = top.room(chunkSize_ - top.bytes().size());  // so that it never grows past that
    *end++ = std::byte(kLowest | number % kLowest);
    while ((number >>= kGroupBits) != 0) *end++ = std::byte(number % kLowest);
    top.endAt(end);
  }
  // Threads may pop at once, from different stacks.
  [[gnu::always_inline]] std::uint64_t pop(std::size_t stack) {
    Parcel& top = stacks_[stack].top;
    if (top.bytes().empty()) [[unlikely]]
      refill(stacks_[stack]);
    std::byte* end = std::to_address(top.bytes().end());
    std::uint64_t number = 0;
    for (unsigned group = 0; group < kLowest;) {
      group = std::to_integer<unsigned>(*--end);
      number = number << kGroupBits | group % kLowest;
    }
    top.endAt(end);
    return number;
  }
  bool empty(std::size_t stack) const {
    return stacks_[stack].top.bytes().empty() && stacks_[stack].spilled.empty();
  }

 private:
  // A number is groups of seven bits, lowest first. The lowest is marked, so that popping knows its end.
  static constexpr int kGroupBits = 7;
  static constexpr unsigned kLowest = 1 << kGroupBits;
  static constexpr std::size_t kLongestNumber = 10;

  struct Chunk {
    std::uint64_t offset : 44;
    std::uint64_t size : 20;
  };
  struct Stack {
    Parcel top;
    std::vector<Chunk> spilled;
  };

  void spill(Stack& stack);
  void refill(Stack& stack) const;

  std::vector<Stack> stacks_;
  std::size_t chunkSize_;
  ScratchFile file_{"the critical path of a long trace"};
};

}  // namespace mpitap::support
