// Small traces whose waits, efficiencies and critical path are worked out on paper.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>
#include <sstream>

#include "analysis/compare/diff.h"
#include "analysis/detail/picture.h"
#include "analysis/waits/critical_path.h"
#include "analysis/waits/wait_groups.h"
#include "bench/journal_builder.h"
#include "report/findings.h"
#include "report/views.h"
#include "report/words.h"
#include "support/outside_job/spill_stacks.h"
#include "support/outside_job/words.h"

namespace mpitap::report {
namespace {

using bench::kWorldObject;
using bench::Ticks;
using journal::CollectiveKind;
using testing::Contains;
using testing::HasSubstr;
using Lines = std::vector<std::string>;
using Ranks = std::vector<Rank>;
using Times = std::vector<Time>;

constexpr Ticks kStart = 100;

class Analysis : public testing::Test {
 protected:
  // Each rank's MPI_Init ends at kStart.
  bench::JobBuilder& start(int ranks) {
    builder_.emplace(ranks);
    for (int rank = 0; rank < ranks; ++rank) at(rank).call("MPI_Init", 0, kStart);
    return *builder_;
  }

  bench::ThreadBuilder& at(int rank) { return (*builder_)[rank]; }

  void collective(int rank, CollectiveKind kind, bench::When when, int root = journal::kNobody) {
    at(rank).collective("MPI_Collective", when, {0, kWorldObject, root, 8, 8, 8, kind});
  }

  void finalizeAt(const std::vector<Ticks>& times) {
    for (int rank = 0; rank < std::ssize(times); ++rank)
      at(rank).call("MPI_Finalize", times[rank], std::ranges::max(times) + 10);
  }

  // The rank is killed in a blocking call.
  void dieReceiving(int rank, int peer, int tag = 0) {
    at(rank).enter("MPI_Recv", 900).writer.post({kWorldObject, peer, tag}, journal::Mode::Standard, false);
    die(rank);
  }

  void die(int rank) {
    at(rank).writer.publish();
    builder_->rank(rank).kill();
  }

  const trace::Job& job() { return job_ ? *job_ : job_.emplace(builder_->finish()); }

  // Checks what holds of every report.
  const Results& analyse(Options options = {}) {
    const Results& report = report_.emplace(job(), std::move(options));
    for (const auto& [rank, parts] : report.ranks) {
      EXPECT_EQ(parts.computing + parts.waiting + parts.transfer + parts.unknown, report.elapsed()) << rank;
      EXPECT_GE(std::min({parts.computing, parts.waiting, parts.transfer, parts.unknown}), 0) << rank;
    }
    EXPECT_LE(report.criticalPath, report.elapsed());
    return report;
  }

  Lines waits() const {
    Lines lines;
    for (const Wait& wait : report_->waits) {
      lines.push_back(fmt::format("{} waits {} in {} for {}: {}", wait.rank, wait.time,
                                  (*report_)[wait.site].function, wait.causeRank, kindWords(wait.kind)));
    }
    return lines;
  }

  Times onPath() const {
    Times times;
    for (const RankProfile& rank : report_->profile.ranks) times.push_back(rank.onPath);
    return times;
  }

  const FunctionProfile& function(const std::string& name) const {
    return report_->functions.at(std::ranges::find(report_->functions, name, &FunctionProfile::name) -
                                 report_->functions.begin());
  }

  // Rank 0 computes 400, sends, and computes 80. Rank 1 computes 100, receives, and computes 450.
  void lateSender() {
    start(2);
    at(0).send({500, 520}, 1, 0, 64);
    at(1).receive({200, 550}, 0, 0, 64);
    finalizeAt({600, 1000});
  }

  std::optional<bench::JobBuilder> builder_;
  std::optional<trace::Job> job_;
  std::optional<Results> report_;
};

void expectEfficiency(const Efficiency& of, double mean, double most, double ideal, double elapsed) {
  EXPECT_DOUBLE_EQ(of.loadBalance, mean / most);
  EXPECT_DOUBLE_EQ(of.communication, most / elapsed);
  EXPECT_DOUBLE_EQ(of.serialisation, most / ideal);
  EXPECT_DOUBLE_EQ(of.transfer, ideal / elapsed);
  EXPECT_DOUBLE_EQ(of.parallel, mean / elapsed);
}

TEST_F(Analysis, LateSender) {
  lateSender();
  const Results& report = analyse();
  EXPECT_EQ(report.elapsed(), 900);
  EXPECT_EQ(waits(), (Lines{"0 waits 400 in MPI_Finalize for 1: collective",
                            "1 waits 300 in MPI_Recv for 0: late sender"}));
  expectEfficiency(report.efficiency, 515, 550, 400 + 450, 900);
  EXPECT_EQ(report.criticalPath, 900);
  EXPECT_EQ(onPath(), (Times{400, 450}));
  EXPECT_THAT(
      findings(report),
      Contains("rank 1 waited 300 ns (33%) in MPI_Recv for rank 0, which was computing before its send"));

  const std::vector<Segment> path = criticalPath(job(), 300, 700);
  ASSERT_EQ(path.size(), 2);
  EXPECT_THAT(path[0], testing::FieldsAre(0, 300, 500));
  EXPECT_THAT(path[1], testing::FieldsAre(1, 500, 700));
}

TEST_F(Analysis, FiltersCutWaitsAndThePath) {
  lateSender();
  EXPECT_EQ(analyse({.from = 200, .until = 600}).elapsed(), 400);
  EXPECT_EQ(waits(), (Lines{"1 waits 200 in MPI_Recv for 0: late sender",
                            "0 waits 100 in MPI_Finalize for 1: collective"}));
  EXPECT_EQ(onPath(), (Times{200, 150}));
  expectEfficiency(report_->efficiency, 215, 280, 200 + 150, 400);

  EXPECT_EQ(analyse({.ranks = {false, true}}).profile.pairs.size(), 1);
  EXPECT_EQ(waits(), Lines{"1 waits 300 in MPI_Recv for 0: late sender"});
  EXPECT_EQ(onPath(), (Times{400, 450}));
}

TEST_F(Analysis, OnlyABlockedSendHasALateReceiver) {
  start(2);
  at(0).send({150, 160}, 1, 0, 8).send({200, 750}, 1, 1, 1 << 20);
  at(1).receive({600, 610}, 0, 0, 8).receive({700, 750}, 0, 1, 1 << 20);
  finalizeAt({1000, 1000});
  const Results& report = analyse();
  EXPECT_EQ(waits(), Lines{"0 waits 500 in MPI_Send for 1: late receiver"});
  expectEfficiency(report.efficiency, (340 + 840) / 2.0, 840, 840, 900);
  EXPECT_EQ(onPath(), (Times{250, 590}));
}

TEST_F(Analysis, WaitallWaitsForItsLatestSenderAndThenForAReceiver) {
  start(4);
  const auto early = at(0).irecv({100, 110}, 1, 0);
  const auto late = at(0).irecv({110, 120}, journal::kAny, 1);
  const auto send = at(0).isend({120, 130}, 3, 0, 32);
  at(0).wait({200, 900}, {send}, {{late, 2, 1, 16}, {early, 1, 0, 8}});
  at(1).send({300, 310}, 0, 0, 8);
  at(2).send({600, 610}, 0, 1, 16);
  at(3).receive({850, 900}, 0, 0, 32);
  finalizeAt({1000, 1000, 1000, 1000});
  analyse();
  EXPECT_EQ(waits(), (Lines{"0 waits 400 in MPI_Waitall for 2: late sender",
                            "0 waits 250 in MPI_Waitall for 3: late receiver"}));
  EXPECT_EQ(function("MPI_Irecv").bytes, 24);
  EXPECT_EQ(onPath(), (Times{100, 0, 0, 750}));
}

struct CollectiveCase {
  CollectiveKind kind;
  int root;
  Lines waits;
};

TEST_F(Analysis, EachCollectiveWaitsForWhomItNeeds) {
  const auto wait = [](int rank, int time, int cause) {
    return fmt::format("{} waits {} in MPI_Collective for {}: collective", rank, time, cause);
  };
  // The ranks arrive at 200, 500, 300 and 900.
  const std::vector<CollectiveCase> cases{
      {CollectiveKind::Alltoall, journal::kNobody, {wait(0, 700, 3), wait(2, 600, 3), wait(1, 400, 3)}},
      {CollectiveKind::Bcast, 1, {wait(0, 300, 1), wait(2, 200, 1)}},
      {CollectiveKind::Reduce, 2, {wait(2, 600, 3)}},
      {CollectiveKind::Scan, journal::kNobody, {wait(2, 200, 1)}},
      {CollectiveKind::NeighborAllgather, journal::kNobody, {wait(2, 600, 3), wait(0, 300, 1)}}};
  for (const CollectiveCase& expected : cases) {
    job_.reset();
    start(4);
    for (int rank = 0; const Ticks enter : {200, 500, 300, 900}) {
      builder_->rank(rank).define(journal::Topology{kWorldObject, {(rank + 1) % 4}, {(rank + 3) % 4}});
      collective(rank++, expected.kind, {enter, 950}, expected.root);
    }
    finalizeAt({1000, 1000, 1000, 1000});
    analyse();
    EXPECT_EQ(waits(), expected.waits);
  }
}

// Each rank is slow in one step of two, so the load is balanced and the loss is serialisation.
TEST_F(Analysis, PhasesHaveTheirOwnEfficiencies) {
  start(2);
  for (int rank = 0; rank < 2; ++rank) {
    builder_->rank(rank).define(journal::Phase{1, "first"});
    at(rank).writer.write(journal::PhaseMark{kStart, 1});
    collective(rank, CollectiveKind::Barrier, {rank == 0 ? 500U : 200U, 600});
    at(rank).writer.write(journal::PhaseMark{600, 0});
    collective(rank, CollectiveKind::Barrier, {rank == 0 ? 700U : 1000U, 1100});
  }
  finalizeAt({1100, 1100});
  const Results& report = analyse();
  expectEfficiency(report.efficiency, 500, 500, 800, 1000);
  ASSERT_EQ(report.phases.size(), 1);
  expectEfficiency(report.phases[0].efficiency, 250, 400, 400, 500);
  EXPECT_EQ(onPath(), (Times{400, 400}));
}

TEST_F(Analysis, ALoopThatOnlyPollsWaitsAndOneThatWorksComputes) {
  start(3);
  at(0).send({90'200, 90'300}, 1, 0, 8).send({90'300, 90'400}, 2, 0, 8);
  for (const int rank : {1, 2}) {
    const auto request = at(rank).irecv({100, 200}, 0, 0);
    at(rank).polls("MPI_Test", {200, 100'200}, rank == 1 ? 1000 : 10, 1000);
    at(rank).enter("MPI_Test", 100'200).writer.receivedAsPosted(request, 8);
    at(rank).leave(100'300);
  }
  finalizeAt({100'300, 100'300, 100'300});
  const Results& report = analyse();
  EXPECT_EQ(waits(), (Lines{"1 waits 90000 in MPI_Test for 0: late sender",
                            "2 waits 901 in MPI_Test for 0: late sender"}));
  EXPECT_EQ(report.ranks[1].parts.computing, 0);
  EXPECT_EQ(report.ranks[2].parts.computing, 99'000);
  EXPECT_EQ(function("MPI_Test").calls, 1012);
  EXPECT_EQ(report.profile.reductions.betweenPolls, 99'000);
}

TEST_F(Analysis, EachPollOfALoopGetsItsOwnShareOfTheWait) {
  start(2);
  at(0).send({1100, 1110}, 1, 0, 8);
  at(1)
      .polls("MPI_Iprobe", {100, 1000}, 10, 300)
      .polls("MPI_Test", {150, 1100}, 10, 700)
      .receive({1100, 1200}, 0, 0, 8);
  finalizeAt({1200, 1200});
  analyse();
  EXPECT_EQ(waits(), (Lines{"1 waits 700 in MPI_Test for 0: late sender",
                            "1 waits 300 in MPI_Iprobe for 0: late sender"}));
}

TEST_F(Analysis, AWaitIsBlamedOnARankThatWasItselfWaiting) {
  start(3);
  at(0).send({800, 810}, 1, 0, 8);
  at(1).receive({110, 820}, 0, 0, 8).send({830, 840}, 2, 0, 8);
  at(2).receive({120, 850, 0x10}, 1, 0, 8);
  finalizeAt({900, 900, 910});
  EXPECT_THAT(findings(analyse()),
              Contains(HasSubstr("for rank 1, which was held up in MPI_Recv before its send")));
  EXPECT_EQ(onPath(), (Times{700, 10, 60}));
}

TEST_F(Analysis, LocalCallsSplitNoComputing) {
  start(2);
  for (Ticks time = 200; time < 800; time += 100) at(0).call("MPI_Comm_rank", time, time + 1);
  at(0).send({800, 810}, 1, 0, 8);
  at(1).receive({110, 820}, 0, 0, 8);
  finalizeAt({820, 830});
  const Results& report = analyse();
  EXPECT_THAT(findings(report), Contains(HasSubstr("for rank 0, which was computing before its send")));
  const ComputeRegion& longest = report.profile.regions.front();
  EXPECT_EQ(report[longest.from].function + report[longest.to].function, "MPI_InitMPI_Send");
  EXPECT_EQ((Times{longest.time.total, longest.onPath.total}), (Times{694, 694}));
  EXPECT_EQ(longest.passes, 1);
}

TEST_F(Analysis, AFunctionsLeastAndMostAreOfAllItsSitesOnARank) {
  start(3);
  at(0).enter("MPI_Pack", 200, 0x10).leave(230).enter("MPI_Pack", 300, 0x20).leave(330);
  at(1).enter("MPI_Pack", 200, 0x10).leave(240);
  at(2).enter("MPI_Pack", 200, 0x20).leave(220);
  finalizeAt({400, 400, 400});
  analyse();
  const RankSum& time = function("MPI_Pack").byRank;
  EXPECT_EQ((Times{time.least(3), time.mean(3), time.most, time.mostRank}), (Times{20, 40, 60, 0}));
}

TEST_F(Analysis, ACallbacksCallIsNotCountedTwice) {
  start(1);
  at(0).enter("MPI_Comm_free", 200).call("MPI_Comm_rank", 300, 450).leave(600);
  finalizeAt({1000});
  EXPECT_EQ(analyse().mean.transfer, 400);
  EXPECT_EQ(function("MPI_Comm_free").time, 250);
  EXPECT_EQ(function("MPI_Comm_rank").time, 150);
}

TEST_F(Analysis, CallsThatWereOnlyCountedAreNotComputing) {
  bench::RankBuilder& rank = start(1).rank(0);
  journal::Total& total = *at(0).store.addTotal(rank.site("MPI_Send"), journal::Unrecorded::Paused);
  total = {total.site, total.reason, 7, 300, 56};
  finalizeAt({1000});
  EXPECT_EQ(analyse().mean.computing, 600);
  EXPECT_THAT(function("MPI_Send"), testing::FieldsAre("MPI_Send", 7, 56, 300, 0, testing::_));
}

TEST_F(Analysis, ThePathCrossesToAnotherThreadAndBackToItsRanksFirst) {
  start(2).rank(0).thread(1).call("MPI_Comm_rank", 300, 310).send({700, 710}, 1, 0, 8);
  at(0).call("MPI_Barrier", 790, 790);  // so the first thread communicates too, and stands for the rank
  at(1).receive({200, 750}, 0, 0, 8);
  finalizeAt({800, 1000});
  EXPECT_EQ(analyse().ranks[0].parts.computing, 700);
  EXPECT_EQ(onPath(), (Times{200 + 390, 250}));
}

TEST_F(Analysis, AMessageUnderWayIsNoDeadlock) {
  start(2);
  at(0).send({200, 210}, 1, 0, 8);
  dieReceiving(0, 1);
  dieReceiving(1, 0);
  const Hang& hang = analyse().hang;
  EXPECT_EQ(hang.threads.at(0).waitsFor(), Ranks{1});
  EXPECT_EQ(hang.threads.at(1).waitsFor(), Ranks{});
  EXPECT_TRUE(hang.deadlocks.empty());
}

TEST_F(Analysis, AMessageWithAnotherTagDoesNotHelp) {
  start(3);
  at(1).send({200, 210}, 2, 5, 8);
  dieReceiving(0, 2);
  dieReceiving(1, 2);
  dieReceiving(2, 1, 6);
  EXPECT_EQ(analyse().hang.deadlocks, (std::vector<Ranks>{{1, 2}}));
}

TEST_F(Analysis, AWildcardIsNotStuckWhileAnyRankCanSend) {
  start(3);
  dieReceiving(0, journal::kAny);
  dieReceiving(1, 0);
  die(2);
  const Hang& hang = analyse().hang;
  EXPECT_EQ(hang.threads.at(0).waitsFor(), (Ranks{1, 2}));
  EXPECT_EQ(hang.threads.at(2).state, ThreadState::OutsideMpi);
  EXPECT_TRUE(hang.deadlocks.empty());
}

TEST_F(Analysis, RanksInDifferentCollectivesWaitForEachOther) {
  start(2);
  for (int rank = 0; const CollectiveKind kind : {CollectiveKind::Barrier, CollectiveKind::Allreduce}) {
    at(rank)
        .enter("MPI_Collective", 200)
        .writer.write(journal::Collective{0, kWorldObject, journal::kNobody, 0, 0, 0, kind});
    die(rank++);
  }
  EXPECT_EQ(analyse().hang.deadlocks, (std::vector<Ranks>{{0, 1}}));
}

TEST_F(Analysis, ALockWaitsForItsHolder) {
  start(2);
  for (int rank = 0; rank < 2; ++rank) {
    const bench::ObjectId window = builder_->rank(rank).newObject();
    builder_->rank(rank).define(journal::Window{window, 77, kWorldObject, 8});
    at(rank)
        .enter("MPI_Win_lock", 200 + 100 * rank)
        .writer.write(journal::WindowSync{window, 1, 0, journal::SyncKind::LockExclusive});
  }
  at(0).leave(210);
  dieReceiving(0, 1);
  die(1);
  EXPECT_EQ(analyse().hang.deadlocks, (std::vector<Ranks>{{0, 1}}));
}

TEST_F(Analysis, AStuckJobOfManyRanksFitsAScreen) {
  constexpr int kRanks = 200;
  start(kRanks);
  for (int rank = 0; rank < kRanks; ++rank) dieReceiving(rank, (rank + 1) % kRanks);
  const Lines lines = hangWords(analyse(), 10);
  EXPECT_EQ(report_->hang.deadlocks.at(0).size(), kRanks);
  EXPECT_EQ(lines.size(), 12);
  EXPECT_THAT(lines.back(), HasSubstr("ranks 10-199: in MPI_Recv"));
}

// Two ranks play ping-pong from thousands of sites whose names grow when they are escaped.
TEST_F(Analysis, ThePageOfALongTraceIsSmallAndKeepsAllTimeInMpi) {
  constexpr Ticks kRounds = 40'000;
  constexpr Ticks kRound = 1'000'000'007;
  start(2);
  for (Ticks round = 1; round <= kRounds; ++round) {
    const Ticks time = round * kRound;
    at(0).send({time, time + 100}, 1, 0, 1 << 30).receive({time + 200, time + kRound / 2}, 1, 0, 8);
    at(1)
        .receive({time - 500, time + 300}, 0, 0, 1 << 30)
        .send({time + kRound / 3, time + kRound / 2}, 0, 0, 8);
    if (round % 10 == 0)
      at(0).enter(std::string(200, '<'), time + kRound - 900, round).leave(time + kRound - 800);
  }
  finalizeAt({(kRounds + 1) * kRound, (kRounds + 1) * kRound});
  const Results& report = analyse({.detail = true, .forPage = true});
  const PictureRow row = takePicture(report.scope.job, *report.detail, {report.run, {1}, 1000}).at(0);
  Time filled = 0;
  for (const Block& block : row.layers.front()) filled += block.filled();
  EXPECT_LE(row.layers.front().size(), 1000);
  EXPECT_EQ(filled, report.elapsed() - report.ranks[1].parts.computing);
  EXPECT_LT(offlinePage(report, sourceFolders({})).text.size(), 10'000'000);
}

TEST_F(Analysis, DiffPairsSitesThatAnEditMoved) {
  bench::JobBuilder edited(1);
  edited[0]
      .call("MPI_Init", 0, kStart)
      .enter("MPI_Barrier", 200, 0x30)
      .leave(250)
      .enter("MPI_Barrier", 300, 0x40)
      .leave(800);
  edited[0].call("MPI_Finalize", 1100, 5000);
  const trace::Job editedJob(edited.finish());
  const Results after(editedJob, {});
  start(1)[0].enter("MPI_Barrier", 200, 0x10).leave(300).enter("MPI_Barrier", 300, 0x20).leave(600);
  finalizeAt({1100});

  const Diff diff(analyse(), after);
  ASSERT_EQ(diff.sites.size(), 2);
  EXPECT_EQ(diff.sites[0].growth(), 200);
  EXPECT_EQ(diff.sites[1].growth(), -50);
  EXPECT_EQ(diff.functions.at(0).growth(), 150);
  EXPECT_TRUE(diff.regression(0.19));
  EXPECT_FALSE(diff.regression(0.21));
}

TEST(AnalysisParts, SpilledStacksGiveBackWhatWasPushed) {
  std::mt19937_64 random(1);
  support::SpillStacks stacks(3, 0);
  std::array<std::vector<std::uint64_t>, 3> expected;
  for (int count = 0; count < 5000; ++count) {
    const std::size_t stack = random() % 3;
    stacks.push(stack, expected[stack].emplace_back(random() >> random() % 64));
  }
  for (std::size_t stack = 0; stack < 3; ++stack) {
    for (; !expected[stack].empty(); expected[stack].pop_back())
      ASSERT_EQ(stacks.pop(stack), expected[stack].back());
    EXPECT_TRUE(stacks.empty(stack));
  }
}

TEST(AnalysisParts, ManySmallCausesMergeAndALargeOneStays) {
  constexpr Rank kRanks = 10'000;
  WaitTable table(kRanks);
  for (Rank cause = 1; cause < kRanks; ++cause) {
    table.add({WaitKind::Collective, 0, 1, cause, 1, 1});
    if (cause > kRanks / 2) table.add({WaitKind::Collective, 0, 1, 7, 1, 1});
  }
  const std::vector<Wait> waits = table.take();
  Time total = 0;
  for (const Wait& wait : waits) total += wait.time;
  EXPECT_EQ(total, 9999 + 4999);
  EXPECT_EQ(waits.size(), 5);
  EXPECT_EQ(waits[0].causeRank, kNoRank);
  EXPECT_EQ(waits[1].causeRank, 7);
  EXPECT_GT(waits[1].time, 4990);
}

TEST(AnalysisParts, Words) {
  EXPECT_EQ(support::timeWords(999'600'000), "1.00 s");
  EXPECT_EQ(support::timeWords(-41'230'000), "-41.2 ms");
  EXPECT_EQ(support::bytesWords(1536), "1.50 KiB");
  EXPECT_EQ(placeWords({.module = "/lib/a.so", .symbol = "(anonymous namespace)::f(int)", .address = 16}),
            "f@0x10");
  EXPECT_EQ(support::printable("é\"\\\n\033\xff\xc2\x9b z\xe2\x82"), "é\"\\\\n\\x1b\\xff\\x9b z\\xe2\\x82");
}

}  // namespace
}  // namespace mpitap::report
