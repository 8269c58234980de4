#include <gtest/gtest.h>

#include "collectors/sampling/timer_source.h"

namespace mpitap {
namespace {

TEST(Timers, AreUsedOnlyWhereTheKernelSendsTheirSignalOutsideSystemCalls) {
  using collectors::timersAreHarmless;
  EXPECT_FALSE(timersAreHarmless("4.18.0-553.el8_10.x86_64", "x86_64"));
  EXPECT_FALSE(timersAreHarmless("5.8.18", "x86_64"));
  EXPECT_TRUE(timersAreHarmless("5.9.0", "x86_64"));
  EXPECT_TRUE(timersAreHarmless("5.15.0-91-generic", "x86_64"));
  EXPECT_FALSE(timersAreHarmless("5.15.0-91-generic", "aarch64"));
  EXPECT_TRUE(timersAreHarmless("5.16.0", "aarch64"));
  EXPECT_TRUE(timersAreHarmless("6.1", "aarch64"));
  EXPECT_FALSE(timersAreHarmless("", "x86_64"));
}

}  // namespace
}  // namespace mpitap
