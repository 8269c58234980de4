#include "finalize/repacking.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "bench/journal_builder.h"
#include "journal/format/format.h"

namespace mpitap::finalize {
namespace {

// A tail names places in the events file, which packing would move.
TEST(Repacking, LeavesAJournalThatStillHasATailOrItsCopy) {
  bench::JobBuilder job(1);
  for (bench::Ticks time = 0; time < 8'000'000; time += 10) job[0].send({time, time + 1}, 0, 1, 8);
  const std::string trace = job.finish();
  const std::string folder = journal::journalFolder(trace);
  const auto size = [&] { return std::filesystem::file_size(journal::eventsPath(folder, 0, 0)); };
  const auto plain = size();
  for (const auto pathOf : {journal::tailPath, journal::tailCopyPath}) {
    std::ofstream(pathOf(folder, 0, 0)) << "tail";
    Repacking(trace, 0).publish();
    EXPECT_EQ(size(), plain);
    std::filesystem::remove(pathOf(folder, 0, 0));
  }
  Repacking(trace, 0).publish();
  EXPECT_LT(size(), plain / 2);
}

}  // namespace
}  // namespace mpitap::finalize
