#include <gtest/gtest.h>

#include "recorder/output/room.h"

namespace mpitap::recorder {
namespace {

constexpr std::uint64_t kGiB = std::uint64_t{1} << 30;

TEST(RoomPlan, KeepsAJobOfAnySizeUnderSixteenGiBByDefault) {
  for (const int ranks : {1, 8, 100, 10'000}) {
    const RoomPlan plan = RoomPlan::make({}, ranks, std::nullopt);
    EXPECT_EQ(plan.folder, 16 * kGiB);
    EXPECT_LE((plan.events + plan.samples / 5 * 8) * ranks, 12 * kGiB);
    EXPECT_EQ(plan.events == kGiB, ranks <= 8);
  }
}

TEST(RoomPlan, TakesLittleOfTheFreeRoomUnlessTheUserNamesASize) {
  EXPECT_EQ(RoomPlan::make({}, 2, 32 * kGiB).folder, kGiB);
  EXPECT_EQ(RoomPlan::make({.maxTotal = 100 * kGiB}, 2, 32 * kGiB).folder, 8 * kGiB);
}

TEST(RoomPlan, GivesEachRankTheSizeThatTheUserNamesIfTheDiskHasIt) {
  const Settings settings{.maxSize = 2 * kGiB, .maxSizeIsNamed = true};
  EXPECT_EQ(RoomPlan::make(settings, 1000, 100'000 * kGiB).events, 2 * kGiB);
  EXPECT_EQ(RoomPlan::make(settings, 1000, 8000 * kGiB).events, kGiB);
}

}  // namespace
}  // namespace mpitap::recorder
