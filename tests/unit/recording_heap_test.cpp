#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <random>
#include <span>

#include "support/in_job/own_heap.h"

namespace mpitap::support {
namespace {

TEST(OwnHeap, GivesAlignedBlocksThatDoNotOverlap) {
  std::mt19937 random(5);
  std::vector<std::span<std::uint8_t>> blocks(200);
  for (int round = 0; round < 20'000; ++round) {
    const auto mark = static_cast<std::uint8_t>(random() % blocks.size());
    std::span<std::uint8_t>& block = blocks[mark];
    ASSERT_EQ(std::ranges::count(block, mark), std::ssize(block));
    releaseOwn(block.data());
    const std::size_t size = random() % (std::size_t{1} << random() % (round % 50 == 0 ? 18 : 10));
    const std::size_t alignment = std::size_t{16} << random() % 4;
    block = {static_cast<std::uint8_t*>(allocateOwn(size, alignment)), size};
    ASSERT_EQ(reinterpret_cast<std::uintptr_t>(block.data()) % alignment, 0);
    std::ranges::fill(block, mark);
  }
  EXPECT_THROW(allocateOwn(SIZE_MAX - 3, 16), std::bad_alloc);
}

}  // namespace
}  // namespace mpitap::support
