// Stacks of numbers in bounded memory. What does not fit goes to a temporary file.
#pragma once

#include <cstdint>
#include <vector>

#include "support/outside_job/scratch_file.h"

namespace mpitap::support {

class SpillStacks {
 public:
  static constexpr std::size_t kMemory = 16 << 20;

  explicit SpillStacks(std::size_t stacks, std::size_t memory = kMemory);

  // Small numbers take less room. Throws if the file cannot be written.
  void push(std::size_t stack, std::uint64_t number);
  // Threads may pop at once, from different stacks.
  std::uint64_t pop(std::size_t stack);
  bool empty(std::size_t stack) const { return stacks_[stack].top.empty() && stacks_[stack].spilled.empty(); }

 private:
  struct Chunk {
    std::uint64_t offset : 44;
    std::uint64_t size : 20;
  };
  struct Stack {
    std::vector<std::uint8_t> top;
    std::vector<Chunk> spilled;
  };

  void spill(Stack& stack);
  void refill(Stack& stack) const;

  std::vector<Stack> stacks_;
  std::size_t chunkSize_;
  ScratchFile file_{"the critical path of a long trace"};
};

}  // namespace mpitap::support
