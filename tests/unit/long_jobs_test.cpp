// The diagnosis of jobs that did not finish or have gaps, in traces that are worked out on paper.
#include <gmock/gmock.h>

#include "report/cause_words.h"
#include "report/opening.h"
#include "simulated_job.h"

namespace mpitap::report {
namespace {

using testing::HasSubstr;
using testing::StartsWith;
using tests::kMillisecond;

class KilledJob : public testing::Test {
 protected:
  // Rank 1 takes so many milliseconds for what rank 0 does in 10.
  void run(double slower) {
    for (int step = 0; step < 50; ++step) job_.work({10, slower}, {{"main", "solve"}}), job_.meet();
  }

  // Rank 0 loops for a minute, while rank 1 waits for its message.
  void hang() {
    job_.rank(1)
        .thread()
        .enter("MPI_Recv", job_.now(1))
        .writer.post({bench::kWorldObject, 0, 0}, journal::Mode::Standard, false);
    job_.work({60'000}, {{"main", "endless"}});
    job_.work({0, 60'000}, {{"main", "MPI"}});
  }

  const Results& kill(Options options = {}) {
    job_.kill();
    return job_.analyse(std::move(options));
  }

  tests::SimulatedJob job_{2, {.samplePeriod = 9'970'001}};
};

TEST_F(KilledJob, LeadsWithItsCauseIfItWasMoving) {
  run(30);
  const Results& report = kill();
  EXPECT_THAT(summaryWords(report),
              testing::AllOf(StartsWith("The job did not finish, or has not yet. Rank 1 spends"),
                             HasSubstr("in solve"), HasSubstr("the run so far would be 33% shorter")));
  EXPECT_EQ(report.steps.value().lengths.count, 50);
}

TEST_F(KilledJob, IsDiagnosedUpToItsStandstillAndLeadsWithThat) {
  run(30), hang();
  const Results& report = kill({.whatIf = {{Supposition::Of::Routine, "solve", 0.5}}});
  ASSERT_EQ(report.diagnosis.causes.size(), 1);
  EXPECT_THAT(causeLines(report)[0], testing::AllOf(StartsWith("Rank 1 spends"),
                                                    HasSubstr("the run up to 1.50 s would be 33% shorter")));
  EXPECT_NEAR(report.whatIf.value(), 750 * kMillisecond, 30 * kMillisecond);
  EXPECT_LT(summaryWords(report).find("endless"), summaryWords(report).find("solve"));
  EXPECT_GT(report.elapsed(), 60'000 * kMillisecond);
}

TEST_F(KilledJob, HasNoCauseInItsStandstillAndIsNotHealthy) {
  run(10), hang();
  const Diagnosis& diagnosis = kill().diagnosis;
  EXPECT_THAT(diagnosis.causes, testing::IsEmpty());
  EXPECT_EQ(diagnosis.unknown, Undiagnosed::Failed);
}

TEST_F(KilledJob, MayBeHealthy) {
  run(10);
  const Diagnosis& diagnosis = kill().diagnosis;
  EXPECT_THAT(diagnosis.causes, testing::IsEmpty());
  EXPECT_EQ(diagnosis.unknown, std::nullopt);
}

// Times are milliseconds.
class JobWithGaps : public testing::Test {
 protected:
  using Step = std::function<void(int number)>;

  void start(int ranks, tests::Machine machine = {.samplePeriod = 997'001}) { job_.emplace(ranks, machine); }

  // The ranks only count their calls from one step until another.
  void run(int steps, int firstCounted, int firstRecorded, const Step& step) {
    for (int number = 0; number < steps; ++number) {
      for (int rank = 0; rank < job_->ranks(); ++rank) {
        if (number == firstCounted) job_->pause(rank);
        if (number == firstRecorded) job_->resume(rank);
      }
      step(number);
    }
  }

  // Rank 1 has more chemistry.
  void step(double chemistry) {
    job_->work({10, 10}, {{"main", "advect"}}), job_->work({2, chemistry}, {{"main", "chemistry"}});
    job_->meet();
  }

  const Results& analyse(Options options = {}) { return *(report_ = &job_->analyse(std::move(options))); }
  double shareOfRun(Time time) const { return share(time, report_->elapsed()); }

  // The only one, whose kind and ranks must be these.
  const RootCause& cause(CauseKind kind, const std::vector<Rank>& ranks, Options options = {}) {
    const std::vector<RootCause>& causes = analyse(std::move(options)).diagnosis.causes;
    EXPECT_THAT(causes, testing::ElementsAre(testing::AllOf(testing::Field(&RootCause::kind, kind),
                                                            testing::Field(&RootCause::ranks, ranks))))
        << testing::PrintToString(causeLines(*report_));
    return causes.at(0);
  }

  std::optional<tests::SimulatedJob> job_;
  const Results* report_ = nullptr;
};

TEST_F(JobWithGaps, ShowsNoCountedCallAsComputing) {
  for (const bench::Ticks period : {0, 997'001}) {
    start(1, {.latency = 8 * kMillisecond, .samplePeriod = period});
    job_->markPhase(true);
    run(200, 10, 190, [&](int) { job_->work({2}), job_->meet(); });
    job_->markPhase(false);
    EXPECT_EQ(analyse().mean.computing, 400 * kMillisecond);
    EXPECT_EQ(report_->criticalPath, 200 * kMillisecond);
    EXPECT_EQ(report_->profile.regions.at(0).time.total, 36 * kMillisecond);
    EXPECT_FALSE(report_->phases.at(0).hasEfficiency);
    EXPECT_EQ(analyse({.from = 50 * kMillisecond}).mean.computing, 390 * kMillisecond);
    EXPECT_EQ(analyse({.phase = 0}).mean.unknown, 1800 * kMillisecond);

    const TimeBreakdown& half = analyse({.until = 1000 * kMillisecond}).mean;
    EXPECT_NEAR(shareOfRun(half.computing), period > 0 ? 0.2 : 0.02, 0.01);
    EXPECT_EQ(half.unknown, period > 0 ? 0 : 900 * kMillisecond);
    EXPECT_EQ(report_->hasEfficiencies(), period > 0);
    EXPECT_EQ(report_->diagnosis.unknown == Undiagnosed::Unrecorded, period == 0);
  }
}

TEST_F(JobWithGaps, GetsAnEstimateFromTotalsAndSamples) {
  start(2);
  run(100, 0, -1, [&](int) { step(22); });
  const RootCause& found = cause(CauseKind::Imbalance, {1});
  EXPECT_NEAR(shareOfRun(found.gain), 10.0 / 32, 0.01);
  EXPECT_NEAR(shareOfRun(found.removedGain), 20.0 / 32, 0.01);
  EXPECT_EQ(found.since, std::nullopt);
  EXPECT_THAT(summaryWords(*report_), testing::AllOf(HasSubstr("in chemistry"), HasSubstr("is an estimate")));
  const Results& faster = analyse({.whatIf = {{Supposition::Of::Routine, "chemistry", 0.5}}});
  EXPECT_NEAR(shareOfRun(faster.whatIf.value()), 21.0 / 32, 0.01);
}

TEST_F(JobWithGaps, GetsAnImbalanceFromTotalsAlone) {
  start(2, {});
  run(100, 0, -1, [&](int) { step(22); });
  EXPECT_NEAR(cause(CauseKind::Imbalance, {1}).gain, 1000 * kMillisecond, kMillisecond);
}

TEST_F(JobWithGaps, HasAFlawThatLiesOnlyInTheGapWithItsTimesAndTheRecordedSteps) {
  start(2);
  run(300, 20, 280, [&](int number) { step(number >= 120 && number < 180 ? 22 : 2); });
  const RootCause& found = cause(CauseKind::Imbalance, {1});
  EXPECT_NEAR(shareOfRun(found.gain), 600.0 / 4800, 0.01);
  EXPECT_NEAR(shareOfRun(found.since.value()), 0.3, 0.04);
  EXPECT_NEAR(shareOfRun(found.until.value()), 0.7, 0.04);
  EXPECT_EQ(found.code.value().symbol, "chemistry");
  EXPECT_EQ(report_->steps.value().lengths.count, 40);
  EXPECT_EQ(report_->steps->lengths.most, 12 * kMillisecond);
}

TEST_F(JobWithGaps, HasOutputThatBeginsInTheGapAsItsOnlyCause) {
  start(3);
  run(200, 10, 190, [&](int number) {
    job_->work({10, 10, 10});
    job_->work({number < 100 ? 0.0 : 20.0}, {{"main", "save"}, journal::ThreadState::FileIo, "out.dat"});
    job_->meet();
  });
  const RootCause& found = cause(CauseKind::Io, {0});
  EXPECT_NEAR(shareOfRun(found.gain), 0.5, 0.03);
  EXPECT_NEAR(shareOfRun(found.since.value()), 0.25, 0.04);
}

TEST_F(JobWithGaps, IsHealthyThoughItsRanksHaveTheirGapsAtOtherTimes) {
  start(2);
  for (int number = 0; number < 100; ++number) {
    if (number == 10 || number == 40) job_->pause(number == 10 ? 0 : 1);
    if (number == 60 || number == 90) job_->resume(number == 60 ? 0 : 1);
    step(2);
  }
  EXPECT_THAT(causeLines(analyse()), testing::IsEmpty());
  EXPECT_EQ(report_->diagnosis.unknown, std::nullopt);
  EXPECT_EQ(report_->diagnosis.inGaps, 80 * 12 * kMillisecond);
}

TEST_F(JobWithGaps, CountsNoTimeTwiceWhereOneRankGoesOnRecording) {
  start(2);
  job_->pause(0);
  run(100, -1, -1, [&](int) { step(22); });
  EXPECT_NEAR(cause(CauseKind::Imbalance, {1}).gain, 1000 * kMillisecond, 30 * kMillisecond);
}

TEST_F(JobWithGaps, TakesWhatOnlyEventsShowFromTheRecordedSteps) {
  const Step inTurns = [&](int) { job_->work({5, 0}), job_->pass(0, 1), job_->work({0, 5}), job_->meet(); };
  start(2);
  run(300, 10, 290, inTurns);
  EXPECT_NEAR(cause(CauseKind::Serialisation, {0, 1}).gain, 1500 * kMillisecond, 60 * kMillisecond);

  start(2);
  run(300, 10, 290, [&](int number) {
    job_->work({2.0 + number % 2 * 8, 10.0 - number % 2 * 8}), job_->meet();
  });
  EXPECT_NEAR(cause(CauseKind::Imbalance, {0, 1}).gain, 1200 * kMillisecond, 60 * kMillisecond);

  start(2);
  run(300, 0, -1, inTurns);
  EXPECT_THAT(causeLines(analyse()), testing::IsEmpty());
  EXPECT_EQ(report_->diagnosis.unknown, Undiagnosed::Unexplained);
}

TEST_F(JobWithGaps, TellsSmallMessagesFromLongWaitsByTheTotals) {
  start(2, {.latency = 5000});
  run(1000, 0, -1, [&](int) { job_->work({0.005, 0.005}), job_->meet(); });
  EXPECT_NEAR(cause(CauseKind::SmallMessages, {0, 1}).gain, 5 * kMillisecond, 100'000);

  start(2);
  run(300, 0, -1, [&](int number) {
    job_->work({2.0 + number % 2 * 8, 10.0 - number % 2 * 8}), job_->meet();
  });
  EXPECT_THAT(causeLines(analyse()), testing::IsEmpty());
}

// A day in steps of about four minutes, of which only the first and the last few are recorded.
TEST_F(JobWithGaps, FindsOneRankOfManyThatBecomesSlowLateInADay) {
  constexpr int kRanks = 200;
  constexpr Time kHour = 3'600'000 * kMillisecond;
  for (const bool flawed : {true, false}) {
    start(kRanks, {.latency = 20'000 * kMillisecond, .samplePeriod = 147'913 * kMillisecond});
    run(300, 6, 294, [&](int number) {
      job_->work(std::vector(kRanks, 220'000.0), {{"main", "advect"}});
      if (flawed && number >= 225) job_->spend(77, 192'000 * kMillisecond, {{"main", "chemistry"}});
      job_->meet("MPI_Allreduce");
    });
    const std::vector<RootCause>& causes = analyse().diagnosis.causes;
    const auto found = std::ranges::find(causes, CauseKind::Imbalance, &RootCause::kind);
    ASSERT_EQ(found != causes.end(), flawed) << testing::PrintToString(causeLines(*report_));
    if (!flawed) continue;
    EXPECT_EQ(found, causes.begin());
    EXPECT_EQ(found->ranks, std::vector{77});
    EXPECT_EQ(found->code.value().symbol, "chemistry");
    EXPECT_NEAR(found->gain, 4 * kHour, kHour / 2.0);
    EXPECT_NEAR(found->since.value(), 15 * kHour, kHour);
  }
}

}  // namespace
}  // namespace mpitap::report
