#include "support/outside_job/spill_stacks.h"

#include <algorithm>
#include <bit>

namespace mpitap::support {
namespace {

std::span<std::uint8_t> bytesOf(const Parcel& parcel) {
  return {reinterpret_cast<std::uint8_t*>(parcel.bytes().data()), parcel.bytes().size()};
}

}  // namespace

SpillStacks::SpillStacks(std::size_t stacks, std::size_t memory)
    : stacks_(stacks),
      chunkSize_(std::bit_floor(std::clamp<std::size_t>(memory / (stacks + 1), 256, 256 << 10))) {}

void SpillStacks::spill(Stack& stack) {
  stack.spilled.push_back({file_.add(bytesOf(stack.top)), stack.top.bytes().size()});
  stack.top.clear();
}

void SpillStacks::refill(Stack& stack) const {
  const Chunk chunk = stack.spilled.back();
  stack.spilled.pop_back();
  stack.top.extend(chunk.size);
  file_.read(chunk.offset, bytesOf(stack.top));
}

}  // namespace mpitap::support
