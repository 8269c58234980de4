// Root causes, steps and phases, in small traces that are worked out on paper.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <sstream>

#include "report/cause_words.h"
#include "report/findings.h"
#include "report/views.h"
#include "simulated_job.h"

namespace mpitap::report {
namespace {

using bench::Ticks;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using State = journal::ThreadState;

// Its ranks work and communicate on a network that costs nothing. Times are milliseconds.
class Causes : public testing::Test {
 protected:
  static constexpr Ticks kUnit = tests::kMillisecond;

  void start(int ranks, Ticks samplePeriod = 0) {
    job_.emplace(ranks, tests::Machine{.samplePeriod = samplePeriod});
  }
  void startSampled(int ranks) { start(ranks, 997'001); }
  void work(const std::vector<double>& times, const bench::Doing& doing = {{"main"}}) {
    job_->work(times, doing);
  }
  void meet(const char* function = "MPI_Allreduce", Ticks nanoseconds = 0, std::uint64_t bytes = 8) {
    job_->meet(function, nanoseconds, bytes);
  }
  void pass(int from, int to) { job_->pass(from, to); }
  void markPhase(bool begins) { job_->markPhase(begins); }

  static void repeat(int steps, const std::function<void(int)>& step) {
    for (int number = 0; number < steps; ++number) step(number);
  }

  const Results& analyse(Options options = {}) { return *(report_ = &job_->analyse(std::move(options))); }

  // Each with its kind, ranks and gain.
  std::string causes(Options options = {}) {
    std::vector<std::string> lines;
    for (const RootCause& cause : analyse(std::move(options)).diagnosis.causes) {
      lines.push_back(fmt::format("{} of {}: {}", kindOf(cause), fmt::join(cause.ranksToMend(), ","),
                                  (cause.gain + kUnit / 2) / kUnit));
    }
    return fmt::to_string(fmt::join(lines, "; "));
  }

  const RootCause& first() { return analyse().diagnosis.causes.at(0); }
  double shareOfRun(Time time) const { return share(time, report_->elapsed()); }
  std::string firstLine() const { return causeLines(*report_).at(0); }
  // 0 if it speaks of none.
  std::uint64_t steps() { return analyse().steps.value_or(Steps{}).lengths.count; }

  std::optional<tests::SimulatedJob> job_;
  const Results* report_ = nullptr;
};

TEST_F(Causes, EvenWorkIsHealthy) {
  start(3);
  repeat(10, [&](int) { work({100, 101, 99}), meet(); });
  EXPECT_EQ(causes(), "");
  EXPECT_THAT(noCauseWords(*report_), HasSubstr("The ranks are balanced"));
  EXPECT_THAT(noCauseWords(analyse({.ranks = {true, false, true}})), HasSubstr("takes all ranks"));
}

TEST_F(Causes, AnImbalanceGainsWhatSharingItOutGains) {
  start(4);
  repeat(10, [&](int) { work({2, 10, 2, 2}), meet(); });
  EXPECT_EQ(causes(), "imbalance of 1: 60");
  EXPECT_EQ(
      firstLine(),
      "Rank 1 spends 10.0 ms a step computing between MPI_Allreduce and MPI_Allreduce, where the others "
      "spend 2.00 ms. Others wait for it in MPI_Allreduce. With the work shared evenly, the run would be 60% "
      "shorter; if the extra work went away, at most 80%. Give that rank less of this work.");
}

TEST_F(Causes, RanksThatPassADelayOnAreNotBlamed) {
  start(4);
  repeat(200, [&](int) { work({1, 1, 1, 21}), pass(3, 2), pass(2, 1), pass(1, 0); });
  EXPECT_THAT(first(), AllOf(testing::Field(&RootCause::kind, CauseKind::Imbalance),
                             testing::Field(&RootCause::ranks, std::vector{3})));
  EXPECT_NEAR(shareOfRun(first().gain), 1 - 6.0 / 21, 0.02);
  EXPECT_NEAR(shareOfRun(first().removedGain), 1 - 1.0 / 21, 0.02);
}

TEST_F(Causes, TheExcessGainsOnlyUntilAnotherRankSetsThePace) {
  start(2);
  repeat(100, [&](int) { work({15, 20}), pass(1, 0); });
  EXPECT_NEAR(shareOfRun(first().removedGain), 0.25, 0.02);
}

TEST_F(Causes, AnImbalanceThatMovesIsOneCause) {
  for (const int stepsInTurn : {1, 20}) {
    startSampled(3);
    repeat(60, [&](int step) {
      work({9, 9, 9}, {{"main", "advect"}});
      for (int rank = 0; rank < 3; ++rank)
        job_->spend(rank, (step / stepsInTurn % 3 == rank ? 20 : 5) * kUnit, {{"main", "refine"}});
      meet("MPI_Barrier");
    });
    EXPECT_EQ(causes(), "imbalance of 0,1,2: 600");
    EXPECT_THAT(firstLine(), AllOf(HasSubstr("at changing times"),
                                   testing::ContainsRegex("(19|20)\\.. ms a step in refine")));
  }
}

TEST_F(Causes, SetUpAndStepsDoNotEvenEachOtherOut) {
  start(2);
  work({200, 0}), meet("MPI_Barrier");
  repeat(20, [&](int) { work({1, 12}), meet(); });
  EXPECT_EQ(causes(), "imbalance of 0,1: 210");
}

TEST_F(Causes, AMasterThatOnlyHandsOutWorkCostsOnlyItsShare) {
  start(5);
  repeat(20, [&](int) { work({0, 10, 10, 10, 10}), meet(); });
  EXPECT_EQ(causes(), "imbalance of 1,2,3,4: 40");
}

TEST_F(Causes, EqualWorkInTurnsIsSerialisation) {
  start(3);
  repeat(10, [&](int) { work({5, 0, 0}), pass(0, 1), work({0, 5, 0}), pass(1, 2), work({0, 0, 5}), meet(); });
  EXPECT_EQ(causes(), "serialisation of 0,1,2: 100");
}

// Ranks 1 and 2 take nearly as long together as rank 0 does alone.
TEST_F(Causes, BottlenecksThatHideEachOtherAreNamedTogether) {
  start(3);
  repeat(10, [&](int) { work({100, 48, 0}), pass(1, 2), work({0, 0, 48}), meet(); });
  EXPECT_THAT(causes(), testing::EndsWith(" of 0,1,2: 347"));
  EXPECT_THAT(firstLine(), AllOf(HasSubstr("hide each other"), HasSubstr("Rank 0 spends 100 ms"),
                                 HasSubstr("Ranks 1-2 take turns")));
}

TEST_F(Causes, ACauseTellsOfTheOneThatWouldSetThePaceAfterIt) {
  startSampled(2);
  repeat(20, [&](int) {
    work({10, 10}), work({30, 0}, {{"main", "save"}, State::FileIo}),
        work({0, 20}, {{"main", "doze"}, State::Asleep}), meet();
  });
  EXPECT_NEAR(shareOfRun(first().gain), 0.25, 0.01);
  EXPECT_THAT(firstLine(),
              AllOf(HasSubstr("in save"), HasSubstr("then sets the pace: rank 1"), HasSubstr("at most 75%")));
}

TEST_F(Causes, OneDecompositionIsOneCauseWithItsChiefRoutines) {
  startSampled(2);
  repeat(40, [&](int) {
    work({30, 6}, {{"main", "forces"}}), meet("MPI_Allgather"), work({10, 2}, {{"main", "lists"}});
    work({20, 20}, {{"main", "mesh"}}), meet();
  });
  EXPECT_EQ(causes(), "imbalance of 0: 640");
  EXPECT_THAT(firstLine(),
              testing::ContainsRegex("spends .* a step in forces|7.% is in forces .* and 2.% in lists"));
  EXPECT_EQ(first().routines.size(), 2);
}

TEST_F(Causes, AHelperThatAllRoutinesCallIsPassedOverForTheUnevenOne) {
  startSampled(2);
  repeat(30, [&](int) {
    work({20, 20}, {{"main", "smooth", "burn"}}), work({1, 18}, {{"main", "refine", "burn"}}), meet();
  });
  EXPECT_EQ(first().code.value().symbol, "refine");
}

TEST_F(Causes, OneRoutineIsNotSaidToHaveAllTheSleepOfTwo) {
  startSampled(1);
  repeat(30, [&](int) {
    work({3}), work({24}, {{"main", "doze"}, State::Asleep}), work({16}, {{"main", "nod"}, State::Asleep}),
        meet();
  });
  EXPECT_EQ(first().kind, CauseKind::Blocked);
  EXPECT_THAT(firstLine(), HasSubstr("60% is in doze (model.c:1) and 40% in nod"));
}

TEST_F(Causes, ACausesTimeIsThatOfTheTables) {
  startSampled(2);
  repeat(50, [&](int step) {
    work({10, 10});
    if (step % 10 == 0) work({60, 0}, {{"main", "save"}, State::FileIo, "state.bin"});
    meet();
  });
  EXPECT_NEAR(shareOfRun(first().gain), 300.0 / 800, 0.01);
  EXPECT_NEAR(first().time, report_->sampled.files.at(0).time.total, 3 * kUnit);
  EXPECT_EQ(first().file, "state.bin");
}

// The main thread works for 4 ms of each step, and then waits 16 ms for its worker.
TEST_F(Causes, WaitingForAThreadIsALackOfCoresAsFarAsThatThreadHadNone) {
  const bench::Stack waiting{"main", "GOMP_parallel@/lib/libgomp.so.1"};
  const auto kindsIfWorker = [&](State state) {
    startSampled(1);
    bench::SampleBuilder& samples = job_->rank(0).samples();
    samples.add(journal::Usage{.threads = 2, .cores = 2});
    repeat(50, [&](int) {
      const Ticks begin = job_->now(0);
      samples.add(begin, begin + 4 * kUnit, {{"main", "relax"}, State::Running, "", 2});
      samples.add(begin + 4 * kUnit, begin + 20 * kUnit, {{"main", "relax"}, state, "", 2});
      work({4}, {{"main", "relax"}}), work({16}, {waiting}), meet();
    });
    std::vector<std::string> kinds;
    for (const RootCause& cause : analyse().diagnosis.causes) kinds.emplace_back(kindOf(cause));
    return kinds;
  };
  EXPECT_THAT(kindsIfWorker(State::Running), testing::ElementsAre("thread_imbalance"));
  EXPECT_THAT(kindsIfWorker(State::NoCore), testing::ElementsAre("no_core"));
  EXPECT_NEAR(shareOfRun(report_->diagnosis.causes.at(0).gain), 0.8, 0.03);
}

TEST_F(Causes, AMomentWithoutACoreDoesNotExplainTheWaitsAtALock) {
  startSampled(1);
  bench::SampleBuilder& samples = job_->rank(0).samples();
  samples.add(journal::Usage{.threads = 2, .cores = 2});
  const bench::Stack atLock{"main", "paths", "__lll_lock_wait@/lib/libc.so.6"};
  repeat(50, [&](int) {
    const Ticks begin = job_->now(0);
    samples.add(begin, begin + 4 * kUnit, {{"main", "paths"}, State::Running, "", 2});
    samples.add(begin + 4 * kUnit, begin + 39 * kUnit, {atLock, State::Running, "", 2});
    samples.add(begin + 39 * kUnit, begin + 40 * kUnit, {atLock, State::NoCore, "", 2});
    work({4}, {{"main", "paths"}}), work({35}, {atLock});
    work({1}, {{"main", "GOMP_parallel@/lib/libgomp.so.1"}}), meet();
  });
  EXPECT_THAT(causes(), testing::MatchesRegex("thread_contention of 0: [0-9]+"));
}

TEST_F(Causes, ALackOfCoresDoesNotLengthenASleep) {
  for (const bool sleepsApart : {false, true}) {
    startSampled(1);
    repeat(50, [&](int) {
      work({5}, {{"main", "relax"}}), work({10}, {{"main", "relax"}, State::NoCore});
      if (sleepsApart) meet("MPI_Barrier");
      work({5}, {{"main", "nap"}, State::Asleep}), meet();
    });
    const std::vector<RootCause>& found = analyse().diagnosis.causes;
    ASSERT_EQ(found.size(), 2);
    EXPECT_EQ(kindOf(found[1]), std::string("blocked"));
    EXPECT_NEAR(shareOfRun(found[1].gain), 0.25, 0.02);
  }
}

TEST_F(Causes, MoreCoresDoNotShortenASleep) {
  startSampled(2);
  repeat(50, [&](int) {
    work({5, 5}, {{"main", "relax"}}), work({10, 0}, {{"main", "relax"}, State::NoCore}), meet();
    work({5, 5}, {{"main", "nap"}, State::Asleep}), meet("MPI_Barrier");
  });
  EXPECT_EQ(kindOf(first()), std::string("no_core"));
  EXPECT_NEAR(shareOfRun(first().gain), 0.5, 0.02);
}

// Another process takes the core for a whole time slice, so it lengthens some passes and leaves the others.
TEST_F(Causes, ALackOfCoresLiesInThePassesThatItHit) {
  startSampled(2);
  repeat(600, [&](int step) {
    work({1.5, 1.5}, {{"main", "relax"}});
    if (step % 3 == 0) work({0, 4.5}, {{"main", "relax"}, State::NoCore});
    meet();
  });
  EXPECT_THAT(causes(), testing::MatchesRegex("no_core of 1: [0-9]+"));
  EXPECT_NEAR(shareOfRun(report_->diagnosis.causes.at(0).gain), 0.5, 0.02);
}

TEST_F(Causes, ALongPassWhoseSamplesShowNoQueueingIsGivenNone) {
  startSampled(1);
  work({500}, {{"main", "load"}, State::FileIo}), meet("MPI_Barrier");
  repeat(1500, [&](int) {
    work({0.75}, {{"main", "relax"}}), work({0.25}, {{"main"}, State::NoCore}), meet();
  });
  EXPECT_EQ(kindOf(first()), std::string("io"));
  EXPECT_NEAR(first().time, 500 * kUnit, 75 * kUnit);
}

// Each rank lacks its core just when its message comes, for a small part of its time in MPI.
TEST_F(Causes, AMessageThatFindsItsReceiverWithoutACoreIsNoSlowTransfer) {
  job_.emplace(2, tests::Machine{.samplePeriod = 97'001, .timeToWake = 2 * kUnit});
  repeat(200,
         [&](int step) { job_->spend(step % 2, 8 * kUnit), job_->pass(step % 2, 1 - step % 2, 20'000); });
  EXPECT_THAT(causes(), AllOf(HasSubstr("no_core of 0,1"), Not(HasSubstr("_messages"))));
  EXPECT_LT(shareOfRun(report_->mean.transfer), 0.01);
}

TEST_F(Causes, ARankThatDiedWhileItsMemoryGrewNamesWhereItLastGrew) {
  startSampled(2);
  repeat(8, [&](int step) {
    const bench::Doing growing{{"main", step < 5 ? "set_up" : "mix"}, State::PageFault};
    work({900, 900}), work({0, 100}, growing), meet();
    job_->rank(1).samples().add(journal::Usage{.ticks = job_->now(1), .memoryKib = (step + 1ULL) << 18});
  });
  work({3000});
  job_->kill();
  EXPECT_THAT(hangWords(analyse(), 1).at(0),
              AllOf(HasSubstr("rank 1 was probably killed"), HasSubstr("to 2.00 GiB"), HasSubstr("in mix")));
}

TEST_F(Causes, AFewSamplesDifferenceIsNoCause) {
  start(2, 10 * kUnit);
  repeat(10, [&](int) { work({4, 6}, {{"main", "relax"}}), meet(); });
  EXPECT_EQ(causes(), "");
}

// Half of each rank's time is output, which few samples tell only roughly.
TEST_F(Causes, NoiseInTheRanksSamplesIsNoImbalance) {
  start(32, 9'700'003);
  repeat(40, [&](int) {
    work(std::vector<double>(32, 7)), work(std::vector<double>(32, 7), {{"main", "save"}, State::FileIo}),
        meet();
  });
  EXPECT_NEAR(shareOfRun(first().gain), 0.5, 0.03);
  EXPECT_EQ(report_->diagnosis.causes.size(), 1);
}

TEST_F(Causes, EachLargeRoutineTellsWhatMakingItTwiceAsFastGains) {
  startSampled(2);
  repeat(30, [&](int) { work({20, 0}, {{"main", "fluid"}}), work({0, 16}, {{"main", "solid"}}), meet(); });
  std::map<std::string, double> gains;
  for (const RoutineProfile& routine : analyse().sampled.routines)
    gains[routine.frame.symbol] = shareOfRun(routine.gainIfTwiceAsFast.value());
  EXPECT_NEAR(gains["fluid"], 0.2, 0.001);
  EXPECT_EQ(gains.at("solid"), 0);
}

TEST_F(Causes, WorkAfterTheMainLoopIsNotToldInSteps) {
  start(2);
  repeat(400, [&](int) { work({1, 1}), meet(); });
  repeat(5, [&](int) { work({40, 1}), meet("MPI_Barrier"); });
  EXPECT_THAT(causes(), testing::StartsWith("imbalance of 0"));
  EXPECT_THAT(firstLine(),
              testing::AllOf(HasSubstr("wait for it in MPI_Barrier"), testing::Not(HasSubstr("step"))));
}

TEST_F(Causes, ACommunicatorThatIsMadeInEachStepIsACause) {
  start(2);
  repeat(10, [&](int) { work({5, 5}), meet("MPI_Comm_split", 5 * kUnit); });
  EXPECT_EQ(causes(), "creation of 0,1: 50");
  EXPECT_THAT(firstLine(), AllOf(HasSubstr("10 calls of MPI_Comm_split"), HasSubstr("Make it once")));
}

TEST_F(Causes, TimeInMpiOfNoKindIsNotHealthy) {
  start(2);
  repeat(10, [&](int) { work({5, 5}), meet("MPI_Comm_set_info", 5 * kUnit); });
  EXPECT_EQ(causes(), "");
  EXPECT_THAT(noCauseWords(*report_), HasSubstr("spends 50% of the time in MPI"));
}

TEST_F(Causes, ABarrierThatPartsWorkIsNamed) {
  start(2);
  repeat(50, [&](int) { work({9, 1}), meet("MPI_Barrier"), work({1, 9}), meet(); });
  EXPECT_EQ(causes(), "serialisation of 0,1: 400");
  EXPECT_THAT(firstLine(), HasSubstr("Remove the barrier"));
}

TEST_F(Causes, MessagesAreSmallOrLargeByTheirOwnSize) {
  start(2);
  repeat(10, [&](int) {
    work({5, 5}), meet("MPI_Allgather", 2 * kUnit, 1 << 20);
    repeat(100, [&](int) { meet("MPI_Allreduce", kUnit / 25); });
  });
  EXPECT_EQ(causes(), "small_messages of 0,1: 40; large_messages of 0,1: 20");
  EXPECT_THAT(firstLine(), HasSubstr("1,000 calls of MPI_Allreduce, with 8 B a message"));
  EXPECT_EQ(report_->steps.value().lengths.count, 10);
}

TEST_F(Causes, AChangePartWayIsDatedToItsStep) {
  start(2);
  repeat(120, [&](int step) { work({4, step < 80 ? 4.0 : 20.0}), meet(); });
  EXPECT_EQ(causes(), "imbalance of 1: 320");
  EXPECT_EQ(report_->diagnosis.causes[0].since, 320 * kUnit);
  EXPECT_THAT(firstLine(), testing::AllOf(HasSubstr("20.0 ms a step"), HasSubstr("since step 80")));
  EXPECT_THAT(
      stepWords(*report_),
      testing::ElementsAre(HasSubstr("least 4.00 ms, median 4.00 ms, most 20.0 ms"),
                           "from step 80 on, 320 ms into the run, a step takes 20.0 ms instead of 4.00 ms"));
}

TEST_F(Causes, OneLongStepStandsOutAndManyDoNot) {
  start(1);
  repeat(10'000, [&](int step) { work({step == 777 ? 500.0 : step % 10 == 0 ? 5.0 : 1.0}), meet(); });
  EXPECT_THAT(stepWords(analyse()), testing::ElementsAre(HasSubstr("10,000 steps"),
                                                         HasSubstr("step 777 stands out: it takes 500 ms")));
}

TEST_F(Causes, AnInnerLoopOfTheSameCallIsNoStep) {
  start(1);
  repeat(12, [&](int) {
    work({30});
    repeat(50, [&](int) { job_->spend(0, 1000), meet(); });
  });
  EXPECT_EQ(analyse().steps.value().lengths.count, 12);
}

TEST_F(Causes, InterruptsInALoopThatOnlyIssuesCallsAreNoSteps) {
  start(1);
  repeat(40, [&](int round) {
    repeat(500 + round * 37 % 200, [&](int) { job_->spend(0, 200), meet("MPI_Allreduce", 1000); });
    job_->spend(0, 30'000);
  });
  EXPECT_EQ(steps(), 0);
}

TEST_F(Causes, ASolversIterationsAreNoSteps) {
  start(1);
  repeat(25, [&](int step) {
    for (const int solve : {0, 1, 2}) {
      work({1}), meet(solve == 0 ? "MPI_Allgather" : "MPI_Barrier");
      repeat(20 + (step * 7 + solve) % 30, [&](int) { work({1}), meet(); });
    }
  });
  EXPECT_EQ(steps(), 25);
  start(1);
  repeat(25, [&](int step) { work({50}), repeat(200 + step * 37 % 100, [&](int) { work({1}), meet(); }); });
  EXPECT_EQ(steps(), 25);
}

TEST_F(Causes, TheStagesOfAStepAreNoSteps) {
  start(1);
  repeat(30, [&](int) { repeat(3, [&](int) { work({5}), meet(); }), meet("MPI_Allgather"); });
  EXPECT_EQ(steps(), 30);
}

TEST_F(Causes, WhatSomeStepsDoInsteadIsNoOuterLoop) {
  start(1);
  repeat(200, [&](int step) {
    const bool rebuilds = step % 7 == 0 && step % 3 != 0;
    work({rebuilds ? 8.0 : 0.1}), meet(rebuilds ? "MPI_Alltoall" : "MPI_Allgather"), work({5}), meet();
  });
  EXPECT_EQ(steps(), 200);
}

TEST_F(Causes, WhereEitherOfTwoLoopsMayBeTheStepsNoneAreNamed) {
  start(1);
  repeat(20, [&](int) { work({20}), meet("MPI_Allgather"), repeat(30, [&](int) { work({2}), meet(); }); });
  EXPECT_EQ(steps(), 0);
  start(1);
  repeat(12, [&](int) { repeat(6, [&](int) { work({8}), meet(); }), meet("MPI_Allgather"); });
  EXPECT_EQ(steps(), 0);
  start(1);
  repeat(4, [&](int step) {
    work({50}), meet("MPI_Allgather"), repeat(20 + 7 * step, [&](int) { work({3}), meet(); });
  });
  EXPECT_EQ(steps(), 0);
}

TEST_F(Causes, OneLongPassOfOneRankIsNoNoise) {
  start(2);
  repeat(5, [&](int step) { work({10, step == 2 ? 410.0 : 10.0 + step % 2}), meet(); });
  EXPECT_EQ(causes(), "imbalance of 1: 201");
}

TEST_F(Causes, WhatChangesFromPassToPassIsNotPromised) {
  start(2);
  repeat(40, [&](int step) { work({step % 2 == 0 ? 90.0 : 110.0, 40}), meet(); });
  EXPECT_NEAR(analyse().diagnosis.causes.at(0).gain, 40 * (100 - 75) * kUnit, 0.02 * 4000 * kUnit);
}

TEST_F(Causes, OneLongSleepNamesItsRoutine) {
  startSampled(2);
  work({900, 0}, {{"main", "await_licence"}, State::Asleep}), meet();
  EXPECT_EQ(analyse().diagnosis.causes.at(0).code.value().symbol, "await_licence");
}

TEST_F(Causes, AChainWithoutALoopIsNoImbalance) {
  start(3);
  work({300, 0, 0}), pass(0, 1), work({0, 300, 0}), pass(1, 2), work({0, 0, 300});
  EXPECT_EQ(causes(), "serialisation of 0,1,2: 600");
}

TEST_F(Causes, ASmallImbalanceThatMovesOnceIsNoNoise) {
  start(2);
  repeat(20, [&](int step) { work({step < 10 ? 100.0 : 78.0, step < 10 ? 78.0 : 100.0}), meet(); });
  EXPECT_EQ(causes(), "imbalance of 0,1: 220");
}

TEST_F(Causes, APhaseNarrowsEveryFigureToItsVisits) {
  start(2);
  repeat(10, [&](int step) {
    work({50, 1}), pass(0, 1), meet("MPI_Barrier");
    markPhase(true);
    work({2, step == 3 ? 30.0 : 10.0}), meet();
    markPhase(false);
  });
  EXPECT_THAT(analyse().phases.at(0).visits, testing::FieldsAre(10, 10 * kUnit, 10 * kUnit, 30 * kUnit));
  EXPECT_EQ(causes({.phase = 0}), "imbalance of 1: 50");
  const Results& report = *report_;
  EXPECT_EQ(report.elapsed(), 120 * kUnit);
  EXPECT_EQ(report.criticalPath, 120 * kUnit);
  EXPECT_THAT(report.ranks[0].parts, testing::FieldsAre(20 * kUnit, 100 * kUnit, 0, 0));
  EXPECT_DOUBLE_EQ(report.efficiency.loadBalance, 70.0 / 120);
  ASSERT_EQ(report.functions.size(), 1);
  EXPECT_EQ(report.functions[0].time, 100 * kUnit);
  EXPECT_TRUE(report.profile.pairs.empty());
}

TEST_F(Causes, TheTextFitsItsWidthAndLosesNoWord) {
  start(4);
  repeat(10, [&](int) { work({2, 10, 2, 2}), meet(); });
  const auto write = [&](std::size_t width) {
    std::stringstream text;
    writeText(text, analyse(), {10, false, width});
    return text;
  };
  std::stringstream narrow = write(60);
  for (std::string line; std::getline(narrow, line);) EXPECT_LE(line.size(), 60) << line;
  const auto words = [](std::stringstream text) {
    return std::vector<std::string>(std::istream_iterator<std::string>(text), {});
  };
  EXPECT_EQ(words(write(60)), words(write(SIZE_MAX)));
}

}  // namespace
}  // namespace mpitap::report
