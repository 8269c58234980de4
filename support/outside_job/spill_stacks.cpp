#include "support/outside_job/spill_stacks.h"

#include <algorithm>
#include <bit>

namespace mpitap::support {
namespace {

// A number is groups of seven bits, lowest first. The lowest is marked, so that popping knows its end.
constexpr int kGroupBits = 7;
constexpr std::uint8_t kLowest = 1 << kGroupBits;
constexpr std::size_t kLongestNumber = 10;

}  // namespace

SpillStacks::SpillStacks(std::size_t stacks, std::size_t memory)
    : stacks_(stacks),
      chunkSize_(std::bit_floor(std::clamp<std::size_t>(memory / (stacks + 1), 256, 256 << 10))) {}

void SpillStacks::push(std::size_t stack, std::uint64_t number) {
  std::vector<std::uint8_t>& top = stacks_[stack].top;
  if (top.size() + kLongestNumber > chunkSize_) spill(stacks_[stack]);
  top.push_back(kLowest | number % kLowest);
  while ((number >>= kGroupBits) != 0) top.push_back(number % kLowest);
}

std::uint64_t SpillStacks::pop(std::size_t stack) {
  std::vector<std::uint8_t>& top = stacks_[stack].top;
  if (top.empty()) refill(stacks_[stack]);
  std::uint64_t number = 0;
  for (std::uint8_t group = 0; group < kLowest; top.pop_back()) {
    group = top.back();
    number = number << kGroupBits | group % kLowest;
  }
  return number;
}

void SpillStacks::spill(Stack& stack) {
  stack.spilled.push_back({file_.add(stack.top), stack.top.size()});
  stack.top.clear();
}

void SpillStacks::refill(Stack& stack) const {
  const Chunk chunk = stack.spilled.back();
  stack.spilled.pop_back();
  stack.top.resize(chunk.size);
  file_.read(chunk.offset, stack.top);
}

}  // namespace mpitap::support
