// The recording side's parts that need no MPI.
#include <gtest/gtest.h>
#include <unistd.h>

#include <deque>
#include <map>
#include <random>

#include "recorder/settings.h"
#include "recorder/thread/requests.h"
#include "support/in_job/descriptors.h"

namespace mpitap {
namespace {

using recorder::Pending;
using recorder::RequestTable;

TEST(RequestTable, KeepsAQueueForEachHandleWhileItGrows) {
  std::mt19937 random(7);
  RequestTable table;
  std::map<std::uint64_t, std::deque<std::uint64_t>> expected;
  for (std::uint64_t id = 1; id < 50'000; ++id) {
    const std::uint64_t handle = 64 * (1 + random() % (random() % 2 == 0 ? 3 : 5000));
    auto& queue = expected[handle];
    if (random() % 5 < 3) {
      table.add(handle, &queue, {id, Pending::Other});
      queue.push_back(id);
    } else if (queue.empty()) {
      ASSERT_EQ(table.take(handle, nullptr).kind, Pending::Absent);
    } else {
      ASSERT_EQ(table.take(handle, nullptr).id, queue.front());
      queue.pop_front();
    }
  }
}

TEST(RequestTable, TellsRequestsWithOneHandleApartByTheirVariables) {
  RequestTable table;
  std::array<int, 3> variables{};
  for (std::uint64_t i = 0; i < 3; ++i) table.add(9, &variables[i], {i, Pending::Other});
  EXPECT_EQ(table.take(9, &variables[2]).id, 2);
  table.add(9, &variables[2], {3, Pending::Other});
  EXPECT_EQ(table.take(9, &variables[1]).id, 1);
  EXPECT_EQ(table.take(9, nullptr).id, 0);
  EXPECT_EQ(table.take(9, nullptr).id, 3);
  EXPECT_TRUE(table.empty());
}

TEST(RequestTable, AVariableThatWasReusedHoldsItsLatestRequest) {
  RequestTable table;
  int variable = 0;
  for (std::uint64_t id = 0; id < 100; id += 2) {
    table.add(9, &variable, {id, Pending::Other});
    table.add(9, &variable, {id + 1, Pending::Other});
    ASSERT_EQ(table.take(9, &variable).id, id + 1);
  }
  EXPECT_FALSE(table.hasGuessedRest());
  EXPECT_EQ(table.take(9, nullptr).id, 0);
  EXPECT_TRUE(table.hasGuessedRest());
}

TEST(RequestTable, FindsAVariableAnywhereInALongQueue) {
  std::mt19937 random(11);
  RequestTable table;
  std::vector<int> variables(20'000);
  std::array<std::deque<std::uint64_t>, 2> queues;
  for (std::uint64_t id = 0; id < variables.size();) {
    const std::uint64_t handle = random() % queues.size();
    auto& queue = queues[handle];
    const bool filling = id / 2000 % 2 == 0;  // so that the queues grow long, and run empty
    if (queue.empty() || random() % 10 < (filling ? 7 : 3)) {
      table.add(handle + 1, &variables[id], {id, Pending::Other});
      queue.push_back(id++);
      continue;
    }
    const bool copied = random() % 4 == 0;  // to a variable that the table has not seen
    const auto taken = queue.begin() + static_cast<std::ptrdiff_t>(copied ? 0 : random() % queue.size());
    ASSERT_EQ(table.take(handle + 1, copied ? nullptr : &variables[*taken]).id, *taken);
    queue.erase(taken);
  }
}

TEST(Descriptors, AreClosedWithoutCloseRange) {
  const auto leftOpen = [] {
    constexpr int kFirst = 20;
    constexpr int kEnd = 200;
    for (int descriptor = kFirst - 1; descriptor < kEnd; ++descriptor) dup2(STDERR_FILENO, descriptor);
    support::closeListedDescriptorsFrom(kFirst);
    int count = 0;
    for (int descriptor = kFirst - 1; descriptor < kEnd; ++descriptor) count += close(descriptor) + 1;
    return count;
  };
  EXPECT_EXIT(_exit(leftOpen()), testing::ExitedWithCode(1), "");
}

std::string applySetting(std::string_view variable, std::string_view value, recorder::Settings& into) {
  for (const recorder::Setting& setting : recorder::all()) {
    if (setting.variable == variable) return apply(setting, variable, value, into);
  }
  return "no such setting";
}

TEST(Settings, ReadsSizesAsPeopleTypeThem) {
  const std::map<std::string, std::uint64_t> sizes{
      {"0", 0}, {"512", 512}, {"512B", 512}, {"20k", 20 << 10}, {" 64 MB\r", 64 << 20}, {"1.5GiB", 3 << 29}};
  for (const auto& [text, bytes] : sizes) {
    recorder::Settings read;
    EXPECT_EQ(applySetting("MPITAP_MAX_SIZE", text, read), "");
    EXPECT_EQ(read.maxSize, bytes) << text;
  }
  for (const char* const text : {"", "-1", "M", "1,5G", "5 apples", "1e3", "inf", "nan", "99999999999T"}) {
    recorder::Settings read;
    EXPECT_NE(applySetting("MPITAP_MAX_SIZE", text, read), "") << text;
    EXPECT_EQ(read.maxSize, recorder::Settings{}.maxSize);
  }
}

TEST(Settings, ReadsListsInAnyCaseAndSpacing) {
  recorder::Settings read;
  EXPECT_EQ(applySetting("MPITAP_FORMAT", "Paje, OTF2,paje,\r\n", read), "");
  EXPECT_EQ(read.formats, (std::vector<std::string>{"paje", "otf2"}));
  EXPECT_EQ(applySetting("MPITAP_FORMAT", "otf2,none", read),
            "MPITAP_FORMAT: 'otf2,none' is not valid; give a list of otf2, paje, ti, dot, perfetto, sqlite; "
            "or none");
}

}  // namespace
}  // namespace mpitap
