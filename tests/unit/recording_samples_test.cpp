// Samples of a run that is far too long for their file, as the report reads them.
#include <gmock/gmock.h>

#include <csignal>
#include <filesystem>

#include "bench/journal_builder.h"
#include "recorder/sampling/sample_file.h"
#include "trace/samples/rank_samples.h"
#include "trace/samples/unthinned_size.h"

namespace mpitap::recorder::samples_test {
namespace {

namespace fs = std::filesystem;
using trace::Time;

constexpr Time kPeriod = 320 * journal::Sample::kAgeUnitNs;
constexpr std::uint32_t kPerBatch = 24;
constexpr std::uint32_t kMain = 1;

struct Seen {
  Time time;
  Time length;
  std::uint32_t thread;
  std::string routine;
  std::string file;
  std::vector<std::int64_t> counts;
};

class ThinnedSamples : public testing::Test {
 protected:
  void start(std::uint64_t limit) {
    job_[0].call("MPI_Init", 0, 10);
    job_.rank(0).kill();
    path_ = journal::samplesPath(journal::journalFolder(job_.finish()), 0);
    file_.emplace(names_, SampleFile::Plan{path_, {0, kPeriod}, limit, true});
    addThread(kMain);
  }

  void addThread(std::uint32_t thread) {
    names_.threads[thread] = {{thread, static_cast<int>(thread), "thread", thread == kMain}};
  }

  std::uint32_t routine(const std::string& name) {
    const auto line = static_cast<std::uint32_t>(names_.lines.size() + 1);
    names_.lines.push_back({line, name, "model.c", 1});
    names_.stacks.push_back({0, journal::StackNode::kScript, line});
    return line;
  }

  // Takes turns with the stacks, a period each.
  void addBatch(const std::vector<std::uint32_t>& stacks, std::uint32_t thread = kMain,
                std::uint32_t file = 0) {
    now_ += kPerBatch * kPeriod;
    journal::SampleBatch batch{static_cast<journal::Ticks>(now_)};
    for (std::uint32_t i = 0; i < kPerBatch; ++i) {
      batch.samples.push_back({std::uint64_t{thread} << journal::Sample::kStateBits,
                               (kPerBatch - 1 - i) * 320, stacks[i % stacks.size()], 1, file});
      if (counts_) batch.counts.push_back({7, 1000 * std::int64_t{stacks[i % stacks.size()]}});
    }
    file_->records().add(batch);
    file_->write();
    file_->thinIfFull();
    mostBytes_ = std::max(mostBytes_, fs::file_size(path_));
  }

  std::vector<Seen> read() {
    const trace::Job job(job_.folder());
    const trace::SampledCode code(job);
    trace::RankSamples samples(job, code, 0);
    const auto nameOf = [&](trace::StackId stack) { return code.frames[code.stacks[stack].frame].symbol; };
    std::vector<Seen> all;
    samples.read({.sample =
                      [&](const trace::Sample& one) {
                        all.push_back({one.time,
                                       one.length,
                                       one.thread,
                                       nameOf(one.stack),
                                       std::string(one.file),
                                       {one.counts.begin(), one.counts.end()}});
                      },
                  .fault = [&](const trace::Fault& fault) { faults_.push_back(nameOf(fault.stack)); }});
    EXPECT_FALSE(samples.mayEndEarly);
    remarks_.clear();
    for (const trace::Problem& problem : code.problems) remarks_.push_back(problem.text);
    return all;
  }

  static double timeIn(const std::vector<Seen>& all, const std::string& name, Time from, Time until) {
    Time sum = 0;
    for (const Seen& seen : all) {
      if ((name.empty() || seen.routine == name) && seen.time > from && seen.time <= until)
        sum += seen.length;
    }
    return static_cast<double>(sum);
  }

  bool isCopying() const { return fs::exists(path_ + ".thinning"); }

  // Each batch names a long file of its own.
  void addBatchInNewFile(std::uint32_t stack) {
    const auto id = static_cast<std::uint32_t>(names_.files.size() + 1);
    names_.files.push_back({id, std::string(3000, 'd') + std::to_string(id)});
    addBatch({stack}, kMain, id);
  }

  bench::JobBuilder job_{1};
  std::string path_;
  journal::SampleNames names_;
  std::optional<SampleFile> file_;
  Time now_ = 0;
  bool counts_ = false;  // a period then counts 7, and 1000 times its stack
  std::uintmax_t mostBytes_ = 0;
  std::vector<std::string> faults_;
  std::vector<std::string> remarks_;
};

TEST_F(ThinnedSamples, CoverTheWholeRunInItsTrueSharesAndEndWithAllOfTheNewest) {
  constexpr std::uint64_t kLimit = 256 << 10;
  start(kLimit);
  const std::uint32_t solve = routine("solve");
  const std::uint32_t early = routine("early");
  const std::uint32_t late = routine("late");
  file_->records().add(journal::Fault{1, kMain, SIGSEGV, routine("mended")});
  for (int i = 0; i < 10'000; ++i) addBatch({solve, solve, solve, early});
  const Time half = now_;
  for (int i = 0; i < 10'000; ++i) addBatch({late, solve});

  const std::vector<Seen> all = read();
  EXPECT_LE(mostBytes_, kLimit + kLimit / 16);
  EXPECT_EQ(timeIn(all, "", 0, now_), now_);
  for (int part = 0; part < 20; ++part)
    EXPECT_NEAR(timeIn(all, "", now_ / 20 * part, now_ / 20 * (part + 1)) / now_, 0.05, 0.002);
  EXPECT_NEAR(timeIn(all, "early", 0, half) / half, 0.25, 0.06);
  EXPECT_NEAR(timeIn(all, "late", half, now_) / half, 0.5, 0.06);
  EXPECT_EQ(timeIn(all, "late", 0, half) + timeIn(all, "early", half, now_), 0);
  for (const Seen& seen : std::span(all).last(3000)) ASSERT_EQ(seen.length, kPeriod);
  EXPECT_THAT(faults_, testing::ElementsAre("mended"));
  EXPECT_THAT(remarks_, testing::ElementsAre(testing::HasSubstr("thinned")));
  EXPECT_GT(trace::unthinnedSize(path_), 10 * kLimit);
}

TEST_F(ThinnedSamples, KeepEachRoutinesRateOfCountsAndLeaveOutReadings) {
  start(64 << 10);
  counts_ = true;
  file_->records().add(journal::Counters{{"level", "cells"}});
  file_->records().add(journal::NotACount{"level"});
  const std::vector<std::uint32_t> stacks{routine("sparse"), routine("dense")};
  for (int i = 0; i < 2000; ++i) addBatch(stacks);

  const std::vector<Seen> all = read();
  EXPECT_GT(all.front().length, kPeriod);
  for (const Seen& seen : all) {
    const std::int64_t rate = seen.routine == "dense" ? 2000 : 1000;
    const std::int64_t periods = seen.length / kPeriod;
    ASSERT_THAT(seen.counts, testing::ElementsAre(periods * rate));
  }
}

TEST_F(ThinnedSamples, GoOnWhenNamesFillTheFile) {
  start(64 << 10);
  const std::uint32_t output = routine("output");
  for (int i = 0; i < 500; ++i) addBatchInNewFile(output);
  addBatch({routine("endless")});

  const std::vector<Seen> all = read();
  EXPECT_LE(mostBytes_, 68 << 10);
  EXPECT_EQ(timeIn(all, "", 0, now_), now_);
  EXPECT_EQ(all.back().routine, "endless");
  for (const Seen& seen : all) {
    if (seen.routine != "output") continue;
    ASSERT_EQ(seen.file, names_.files[(seen.time - 1) / (kPerBatch * kPeriod)].path);
  }
}

TEST_F(ThinnedSamples, GoOnWhenThreadsFillTheFile) {
  constexpr std::uint64_t kLimit = 32 << 10;
  start(kLimit);
  const std::uint32_t errand = routine("errand");
  for (std::uint32_t thread = 2; thread < 5000; ++thread) {
    addThread(thread);
    addBatch({errand}, thread);
    names_.threads[thread].hasEnded = true;
  }
  EXPECT_LE(mostBytes_, kLimit + kLimit / 16);
  EXPECT_LT(names_.threads.size(), 1000);
  EXPECT_EQ(timeIn(read(), "errand", 0, now_), now_);
}

TEST_F(ThinnedSamples, AreWholeWhileALargeFileIsCopiedAndAfterwards) {
  constexpr std::uint64_t kLimit = 6 << 20;
  start(kLimit);
  const std::uint32_t output = routine("output");
  while (!isCopying()) addBatchInNewFile(output);
  while (isCopying()) {
    ASSERT_LE(fs::file_size(path_) + fs::file_size(path_ + ".thinning"), kLimit / 5 * 8);
    ASSERT_EQ(timeIn(read(), "output", 0, now_), now_);
    addBatchInNewFile(output);
  }
  EXPECT_LE(fs::file_size(path_), kLimit / 2);
  EXPECT_EQ(timeIn(read(), "output", 0, now_), now_);
}

TEST_F(ThinnedSamples, DoNotBringADeletedFileBack) {
  start(4096);
  fs::remove(path_);
  for (int i = 0; i < 200; ++i) file_->records().add(journal::Usage{});
  file_->records().add(journal::Note{journal::NoteKind::Remark, std::string(1000, 'n')});
  file_->write();
  file_->thinIfFull();
  EXPECT_TRUE(file_->failure());
  EXPECT_FALSE(fs::exists(path_) || isCopying());
}

}  // namespace
}  // namespace mpitap::recorder::samples_test
