// The re-timer's promises, against jobs that are built again with the change really made.
#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "report/cause_words.h"
#include "simulated_job.h"

namespace mpitap::tests {
namespace {

using analysis::CauseKind;
using analysis::Supposition;
using analysis::Time;
using journal::ThreadState;

// A step has a few stages. Each computes, may write or sleep on some ranks, and communicates.
class RandomProgram {
 public:
  explicit RandomProgram(unsigned seed)
      : random_(seed), ranks_(std::array{2, 3, 5, 8, 17, 64}[seed % 6]), steps_(between(12, 24)) {
    machine = {Ticks(between(1, 20)) * 1000, between(1, 10) * 0.05, 200, 500'009};
    for (int stage = between(1, 4); stage > 0; --stage) addStage();
  }

  std::unique_ptr<SimulatedJob> run() const {
    auto job = std::make_unique<SimulatedJob>(ranks_, machine);
    for (int step = 0; step < steps_; ++step) {
      for (std::size_t number = 0; number < stages_.size(); ++number) runStage(*job, number, step);
    }
    return job;
  }

  // Returns false for advice that this program has no way to follow.
  bool follow(const analysis::RootCause& cause) {
    const CauseKind advice = cause.kind;
    for (Stage& stage : stages_) {
      // To give some ranks less leaves the differences that chance makes. Sharing anew in each step does not.
      if (advice == CauseKind::Imbalance) shareEvenly(stage.work);
      if (advice == CauseKind::Imbalance) (cause.lateChanges ? shareEvenly : levelMeans)(stage.byChance);
      if (advice == (stage.pause == ThreadState::FileIo ? CauseKind::Io : CauseKind::Blocked))
        stage.pauseMs = 0;
    }
    return advice == CauseKind::Imbalance || advice == CauseKind::Io || advice == CauseKind::Blocked;
  }

  void scaleFirstRoutine(double factor) {
    for (Work* const part : {&stages_.front().work, &stages_.front().byChance}) {
      for (std::vector<double>& ofStep : *part) {
        for (double& work : ofStep) work *= factor;
      }
    }
  }

  Machine machine;

 private:
  enum class Exchange : std::uint8_t { Halo, OverlappedHalo, Allreduce, Broadcast };

  using Work = std::vector<std::vector<double>>;  // by step and rank

  struct Stage {
    Work work;
    Work byChance;
    Exchange exchange;
    int peer;  // the halo's distance, or the root
    std::uint64_t bytes;
    ThreadState pause;
    double pauseMs;
    int pausingRank;
    int pauseEvery;
  };

  int between(int least, int most) { return least + static_cast<int>(random_() % (most - least + 1)); }

  // Some ranks have more work throughout, from some step on, or in turn; or all have what chance gives them.
  void addStage() {
    Stage stage{{},
                {},
                Exchange(between(0, 3)),
                between(1, ranks_ - 1),
                std::uint64_t{8} << between(0, 17),
                between(0, 1) == 0 ? ThreadState::FileIo : ThreadState::Asleep,
                between(0, 3) == 0 ? between(10, 40) : 0.0,
                between(0, ranks_ - 1),
                between(1, 3)};
    const int shape = between(0, 4);
    const int hot = between(0, ranks_ - 1);
    const int hotRanks = between(1, ranks_ / 2);
    const double usual = between(2, 10);
    const double more = between(2, 15);
    for (int step = 0; step < steps_; ++step) {
      std::vector<double>& work = stage.work.emplace_back(ranks_, usual);
      for (double& own : stage.byChance.emplace_back(ranks_))
        own = shape == 3 ? more * between(0, 100) / 100 : between(0, 20) / 100.0;
      const bool isUneven = shape == 0 || shape == 2 || (shape == 1 && 2 * step >= steps_);
      for (int rank = 0; isUneven && rank < hotRanks; ++rank)
        work[(hot + rank + (shape == 2 ? step / 4 : 0)) % ranks_] += more;
    }
    stages_.push_back(std::move(stage));
  }

  void runStage(SimulatedJob& job, std::size_t number, int step) const {
    const Stage& stage = stages_[number];
    const SimulatedJob::Line line = 0x100 * (number + 1);
    const auto compute = [&] {
      std::vector<double> work = stage.work[step];
      std::ranges::transform(work, stage.byChance[step], work.begin(), std::plus());
      job.work(work, {{"main", "stage" + std::to_string(number)}});
      if (step % stage.pauseEvery == 0)
        job.spend(stage.pausingRank, static_cast<Ticks>(stage.pauseMs * kMillisecond),
                  {{"main", "pause"}, stage.pause});
    };
    if (stage.exchange == Exchange::OverlappedHalo)
      return job.halo(stage.peer, stage.bytes, line, true, compute);
    compute();
    if (stage.exchange == Exchange::Halo) job.halo(stage.peer, stage.bytes, line);
    if (stage.exchange == Exchange::Allreduce) job.meet("MPI_Allreduce", 0, 8, line);
    if (stage.exchange == Exchange::Broadcast) job.broadcast(stage.peer, line);
  }

  static void shareEvenly(Work& all) {
    for (std::vector<double>& work : all)
      std::ranges::fill(work,
                        std::accumulate(work.begin(), work.end(), 0.0) / static_cast<double>(work.size()));
  }

  static void levelMeans(Work& all) {
    Work means{std::vector<double>(all.front().size())};
    for (const std::vector<double>& work : all) {
      for (std::size_t rank = 0; rank < work.size(); ++rank)
        means[0][rank] += work[rank] / static_cast<double>(all.size());
    }
    const std::vector<double> before = means[0];
    shareEvenly(means);
    for (std::vector<double>& work : all) {
      for (std::size_t rank = 0; rank < work.size(); ++rank) work[rank] += means[0][rank] - before[rank];
    }
  }

  std::mt19937 random_;
  int ranks_;
  int steps_;
  std::vector<Stage> stages_;
};

constexpr unsigned kSeeds = 48;
constexpr double kTolerance = 0.02;  // of the elapsed time

Time whatIf(SimulatedJob& job, std::vector<Supposition> suppositions) {
  return job.analyse({.whatIf = std::move(suppositions)}).whatIf.value();
}

TEST(Retiming, FollowingTheFirstCausesAdviceGainsWhatWasPromised) {
  unsigned followed = 0;
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    RandomProgram program(seed);
    const auto job = program.run();
    const analysis::Results& report = job->analyse();
    const auto elapsed = static_cast<double>(job->elapsed());
    if (report.diagnosis.causes.empty()) {
      program.follow({CauseKind::Imbalance});
      EXPECT_GT(program.run()->elapsed(), (1 - analysis::kLeastGain - kTolerance) * elapsed)
          << "seed " << seed;
      continue;
    }
    const analysis::RootCause& first = report.diagnosis.causes.front();
    const bool needsBoth = !first.hidden.empty() && first.gain == first.jointGain;
    if (!program.follow(first) || (needsBoth && !program.follow(first.hidden.front()))) continue;
    ++followed;
    EXPECT_NEAR(first.gain / elapsed, 1 - program.run()->elapsed() / elapsed, kTolerance)
        << "seed " << seed << ": " << report::causeText(report, first);
  }
  EXPECT_GE(followed, kSeeds * 3 / 4);
}

TEST(Retiming, ChangingNothingGivesTheElapsedTimeAndFreeCallsGiveTheIdealNetworks) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    RandomProgram program(seed);
    const auto job = program.run();
    EXPECT_EQ(whatIf(*job, {{Supposition::Of::Routine, "stage0", 1}}), job->elapsed()) << seed;
    program.machine = {};
    const analysis::Results& report = job->analyse({.sliceCalls = 50});
    EXPECT_EQ(std::llround(report.efficiency.transfer * report.elapsed()), program.run()->elapsed()) << seed;
  }
}

TEST(Retiming, AFasterOrSlowerRoutineChangesTheRunAsPredicted) {
  for (unsigned seed = 100; seed < 112; ++seed) {
    RandomProgram program(seed);
    const auto job = program.run();
    const double factor = seed % 4 == 0 ? 2 : 0.5;
    program.scaleFirstRoutine(factor);
    EXPECT_NEAR(whatIf(*job, {{Supposition::Of::Routine, "stage0", factor}}), program.run()->elapsed(),
                kTolerance * job->elapsed())
        << seed;
  }
}

std::unique_ptr<SimulatedJob> pingPong(Machine machine) {
  auto job = std::make_unique<SimulatedJob>(2, machine);
  for (int step = 0; step < 100; ++step) {
    job->spend(0, 50'000);
    job->pass(0, 1, 8, 1), job->pass(1, 0, 8, 2);
    job->pass(0, 1, 200'000, 3), job->pass(1, 0, 200'000, 4);
  }
  return job;
}

TEST(Retiming, LatencyAndBandwidthAreToldApartByTheMessagesSizes) {
  const auto job = pingPong({20'000, 0.25});
  const double tolerance = kTolerance * job->elapsed();
  EXPECT_NEAR(whatIf(*job, {{Supposition::Of::Latency, "", 0.25}}), pingPong({5'000, 0.25})->elapsed(),
              tolerance);
  EXPECT_NEAR(whatIf(*job, {{Supposition::Of::Bandwidth, "", 0.5}}), pingPong({20'000, 0.5})->elapsed(),
              tolerance);
  EXPECT_EQ(whatIf(*job, {{Supposition::Of::Latency, "", 0}, {Supposition::Of::Bandwidth, "", 1e30}}),
            100 * 50'000);
}

// The first exchange shows how long a message flies. The second hides that behind work, until the work is
// faster.
TEST(Retiming, AMessageThatCameEarlyStillNeedsItsFlight) {
  const auto run = [](double overlap) {
    auto job = std::make_unique<SimulatedJob>(2, Machine{4 * kMillisecond, 0, 200, 100'003});
    for (int step = 0; step < 20; ++step) {
      job->halo(1, 64, 0x10);
      job->halo(1, 64, 0x20, true, [&] { job->work({overlap, overlap}, {{"main", "interior"}}); });
    }
    return job;
  };
  const auto job = run(5);
  EXPECT_NEAR(whatIf(*job, {{Supposition::Of::Routine, "interior", 0.2}}), run(1)->elapsed(),
              kTolerance * job->elapsed());
}

TEST(Retiming, PollsThatWaitedShrinkWithTheSendersWork) {
  bench::JobBuilder built(2);
  built[0].call("MPI_Init", 0, 0).call("MPI_Comm_dup", 0, 90'000).send({90'000, 90'100}, 1, 0, 8);
  const auto request = built[1].call("MPI_Init", 0, 0).irecv({0, 100}, 0, 0);
  built[1]
      .polls("MPI_Test", {100, 90'200}, 1000, 1000)
      .enter("MPI_Test", 90'200)
      .writer.receivedAsPosted(request, 8);
  built[1].leave(90'300).call("MPI_Finalize", 100'000, 100'000);
  built[0].call("MPI_Finalize", 90'100, 100'000);
  const trace::Job job(built.finish());
  const auto elapsedIf = [&](double factor) {
    return analysis::Results(job, {.whatIf = {{Supposition::Of::Routine, "mpi_comm_dup", factor}}}).whatIf;
  };
  EXPECT_EQ(elapsedIf(1), 100'000);
  EXPECT_EQ(elapsedIf(0.5), 55'000);
}

// Most of its calls are left out of the graph, but for the slices with a checkpoint.
TEST(Retiming, WindowsOfManyShortCallsStandForAll) {
  const auto run = [](bool even, Machine machine = {2000, 0.1, 200}) {
    auto job = std::make_unique<SimulatedJob>(4, machine);
    for (int step = 0; step < 60'000; ++step) {
      for (int rank = 0; rank < 4; ++rank)
        job->spend(rank, even ? 15'000 : rank == step / 25'000 ? 30'000 : 10'000);
      if (step % 10'000 == 5000) job->work(even ? std::vector(4, 20.0) : std::vector{0.0, 0.0, 0.0, 80.0});
      job->halo(1, 64, 0x10);
      if (step % 10 == 0) job->meet();
    }
    return job;
  };
  const auto job = run(false);
  const double tolerance = kTolerance * job->elapsed();
  const analysis::Results& report = job->analyse();
  EXPECT_NEAR(report.diagnosis.causes.at(0).gain, job->elapsed() - run(true)->elapsed(), tolerance);
  EXPECT_NEAR(report.efficiency.transfer * report.elapsed(), run(false, {})->elapsed(), tolerance);
}

// Ranks at the ends of a line make fewer calls, so no region is common to all.
TEST(Retiming, WorkIsSharedAlsoAmongRanksThatMakeDifferentCalls) {
  const auto run = [](bool even) {
    auto job = std::make_unique<SimulatedJob>(4, Machine{2000, 0.1, 200});
    for (int step = 0; step < 60; ++step) {
      for (const SimulatedJob::Line line : {0x10, 0x20}) {
        const double work = line == 0x10 ? 6 : 2;
        for (int rank = 0; rank < 4; ++rank)
          job->spend(rank, Ticks(work * kMillisecond * (even ? 1.5 : rank == step / 30 ? 3 : 1)));
        job->halo(1, 64, line, false);
      }
    }
    return job;
  };
  const auto job = run(false);
  const analysis::RootCause& first = job->analyse().diagnosis.causes.at(0);
  EXPECT_EQ(first.kind, CauseKind::Imbalance);
  EXPECT_THAT(first.ranks, testing::ElementsAre(0, 1));
  // Such work is compared in windows of four passes, and the late rank changes within one of them.
  EXPECT_NEAR(first.gain, job->elapsed() - run(true)->elapsed(), 2 * kTolerance * job->elapsed());
}

}  // namespace
}  // namespace mpitap::tests
