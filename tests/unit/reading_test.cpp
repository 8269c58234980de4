// The way in which a job is read has no part in the result: not the slices, the threads, or the index.
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>

#include "bench/journal_builder.h"
#include "report/views.h"
#include "trace/consistency.h"
#include "trace/matching.h"
#include "trace/open/sources.h"

namespace mpitap::report {
namespace {

namespace fs = std::filesystem;
using bench::kWorldObject;
using bench::Ticks;
using journal::CollectiveKind;
using journal::kAsPosted;
using testing::HasSubstr;

// A ring of ranks. In each step, operations start at random in its first half and end in its second.
class RandomRing {
 public:
  static constexpr int kRanks = 5;
  static constexpr Ticks kStep = 10'000;

  RandomRing(unsigned seed, Ticks steps) : random_(seed) {
    for (int rank = 0; rank < kRanks; ++rank) {
      built_.rank(rank).define(journal::Phase{1, "solve"});
      built_[rank].call("MPI_Init", 0, 100 + rank);
    }
    for (Ticks step = 1; step <= steps; ++step) {
      const auto shape = random_();
      for (int rank = 0; rank < kRanks; ++rank) addStep(rank, step, shape);
    }
    const Ticks end = (steps + 1) * kStep;
    for (int rank = 0; rank < kRanks; ++rank) built_[rank].call("MPI_Finalize", end + rank, end + 100);
    built_.finish();
  }

  const fs::path& folder() const { return built_.folder(); }

 private:
  bench::When shortCall() {
    const Ticks enter = now_ += 1 + random_() % 500;
    return {enter, now_ += 1 + random_() % 200, 1 + random_() % 3};
  }
  bench::When lastCall(Ticks step) {
    return {shortCall().enter, step * kStep + kStep / 2 + random_() % (kStep / 2), 1};
  }

  void addStep(int rank, Ticks step, std::uint64_t shape) {
    bench::ThreadBuilder& thread = built_[rank];
    const int right = (rank + 1) % kRanks;
    const int left = (rank + kRanks - 1) % kRanks;
    now_ = step * kStep;
    if (step % 500 == 100 || step % 500 == 400)
      thread.writer.write(journal::PhaseMark{now_, step % 500 == 100 ? 1U : 0U});
    // One message in a hundred steps is under way for most of them.
    if (step % 100 == 10) slow_[rank] = thread.irecv(shortCall(), journal::kAny, 9);
    if (step % 100 == 20) thread.send(shortCall(), right, 9, 1 << 20);
    if (step % 100 == 90) thread.wait(shortCall(), {}, {{slow_[rank], left, kAsPosted, 1 << 20}});
    if (shape % 5 == 0) {
      const auto kind =
          std::array{CollectiveKind::Allreduce, CollectiveKind::Bcast, CollectiveKind::Scan}[shape / 5 % 3];
      const int root = kind == CollectiveKind::Bcast ? static_cast<int>(step % kRanks) : journal::kNobody;
      thread.collective("MPI_Collective", lastCall(step), {0, kWorldObject, root, 8, 8, 8, kind});
    } else if (shape % 5 == 1) {
      thread.send(shortCall(), left, 1, step).receive(lastCall(step), right, 1, step);
    } else {
      const auto receive = thread.irecv(shortCall(), left, 0);
      const auto send = thread.isend(shortCall(), right, 0, 64);
      if (random_() % 8 == 0) thread.polls("MPI_Test", shortCall(), 20, 1);
      thread.wait(lastCall(step), {send}, {{receive, kAsPosted, kAsPosted, 64}});
    }
  }

  bench::JobBuilder built_{kRanks};
  std::mt19937_64 random_;
  Ticks now_ = 0;
  std::array<bench::OperationId, kRanks> slow_{};
};

std::string jsonOf(const trace::Job& job, const Options& options) {
  std::ostringstream json;
  Results results(job, options);
  std::erase_if(results.problems,
                [](const trace::Problem& note) { return note.text.starts_with("only the time filter"); });
  writeJson(json, results);
  return std::move(json).str();
}

std::string problemsIn(const fs::path& folder) {
  std::string text;
  for (const auto& problem : checkConsistency(trace::Job(folder), trace::Strictness::Unrecorded).problems)
    text += (problem.incomplete ? "lacking: " : "note: ") + problem.text + '\n';
  return text;
}

TEST(Reading, SlicesAndThreadsChangeNoFigure) {
  for (unsigned seed = 0; seed < 3; ++seed) {
    const RandomRing ring(seed, 500);
    const std::string whole = jsonOf(trace::Job(ring.folder(), {.threads = 1}), {.sliceCalls = 1 << 20});
    EXPECT_THAT(whole,
                testing::AllOf(HasSubstr("late_sender"), HasSubstr("\"collective\""), HasSubstr("solve")));
    for (const auto& [threads, calls] : {std::pair(1U, 1U), {1, 37}, {2, 200}, {5, 1000}})
      EXPECT_TRUE(jsonOf(trace::Job(ring.folder(), {.threads = threads}), {.sliceCalls = calls}) == whole)
          << "seed " << seed << ", " << threads << " threads, slices of " << calls;
  }
}

TEST(Reading, AWindowCostsWhatItHoldsAndGivesTheFiguresOfAFullPass) {
  constexpr Ticks kSteps = 40'000;
  const RandomRing ring(7, kSteps);
  const Time from = (kSteps - 3000 + 250) * RandomRing::kStep;  // in a phase, with the slow message under way
  const Options window{.from = from, .until = from + 600 * RandomRing::kStep, .sliceCalls = 1000};
  trace::Job withoutIndex(ring.folder());
  withoutIndex.functions.emplace_back("MPI_Session_init");  // such a job is read from start to end
  const std::string expected = jsonOf(withoutIndex, window);
  const auto expectTheSame = [&](const char* index) {
    const trace::Job job(ring.folder());
    EXPECT_TRUE(jsonOf(job, window) == expected) << index;
    EXPECT_LT(job.bytesRead(), withoutIndex.bytesRead() / 4) << index;
  };
  expectTheSame("made");
  expectTheSame("stored");
  std::fstream(journal::indexPath(journal::journalFolder(ring.folder()), 2)).seekp(60) << "damage";
  expectTheSame("damaged");
}

// Rank 0 makes calls every 100 ns and rank 1 every 200, and then they meet. In a second round rank 1 only
// computes.
class TwoPaces : public testing::Test {
 protected:
  static constexpr Ticks kCalls = 100'000;
  static constexpr Time kMeeting = 200 * kCalls + 1000;

  TwoPaces() {
    const journal::Collective barrier{.root = journal::kNobody, .kind = CollectiveKind::Barrier};
    for (const Ticks rank : {0, 1}) {
      bench::ThreadBuilder& thread = built[static_cast<int>(rank)].call("MPI_Init", 0, 0);
      const Ticks pace = 100 + 100 * rank;
      for (Ticks call = 1; call <= kCalls; ++call) thread.call("MPI_Wtime", call * pace, call * pace + 10);
      thread.collective("MPI_Barrier", {kCalls * pace + 20, kMeeting}, barrier);
      thread.collective("MPI_Barrier", {kMeeting + 10 + 5000 * rank, kMeeting + 6000}, barrier);
      thread.call("MPI_Finalize", kMeeting + 7000, kMeeting + 8000);
    }
  }

  bench::JobBuilder built{2};
};

TEST_F(TwoPaces, TheWindowsPathIsOnTheRankThatIsLateLongAfterIt) {
  const trace::Job job(built.finish());
  const Results results(job, {.from = 1000, .until = 3000});
  EXPECT_EQ(results.profile.ranks[0].onPath, 0);
  EXPECT_EQ(results.profile.ranks[1].onPath, 2000 - 10 * 10);
}

TEST_F(TwoPaces, AfterASkipTheCauseOfAWaitIsKnownAndTheReportSaysWhatItRead) {
  const trace::Job job(built.finish());
  const Results results(job, {.from = kMeeting});
  ASSERT_THAT(results.waits, testing::SizeIs(1));
  EXPECT_EQ(results.waits[0].causeComputing, 5000);
  EXPECT_THAT(results.problems,
              testing::ElementsAre(testing::FieldsAre(HasSubstr("only the time filter's part"), false)));
}

// The parameter says whether rank 0 resumes.
class LongPause : public testing::TestWithParam<bool> {};

TEST_P(LongPause, HoldsUpNoneOfTheOtherRanksOperations) {
  constexpr Ticks kRounds = 2000;
  const journal::Collective barrier{.root = journal::kNobody, .kind = CollectiveKind::Barrier};
  bench::JobBuilder built(2);
  built[0].writer.write(journal::RecordingState{1, journal::Recording::Paused});
  for (Ticks time = 100; time <= 100 * kRounds; time += 100)
    built[1].send({time, time + 1}, 0, 0, 8).collective("MPI_Barrier", {time + 2, time + 3}, barrier);
  built[0].call("MPI_Pcontrol", 200 * kRounds, 200 * kRounds);
  if (GetParam()) {
    built[0].writer.write(journal::Skipped{{kWorldObject, 1, 0}, kRounds, journal::SkippedKind::Receives});
    built[0].writer.write(journal::Skipped{{kWorldObject}, kRounds, journal::SkippedKind::Collectives});
    built[0].writer.write(journal::RecordingState{200 * kRounds, journal::Recording::On});
  }
  const trace::Job job(built.finish());
  support::WorkerGroup alone;
  trace::Slices slices(job, alone, {.calls = 100});
  std::size_t mostAtOnce = 0;
  std::size_t lost = 0;
  for (trace::Matching matching(slices); matching.next();) {
    const std::size_t now = matching.outcomes().lostEnds.size() + matching.outcomes().lostParts.size();
    mostAtOnce = std::max(mostAtOnce, now);
    lost += now;
  }
  EXPECT_EQ(lost, 2 * kRounds);
  EXPECT_LT(mostAtOnce, 500);
}

INSTANTIATE_TEST_SUITE_P(Reading, LongPause, testing::Bool());

// After a silence the slice is long, so the late ranks' first rows are read long before their turn.
TEST(Reading, RowsThatAreReadAheadDoNotShortenTheSlices) {
  constexpr int kRanks = 8;
  constexpr int kCalls = 5000;
  constexpr int kCallsInSlice = 100;
  bench::JobBuilder built(kRanks);
  for (int rank = 0; rank < kRanks; ++rank) {
    built[rank].call("MPI_Init", 0, 100);
    for (journal::Ticks time = 1000; time < 1'000'000'000; time *= 2)
      built[rank].call("MPI_Wait", time, time + 1);
    const journal::Ticks begin = 1'000'000'000 + 100 * kCalls * rank;
    for (journal::Ticks call = 0; call < kCalls; ++call)
      built[rank].call("MPI_Wait", begin + 100 * call, begin + 100 * call + 50);
  }
  const trace::Job job(built.finish());
  support::WorkerGroup alone;
  int count = 0;
  for (trace::Slices slices(job, alone, {.calls = kCallsInSlice}); slices.next();) ++count;
  EXPECT_LT(count, 2 * kRanks * kCalls / kCallsInSlice);
}

TEST(Reading, AFileThatCannotBeReadIsAnErrorAndNoDamage) {
  const RandomRing ring(1, 10);
  const trace::Job job(ring.folder());
  const std::string path = journal::eventsPath(journal::journalFolder(ring.folder()), 3, 0);
  fs::remove(path);
  fs::create_symlink(path, path);  // fails for root too, unlike a file without permissions
  EXPECT_THAT(
      [&] { checkConsistency(job, trace::Strictness::Unrecorded); },
      testing::ThrowsMessage<std::exception>(testing::AllOf(HasSubstr(path), HasSubstr("symbolic links"))));
}

TEST(Reading, WhatOnlyALaterVersionKnowsIsPassedOverWithANote) {
  const RandomRing ring(1, 100);
  ASSERT_EQ(problemsIn(ring.folder()), "");
  const std::string payload = "\xff";  // a definition of kind 127, without fields
  const journal::FrameHeader header{
      journal::kFrameMagic, 1,
      static_cast<std::uint32_t>(journal::hashBytes(std::as_bytes(std::span(payload))))};
  std::ofstream(journal::definitionsPath(journal::journalFolder(ring.folder()), 1), std::ios::app)
          .write(reinterpret_cast<const char*>(&header), sizeof header)
      << payload;
  EXPECT_EQ(problemsIn(ring.folder()),
            "note: rank 1: passed over 1 definition that only a newer mpitap knows\n");
}

}  // namespace
}  // namespace mpitap::report
