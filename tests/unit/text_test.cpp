#include "support/in_job/text.h"

#include <gtest/gtest.h>

namespace mpitap::support {
namespace {

TEST(Durations, AreReadAsUsersTypeThem) {
  for (const char* const text :
       {"90", "90s", " 1M 30 S\r", "1.5m", "+90000ms", "9e1", "0.025h", "90000000 µs"})
    EXPECT_EQ(parseDuration(text), 90'000'000'000) << text;
  EXPECT_EQ(parseDuration("123456789012345ns"), 123'456'789'012'345);
  EXPECT_EQ(parseDuration("1d 12h"), 129'600'000'000'000);
  for (const char* const text : {"", "s", "-1s", "1m-1s", "1m30", "1w", "nan", "infs", "1,5s", "1e9h"})
    EXPECT_EQ(parseDuration(text), std::nullopt) << text;
}

}  // namespace
}  // namespace mpitap::support
