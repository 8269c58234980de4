#include <gmock/gmock.h>

#include <algorithm>
#include <fstream>
#include <numeric>
#include <random>

#include "bench/journal_builder.h"
#include "stream_promises.h"

namespace mpitap::trace {
namespace {

using bench::JobBuilder;
using bench::kWorldObject;
using journal::kAsPosted;
using journal::SkippedKind;
using journal::Ticks;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

template <class What, class Stream>
std::vector<std::pair<Time, What>> all(Stream&& stream) {
  std::vector<std::pair<Time, What>> found;
  while (const Event* const event = stream.next()) {
    if (const auto* const what = std::get_if<What>(&event->what)) found.emplace_back(event->time, *what);
  }
  return found;
}

template <class What>
std::vector<std::pair<Time, What>> ofAllRanks(const Job& job, const StreamOptions& options = {}) {
  std::vector<std::pair<Time, What>> found;
  for (Rank rank = 0; rank < job.ranks(); ++rank)
    std::ranges::copy(all<What>(RankStream(job, rank, options)), std::back_inserter(found));
  return found;
}

using Matches = std::vector<std::pair<Time, Time>>;

// When each message was sent and posted, in the order of arrival.
Matches matches(const Job& job) {
  checkPromises(job);
  Matches found;
  for (const MatchedMessage& message : matchedMessages(job))
    found.emplace_back(message.send.time, message.posted);
  return found;
}

std::string problemsOf(const Job& job) {
  std::string text;
  for (const Problem& problem : checkConsistency(job, Strictness::Unrecorded).problems)
    text += problem.text + '\n';
  return text;
}

void finish(bench::ThreadBuilder& thread, Ticks time, OperationId id, Outcome outcome) {
  thread.enter("MPI_Wait", time).writer.write(journal::Finished{id, outcome, 0});
  thread.leave(time + 1);
}

// Three ranks in a ring, and then in a barrier. `more` may spoil that.
bool checksumAddsUp(const std::function<void(JobBuilder&)>& more) {
  JobBuilder built(3);
  for (int rank = 0; rank < 3; ++rank) {
    const OperationId receive = built[rank].irecv({1, 2}, kAny, kAny);
    built[rank].send({3, 4}, (rank + 1) % 3, 7, 8).wait({5, 6}, {}, {{receive, (rank + 2) % 3, 7, 8}});
    built[rank].collective("MPI_Barrier", {7, 8}, {.kind = CollectiveKind::Barrier});
  }
  more(built);
  const Job job(built.finish());
  checkPromises(job);
  const MatchChecksum checksum = checksumOfAllRanks(job);
  const std::uint64_t bytesRead = job.bytesRead();
  Omissions(job).verify(checksum);
  EXPECT_EQ(job.bytesRead() == bytesRead, checksum.addsUp()) << "only a checksum that is off takes matching";
  return checksum.addsUp();
}

TEST(Checksum, AddsUpIfEachOperationHasItsOtherSideOrIsCancelled) {
  EXPECT_TRUE(checksumAddsUp([](JobBuilder&) {}));
  EXPECT_TRUE(checksumAddsUp([](JobBuilder& job) {
    finish(job[0], 20, job[0].isend({10, 11}, 1, 7, 8), Outcome::Cancelled);
    finish(job[2], 20, job[2].irecv({10, 11}, 1, 7), Outcome::Cancelled);
  }));
}

TEST(Checksum, IsOffIfTheEndsOfAMessageDiffer) {
  EXPECT_FALSE(checksumAddsUp([](JobBuilder& job) { job[0].send({10, 11}, 1, 7, 8); }));
  EXPECT_FALSE(checksumAddsUp([](JobBuilder& job) { job[0].irecv({10, 11}, 1, 7); }));
  for (const auto& [sender, tag, bytes] : {std::tuple(2, 7, 8), std::tuple(0, 9, 8), std::tuple(0, 7, 4)}) {
    JobBuilder built(3);
    built[0].send({10, 11}, 1, 7, 8);
    built[1].receive({12, 13}, sender, tag, bytes);
    built[2].call("MPI_Finalize", 20, 21);
    EXPECT_FALSE(checksumOfAllRanks(Job(built.finish())).addsUp());
  }
}

TEST(Checksum, IsOffIfAMemberMakesAnotherCollectiveOrNone) {
  for (int odd = 0; odd < 3; ++odd) {
    for (const bool comes : {false, true}) {
      EXPECT_FALSE(checksumAddsUp([&](JobBuilder& job) {
        for (int rank = 0; rank < 3; ++rank) {
          if (rank != odd) job[rank].collective("MPI_Barrier", {10, 11}, {.kind = CollectiveKind::Barrier});
        }
        if (comes) job[odd].collective("MPI_Allreduce", {10, 11}, {.kind = CollectiveKind::Allreduce});
      }));
    }
  }
}

TEST(Matching, FollowsThePostingOrderNotTheCompletionOrder) {
  JobBuilder built(2);
  built[0].send({10, 11}, 1, 7, 8).send({20, 21}, 1, 7, 8).send({30, 31}, 1, 9, 8);
  const OperationId other = built[1].irecv({1, 2}, 0, 9);
  const OperationId first = built[1].irecv({3, 4}, kAny, kAny);
  const OperationId second = built[1].irecv({5, 6}, 0, 7);
  built[1].wait({40, 41}, {},
                {{second, kAsPosted, kAsPosted, 8}, {first, 0, 7, 8}, {other, kAsPosted, kAsPosted, 8}});
  const Job job(built.finish());
  EXPECT_THAT(matches(job), testing::UnorderedElementsAre(Pair(20, 5), Pair(10, 3), Pair(30, 1)));
  EXPECT_THAT(all<Received>(RankStream(job, 1)), ElementsAre(Pair(41, testing::Field(&Received::posted, 5)),
                                                             Pair(41, testing::Field(&Received::posted, 3)),
                                                             Pair(41, testing::Field(&Received::posted, 1))));
  EXPECT_EQ(problemsOf(job), "");
}

TEST(Matching, CancelledAndFailedOperationsTakeNoPlaceButAFreedReceiveDoes) {
  JobBuilder built(2);
  finish(built[0], 3, built[0].isend({1, 2}, 1, 0, 8), Outcome::Cancelled);
  auto& writer = built[0].enter("MPI_Send", 5).writer;
  writer.write(
      journal::Finished{writer.send({kWorldObject, 1, 0}, 8, Mode::Standard, false), Outcome::Failed, 0});
  built[0].leave(6).send({10, 11}, 1, 0, 8).send({20, 21}, 1, 0, 8);
  finish(built[1], 3, built[1].irecv({1, 2}, 0, 0), Outcome::Cancelled);
  finish(built[1], 7, built[1].irecv({5, 6}, 0, 0), Outcome::Freed);
  built[1].receive({30, 31}, 0, 0, 8);
  const Job job(built.finish());
  EXPECT_THAT(matches(job), ElementsAre(Pair(20, 30)));
  EXPECT_EQ(all<Send>(RankStream(job, 0)).size(), 3);
  EXPECT_EQ(checkConsistency(job, Strictness::Unrecorded).leftOut, 2);
}

TEST(Matching, PartitionedMessagesAndOtherCommunicatorsHaveTheirOwnChannels) {
  JobBuilder built(2);
  const auto reversed = built.rank(0).communicator(5, {1, 0});
  built.rank(1).newObject();
  const auto same = built.rank(1).communicator(5, {1, 0});
  built[0].enter("MPI_Start", 1).writer.send({kWorldObject, 1, 0}, 8, Mode::Partitioned, false);
  built[0].leave(2).send({3, 4}, 0, 0, 8, reversed).send({5, 6}, 1, 0, 8);
  auto& writer =
      built[1].receive({10, 11}, 0, 0, 8).receive({12, 13}, 1, 0, 8, same).enter("MPI_Start", 14).writer;
  writer.receivedAsPosted(writer.post({kWorldObject, 0, 0}, Mode::Partitioned, false), 8);
  built[1].leave(15);
  EXPECT_THAT(matches(Job(built.finish())), ElementsAre(Pair(5, 10), Pair(3, 12), Pair(1, 14)));
}

TEST(Matching, WhatAPausedRankSkippedKeepsItsPlace) {
  JobBuilder built(2);
  const journal::Collective barrier{.root = kNobody, .kind = CollectiveKind::Barrier};
  auto& writer = built[0].writer;
  writer.write(journal::RecordingState{1, Recording::Paused});
  writer.write(journal::RecordingState{50, Recording::On});
  writer.write(journal::Skipped{{kWorldObject, 1, 0}, 2, SkippedKind::Sends});
  writer.write(journal::Skipped{{kWorldObject}, 1, SkippedKind::Collectives});
  built[0].send({60, 61}, 1, 0, 8).collective("MPI_Barrier", {80, 90}, barrier);
  built[1].receive({10, 11}, 0, 0, 8).collective("MPI_Barrier", {20, 21}, barrier).receive({55, 56}, 0, 0, 8);
  built[1].receive({70, 71}, 0, 0, 8).collective("MPI_Barrier", {81, 90}, barrier);
  const Job job(built.finish());
  EXPECT_THAT(matches(job), ElementsAre(Pair(60, 70)));
  const Consistency found = checkConsistency(job, Strictness::Unrecorded);
  EXPECT_EQ(found.leftOut, 3);
  EXPECT_EQ(all<Received>(RankStream(job, 1, {.leaveOut = &found})).size(), 1);
  const auto collectives = ofAllRanks<Collective>(job, {.leaveOut = &found});
  ASSERT_EQ(collectives.size(), 2);
  EXPECT_THAT(collectives, Each(Pair(testing::Ge(80), testing::Field(&Collective::ordinal, 1))));
}

// Only versions 1 and 2 wrote this record.
OperationId beginWithUnrecordedPost(bench::ThreadBuilder& thread, journal::Envelope from) {
  journal::BlockHeader& block = thread.store.nextBlock(0, 0, 0);
  auto* const records = reinterpret_cast<std::uint8_t*>(&block + 1);
  std::uint8_t* out = records;
  *out++ = journal::tag::kRare;
  for (const std::uint64_t field : std::initializer_list<std::uint64_t>{
           journal::tag::kUnrecordedPost, from.communicator, journal::zigzag(from.peer),
           journal::zigzag(from.tag), static_cast<unsigned>(Mode::Standard)})
    out = journal::putVarint(out, field);
  block.size = static_cast<std::uint32_t>(out - records);
  thread.writer = journal::EventWriter(thread.store, journal::BlockHeader{.nextOperation = 1});
  return 0;
}

TEST(Matching, AReceivePostedWhilePausedKeepsItsPlace) {
  JobBuilder built(2);
  built[0].send({10, 11}, 1, 0, 8).send({20, 21}, 1, 0, 8);
  const OperationId unrecorded = beginWithUnrecordedPost(built[1], {kWorldObject, kAny, 0});
  built[1].receive({30, 31}, 0, 0, 8).wait({40, 41}, {}, {{unrecorded, 0, kAsPosted, 8}});
  EXPECT_THAT(matches(Job(built.finish())), ElementsAre(Pair(20, 30)));
}

TEST(Matching, AReceiveThatTheClockPutsTooEarlyStillFindsItsSend) {
  JobBuilder built(2);
  built[0].send({100, 110}, 1, 0, 8);
  built[1].receive({10, 90}, 0, 0, 8).call("MPI_Finalize", 95, 200);
  const Job job(built.finish());
  EXPECT_THAT(matches(job), ElementsAre(Pair(100, 10)));
  EXPECT_THAT(problemsOf(job), HasSubstr("arrival of 1 message before the send, by up to 0.010 us"));
}

TEST(Matching, SaysWhenAnUnfinishedWildcardMayHaveTakenAMessage) {
  JobBuilder built(2);
  built[0].send({10, 11}, 1, 0, 8).send({12, 13}, 1, 0, 8).send({14, 15}, 1, 1, 8);
  built[1].irecv({1, 2}, kAny, 0);
  built[1].receive({3, 20}, 0, 0, 8).receive({21, 22}, 0, 1, 8);
  EXPECT_THAT(problemsOf(Job(built.finish())), HasSubstr("1 message may be matched wrongly"));
}

// Requests live from a few events to the whole run, and some never end.
TEST(Lookahead, ForetellsEveryEndingAtAnyDistance) {
  for (unsigned seed = 0; seed < 4; ++seed) {
    JobBuilder built(1);
    std::mt19937 random(seed);
    std::multimap<Ticks, OperationId> due;
    std::size_t ended = 0;
    for (Ticks step = 0; step < 6000; ++step) {
      auto& thread = built.rank(0).thread(random() % (seed % 2 + 1));
      const Ticks life = random() % 100 == 0 ? random() % 8000 : random() % (Ticks{4} << 2 * seed);
      due.emplace(step + life, thread.irecv({step * 10, step * 10 + 1}, kAny, kAny));
      std::vector<journal::Received> arrivals;
      for (; !due.empty() && due.begin()->first <= step; due.erase(due.begin()))
        arrivals.push_back({due.begin()->second, 0, static_cast<int>(step), ++ended});
      thread.wait({step * 10 + 2, step * 10 + 3}, {}, arrivals);
    }
    const Job job(built.finish());
    Promises(job).check(RankStream(job, 0));
    EXPECT_EQ(all<Received>(RankStream(job, 0)).size(), ended);
  }
}

TEST(Lookahead, ForetellsNoEndingThatLiesOutsideACall) {
  JobBuilder built(1);
  const OperationId request = built[0].irecv({1, 2}, 0, 0);
  for (Ticks time = 10; time < 100; time += 10) built[0].call("MPI_Wtime", time, time + 1);
  built[0].writer.receivedAsPosted(request, 8);
  const Job job(built.finish());
  EXPECT_THAT(all<Post>(RankStream(job, 0, {.sliceCalls = 1})),
              ElementsAre(Pair(1, testing::Field(&Post::arrives, false))));
}

TEST(Folds, OfOneLoopLieOneAfterAnotherWithinIt) {
  JobBuilder built(1);
  built[0]
      .polls("MPI_Test", {100, 198}, 10, 60)
      .polls("MPI_Iprobe", {101, 200}, 9, 70)
      .call("MPI_Wait", 205, 210);
  EXPECT_THAT(all<Leave>(RankStream(Job(built.finish()), 0)),
              ElementsAre(Pair(160, FieldsAre(0, 0, 100, 198, 10, true, false, false)),
                          Pair(200, FieldsAre(1, 0, 160, 200, 9, true, false, false)),
                          Pair(210, FieldsAre(2, 0, 205, 210, 1, false, false, false))));
}

TEST(Folds, CountersNeverGoBackAcrossThem) {
  JobBuilder built(1);
  built.rank(0).define(journal::Counters{{"cycles"}});
  using Values = std::array<std::int64_t, 1>;
  for (const std::int64_t first : {10, 12}) {
    built[0].writer.counters(Values{first});
    built[0].enter("MPI_Test", first).writer.fold(1, 1)->addCounters(Values{0}, Values{30});
  }
  const Job job(built.finish());
  std::vector<std::int64_t> values;
  RankStream stream(job, 0);
  while (const Event* const event = stream.next()) values.push_back(event->counters[0]);
  EXPECT_THAT(values, ElementsAre(10, 40, 40, 70));
}

TEST(DeadJob, OpenCallsAndPhasesEndWithTheTrace) {
  JobBuilder built(3);
  built.rank(0).define(journal::Phase{1, "solve"});
  built[0].writer.write(journal::PhaseMark{5, 1});
  const OperationId request = built[0].irecv({10, 11}, 1, 0);
  built[0].enter("MPI_Wait", 20).writer.publishAwaited(std::array{request}, std::identity{});
  built.rank(0).kill();
  built[1].send({30, 31}, 2, 0, 8).call("MPI_Finalize", 400, 500);
  const Job job(built.finish());
  checkPromises(job);
  EXPECT_EQ(job.processes[0].ending, Ending::Unfinished);
  EXPECT_EQ(job.processes[2].ending, Ending::Missing);
  EXPECT_THAT(all<Awaited>(RankStream(job, 0)), ElementsAre(Pair(500, FieldsAre(request))));
  EXPECT_THAT(all<Leave>(RankStream(job, 0)),
              Contains(Pair(500, FieldsAre(1, 0, 20, 500, 1, false, true, false))));
  EXPECT_THAT(all<PhaseMark>(RankStream(job, 0)),
              ElementsAre(Pair(5, FieldsAre(0, true)), Pair(500, FieldsAre(0, false))));
  EXPECT_THAT(checkConsistency(job, Strictness::Unrecorded).listed,
              ElementsAre(IsEmpty(), testing::SizeIs(1), IsEmpty()));
  EXPECT_EQ(checkConsistency(job, Strictness::Unmatched).leftOut, 2);
}

TEST(CutJournal, AReceiveWhoseLeaveIsLostDoesNotArriveBeforeItsSend) {
  JobBuilder built(2);
  built[0].send({100, 110}, 1, 0, 8);
  bench::ThreadBuilder& receiver = built[1];
  const journal::OperationId receive = receiver.irecv({10, 20}, 0, 0);
  receiver.enter("MPI_Wait", 30).writer.receivedAsPosted(receive, 8);
  const std::size_t firstBlock = journal::paddedBlockSize(receiver.writer.bytesInBlock());
  receiver.writer.nextBlock();
  receiver.leave(120);
  std::filesystem::resize_file(journal::eventsPath(journal::journalFolder(built.finish()), 1, 0), firstBlock);
  const Job job(built.folder());
  EXPECT_THAT(matches(job), IsEmpty());
  EXPECT_THAT(problemsOf(job),
              testing::AllOf(HasSubstr("left out 2 message ends"), testing::Not(HasSubstr("clocks"))));
}

// Message k is sent at 100 k and posted at 100 k + 1, and a barrier follows each.
class DamagedJob : public testing::TestWithParam<int> {
 protected:
  static constexpr std::size_t kMessages = 9000;

  DamagedJob() {
    const journal::Collective barrier{.root = kNobody, .kind = CollectiveKind::Barrier};
    for (Ticks time = 0; time < 100 * kMessages; time += 100) {
      built.rank(0)
          .thread()
          .send({time, time + 10}, 1, 0, 8)
          .collective("MPI_Barrier", {time + 50, time + 60}, barrier);
      built[1]
          .receive({time + 1, time + 20}, 0, 0, 8)
          .collective("MPI_Barrier", {time + 50, time + 60}, barrier);
    }
    built.finish();
  }

  void damageBlock(std::streamoff block) const {
    std::fstream(journal::eventsPath(journal::journalFolder(built.folder()), GetParam(), 0),
                 std::ios::in | std::ios::out)
            .seekp(block * static_cast<std::streamoff>(journal::kBlockSize) + 1000)
        << "damage";
  }

  static void expectOnlyTrueMatches(const Job& job, std::size_t atLeast) {
    const Matches found = matches(job);
    EXPECT_GT(found.size(), atLeast);
    EXPECT_LT(found.size(), kMessages);
    EXPECT_EQ(std::ranges::count_if(found, [](const auto& match) { return match.second != match.first + 1; }),
              0);
    const Consistency lacking = checkConsistency(job, Strictness::Unrecorded);
    EXPECT_FALSE(lacking.complete());
    const auto barriers = ofAllRanks<Collective>(job, {.leaveOut = &lacking});
    EXPECT_GT(barriers.size(), 2 * atLeast);
    for (const auto& [time, barrier] : barriers) ASSERT_EQ(barrier.ordinal, time / 100);
  }

  JobBuilder built{2};
};

TEST_P(DamagedJob, OneLostBlockCostsOnlyItsMessages) {
  damageBlock(1);
  expectOnlyTrueMatches(Job(built.folder()), kMessages * 3 / 4);
}

TEST_P(DamagedJob, AfterTwoNothingIsMatchedWrongly) {
  damageBlock(1);
  damageBlock(3);
  const Job job(built.folder());
  expectOnlyTrueMatches(job, kMessages / 8);
  EXPECT_THAT(problemsOf(job), HasSubstr("damaged in 2 places"));
}

INSTANTIATE_TEST_SUITE_P(SenderOrReceiver, DamagedJob, testing::Values(0, 1));

TEST(Definitions, ThatContradictTheJobAreLeftOutWithTheirOperations) {
  JobBuilder built(2);
  const auto outside = built.rank(0).communicator(5, {0, 2});
  const auto twice = built.rank(0).communicator(6, {0, 0});
  built.rank(0).define(journal::Group{9, {{journal::kForeign, ~0U, 0}}});
  built.rank(0).define(journal::Site{~0U, "MPI_Send"});
  built[0]
      .send({1, 2}, 0, 0, 8, outside)
      .send({3, 4}, 0, 0, 8, twice)
      .send({5, 6}, 2, 0, 8)
      .send({7, 8}, 0, 0, 8, 99);
  const Job job(built.finish());
  EXPECT_THAT(ofAllRanks<Send>(job), IsEmpty());
  EXPECT_EQ(ofAllRanks<Leave>(job).size(), 4);
  EXPECT_THAT(problemsOf(job), HasSubstr("rank 0: left out 4 records"));
}

}  // namespace
}  // namespace mpitap::trace
