// Calls that are only counted, as a reader finds them after a kill.
#include "journal/write/counted_calls.h"

#include <gmock/gmock.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <random>

#include "analysis/results.h"
#include "bench/journal_builder.h"
#include "journal/read/event_reader.h"
#include "journal/write/digest_counts.h"
#include "journal/write/shared_endings.h"

namespace mpitap::journal::counted_test {
namespace {

using bench::kWorldObject;
using testing::ElementsAre;
using testing::IsEmpty;

// Does for a thread what the recorder does.
class Counter {
 public:
  Counter(BlockStore& store, EventWriter& writer)
      : writer_(writer), calls_(store, writer, shared_, [&](SiteId site, Unrecorded reason) {
          Total*& total = totals_[site];
          if (total == nullptr) total = store.addTotal(site, reason);
          return total;
        }) {}

  void begin(Recording recording = Recording::Paused) {
    writer_.write(RecordingState{writer_.time(), recording_ = recording});
    goOn();
  }
  void writeDigest() {
    calls_.interrupt();
    goOn();
  }
  void end() { calls_.end(); }

 private:
  void goOn() {
    calls_.begin(recording_ == Recording::Paused ? Unrecorded::Paused : Unrecorded::Full, recording_);
  }

  EventWriter& writer_;
  SharedEndings shared_;
  std::map<SiteId, Total*> totals_;
  CountedCalls calls_;
  Recording recording_ = Recording::On;
};

// Takes 3 ticks, and sends 8 bytes.
void send(EventWriter& writer, SiteId site, int tag) {
  writer.enter(site, writer.time() + 1);
  writer.send({kWorldObject, 1, tag}, 8, Mode::Standard, false);
  writer.leave(writer.time() + 3);
  writer.publish();
}

struct Found {
  std::map<SiteId, std::array<std::uint64_t, 3>> totals;  // calls, time and bytes
  std::map<int, std::uint64_t> sends;                     // by tag
  bool endIsLost = false;
  bool lacksCounts = false;
};

Found readBack(const std::string& folder, int rank = 0) {
  const ThreadSnapshot snapshot(folder, "", rank, 0);
  Found found{.lacksCounts = snapshot.tail && (snapshot.tail->live.overflows & LiveState::kPeers) != 0};
  EventReader reader(snapshot, ~SiteId{0});
  while (reader.next([&]<class Record>(const Record& record) {
    if constexpr (std::is_same_v<Record, Skipped>) found.sends[record.envelope.tag] += record.count;
    if constexpr (std::is_same_v<Record, Gap>) found.endIsLost = true;
  })) {
  }
  for (const Total& total : reader.totals()) {
    if (total.calls != 0) found.totals[total.site] = {total.calls, total.time, total.bytes};
  }
  return found;
}

class CountedThread : public testing::Test {
 protected:
  bench::JobBuilder job{1};
  std::string folder = journalFolder(job.folder());
  BlockStore& store = job[0].store;
  EventWriter& writer = job[0].writer;
  Counter counter{store, writer};
};

// Runs `work` in a child, one instruction at a time. Returns false if the system does not allow that.
bool stepThrough(const auto& work, const auto& afterEach) {
  const pid_t child = fork();
  constexpr int kRefused = 77;
  if (child == 0) {
    if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0 || raise(SIGSTOP) != 0) _exit(kRefused);
    work();
    _exit(0);
  }
  int status = 0;
  while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
    afterEach();
    const bool hasCrashed = WSTOPSIG(status) != SIGTRAP && WSTOPSIG(status) != SIGSTOP;
    if (hasCrashed || ptrace(PTRACE_SINGLESTEP, child, nullptr, nullptr) != 0) kill(child, SIGKILL);
  }
  if (WIFEXITED(status) && WEXITSTATUS(status) == kRefused) return false;
  EXPECT_EQ(status, 0);
  return true;
}

TEST_F(CountedThread, HasEachCallOnceInItsTotalsWhereverItIsKilled) {
  counter.begin();
  for (int i = 0; i < 12; ++i) {
    send(writer, 2 - i % 3, 0);
    if (i == 4) writer.nextBlock();
  }
  const Found before = readBack(folder);
  ASSERT_EQ(before.totals, (decltype(before.totals){{0, {4, 12, 32}}, {1, {4, 12, 32}}, {2, {4, 12, 32}}}));

  // The child shares the mapped tail, where the totals follow the counting's state.
  const std::string_view tail(reinterpret_cast<const char*>(&store.countingState()),
                              kTotalsOffset - kLiveStateOffset + 3 * sizeof(Total));
  std::string seen(tail);
  int changes = 0;
  const auto check = [&] {
    if (tail == seen) return;
    seen = tail;
    ++changes;
    const Found found = readBack(folder);
    EXPECT_EQ(found.totals, before.totals) << "after change " << changes;
    EXPECT_TRUE(found.sends == before.sends || found.lacksCounts);
  };
  const std::string start(tail);
  if (!stepThrough([&] { writer.nextBlock(); }, check)) GTEST_SKIP() << "ptrace is refused";
  EXPECT_GT(std::exchange(changes, 0), 0);
  std::ranges::copy(start, reinterpret_cast<char*>(&store.countingState()));
  EXPECT_TRUE(stepThrough([&] { counter.end(); }, check));
  EXPECT_GT(changes, 0);
  EXPECT_EQ(store.countingState().generation, 0);
}

TEST_F(CountedThread, SaysThatCountsAreMissingWhileItsDigestIsHalfWritten) {
  constexpr int kTags = 5000;  // their counts fill more than a block
  std::vector<Found> meanwhile;
  bool isEnding = false;
  writer = EventWriter(store, 0, [&] {
    writer.nextBlock();
    if (isEnding) meanwhile.push_back(readBack(folder));
  });
  counter.begin();
  for (int tag = 0; tag < kTags; ++tag) send(writer, 0, 3 * tag);
  isEnding = true;
  counter.end();

  ASSERT_FALSE(meanwhile.empty());
  for (const Found& found : meanwhile) {
    EXPECT_LT(found.sends.size(), kTags);
    EXPECT_TRUE(found.lacksCounts);
    EXPECT_EQ(found.totals.at(0)[0], kTags);
  }
  const Found found = readBack(folder);
  EXPECT_FALSE(found.lacksCounts);
  EXPECT_EQ(found.totals.at(0)[0], kTags);
  EXPECT_EQ(found.sends.size(), kTags);
  for (const auto& [tag, count] : found.sends) EXPECT_TRUE(tag % 3 == 0 && count == 1) << tag;
}

TEST(CountedPause, IsNotCountedAgainByAStaleCopyOfTheTail) {
  const bench::JobBuilder job(1);
  const std::string folder = journalFolder(job.folder());
  const std::string spool = job.folder() / "spool";
  std::filesystem::create_directory(spool);
  BlockStore store;
  EventWriter writer(store, 0);
  ASSERT_FALSE(store.attach({folder, spool, 0, 0}));
  Counter counter(store, writer);
  // The digest will begin in this block, and end in the next.
  while (writer.bytesInBlock() < 14'000) send(writer, 0, 0);
  counter.begin();
  std::map<int, std::uint64_t> sends;
  for (int tag = 0; tag < 350; ++sends[tag++]) send(writer, 0, tag);
  ASSERT_FALSE(store.copyToFolder());
  EXPECT_EQ(readBack(folder).sends, sends);

  counter.end();
  const std::string events = eventsPath(folder, 0, 0);
  while (std::filesystem::file_size(events) == 0) send(writer, 0, 0);
  EXPECT_EQ(readBack(folder).sends, sends);
  // Now the file ends with the block that the copy has open.
  std::filesystem::resize_file(events, Block::read(InputFile(events), 0)->storedBytes());
  const Found found = readBack(folder);
  EXPECT_LT(found.sends.size(), sends.size());
  EXPECT_TRUE(std::ranges::includes(sends, found.sends));
  EXPECT_TRUE(found.endIsLost);
}

TEST(DigestCounts, HaveEachChannelInTheWholeFormAndEachPeerInTheBriefOne) {
  using Counts = std::map<std::pair<int, int>, std::uint64_t>;  // by peer and tag
  for (const int tags : {3, 50, 100'000}) {
    DigestCounts counts({.keepsWhole = true, .channels = 20, .sums = 30});
    Counts byChannel;
    Counts byPeer;
    std::mt19937 random(tags);
    for (int i = 0; i < 5000; ++i) {
      const Envelope to{kWorldObject, static_cast<int>(random() % 5), static_cast<int>(random() % tags)};
      std::uint64_t& expected = byChannel[{to.peer, to.tag}];
      ASSERT_EQ(counts.add({SkippedKind::DroppedSends, to}, 1), expected++);
      ++byPeer[{to.peer, kAny}];
    }
    for (const bool inBrief : {false, true}) {
      Counts found;
      const DigestLacks lacks = counts.forEach(inBrief, [&](const Channel& channel, std::uint64_t count) {
        found[{channel.envelope.peer, channel.envelope.tag}] += count;
      });
      EXPECT_EQ(lacks.order, inBrief && byChannel.size() > 20);
      EXPECT_EQ(found, lacks.order ? byPeer : byChannel);
    }
  }
}

class StuckPair : public testing::Test {
 protected:
  using Deadlocks = std::vector<std::vector<trace::Rank>>;

  StuckPair() {
    for (int rank = 0; rank < 2; ++rank) job[rank].call("MPI_Init", 0, 100);
  }

  void dieReceiving(int rank) {
    job[rank].enter("MPI_Recv", 900).writer.post({kWorldObject, 1 - rank, 0}, Mode::Standard, false);
    die(rank);
  }
  void dieInBarrier(int rank, ObjectId on) {
    job[rank].enter("MPI_Barrier", 900).writer.write(Collective{.communicator = on, .root = kNobody});
    die(rank);
  }
  void die(int rank) {
    job[rank].writer.publish();
    job.rank(rank).kill();
  }
  void barrier(int rank, ObjectId on) {
    job[rank].collective("MPI_Barrier", {200, 200}, {.communicator = on, .root = kNobody});
  }
  analysis::Hang hang() {
    const trace::Job opened(job.finish());
    return analysis::Results(opened, {}).hang;
  }

  // Rank 0 sends in a pause. Then each rank waits for a message.
  analysis::Hang afterSend(Outcome outcome, bool endsInLaterDigest) {
    Counter counter(job[0].store, job[0].writer);
    counter.begin();
    const OperationId id = job[0].isend({200, 210}, 1, 0, 8);
    if (endsInLaterDigest) counter.writeDigest();
    job[0].call("MPI_Cancel", 220, 230).enter("MPI_Wait", 240).writer.write(Finished{id, outcome, 0});
    job[0].leave(250);
    dieReceiving(0);
    dieReceiving(1);
    return hang();
  }

  void fillCounts(int rank) {
    for (std::uint64_t identity = 2; identity < 600; ++identity)
      barrier(rank, job.rank(rank).communicator(identity, {rank}));
  }
  // Rank 0 is in its second barrier, and rank 1 waits for its message.
  Deadlocks afterSecondBarrier() {
    dieReceiving(1);
    barrier(0, kWorldObject);
    dieInBarrier(0, kWorldObject);
    return hang().deadlocks;
  }

  bench::JobBuilder job{2};
};

TEST_F(StuckPair, ACountedSendThatWasNotCancelledIsUnderWay) {
  EXPECT_THAT(afterSend(Outcome::Completed, true).deadlocks, IsEmpty());
}

TEST_F(StuckPair, ACountedSendThatWasCancelledIsNotUnderWay) {
  EXPECT_EQ(afterSend(Outcome::Cancelled, false).deadlocks, (Deadlocks{{0, 1}}));
}

TEST_F(StuckPair, ACountedSendThatALaterDigestCancelsIsNotUnderWay) {
  EXPECT_EQ(afterSend(Outcome::Cancelled, true).deadlocks, (Deadlocks{{0, 1}}));
}

// Rank 1 has been in both barriers, but the second found no room among its counts.
TEST_F(StuckPair, ACountThatALaterDigestCouldNotGoOnWithIsNotTrusted) {
  Counter counter(job[1].store, job[1].writer);
  counter.begin(Recording::Full);
  barrier(1, kWorldObject);
  counter.writeDigest();
  fillCounts(1);
  barrier(1, kWorldObject);
  EXPECT_THAT(afterSecondBarrier(), IsEmpty());
}

TEST_F(StuckPair, ACountThatALaterPauseCouldNotGoOnWithIsNotTrusted) {
  Counter counter(job[1].store, job[1].writer);
  counter.begin();
  barrier(1, kWorldObject);
  counter.end();
  counter.begin();
  fillCounts(1);
  barrier(1, kWorldObject);
  job[1].writer.nextBlock();
  EXPECT_THAT(afterSecondBarrier(), IsEmpty());
}

TEST_F(StuckPair, ACountThatAnEarlierDigestHadNoRoomForIsNotTrusted) {
  Counter counter(job[1].store, job[1].writer);
  counter.begin(Recording::Full);
  fillCounts(1);
  barrier(1, kWorldObject);
  counter.writeDigest();
  barrier(1, kWorldObject);
  EXPECT_THAT(afterSecondBarrier(), IsEmpty());
}

// Summing the channels by peer makes room, which the reader of the checkpoint finds too.
TEST_F(StuckPair, ACountThatFindsRoomOnlyLaterIsNotTrusted) {
  Counter counter(job[1].store, job[1].writer);
  counter.begin(Recording::Full);
  auto sendToItself = [&, tag = 0]() mutable {
    job[1].enter("MPI_Send", 200).writer.send({kWorldObject, 1, tag++}, 8, Mode::Standard, false);
    job[1].leave(200);
  };
  for (int channel = 0; channel < 400; ++channel) sendToItself();
  fillCounts(1);
  barrier(1, kWorldObject);
  sendToItself();
  job[1].enter("MPI_Barrier", 200).writer.write(Collective{.communicator = kWorldObject, .root = kNobody});
  job[1].writer.nextBlock();
  job[1].leave(200);
  barrier(1, kWorldObject);
  barrier(0, kWorldObject);
  EXPECT_THAT(afterSecondBarrier(), IsEmpty());
}

TEST_F(StuckPair, ACountThatFoundRoomHoldsThoughOthersDidNot) {
  Counter counter(job[1].store, job[1].writer);
  counter.begin(Recording::Full);
  counter.writeDigest();
  barrier(1, kWorldObject);
  fillCounts(1);
  job[1].writer.nextBlock();
  EXPECT_EQ(afterSecondBarrier(), (Deadlocks{{0, 1}}));
}

// Rank 1 may have been in both barriers: the journal has the first, and the tail has forgotten the
// communicator.
TEST_F(StuckPair, TheCollectivesInAJournalOfVersion2AreNotAllThatItsRankHasMade) {
  job[1].writer.write(RecordingState{150, Recording::Paused});
  job[1].writer.write(Skipped{{kWorldObject}, 1, SkippedKind::Collectives});
  job[1].writer.write(RecordingState{300, Recording::On});
  dieReceiving(1);
  barrier(0, kWorldObject);
  dieInBarrier(0, kWorldObject);

  const auto overwrite = [](const std::string& path, std::size_t offset, const auto& value) {
    std::fstream(path, std::ios::in | std::ios::out | std::ios::binary)
        .seekp(static_cast<std::streamoff>(offset))
        .write(reinterpret_cast<const char*>(&value), sizeof value);
  };
  const std::string folder = journalFolder(job.folder());
  overwrite(definitionsPath(folder, 1), 0, FileHeader{.version = 2, .inverted = ~2U});
  overwrite(tailPath(folder, 1, 0), kLiveStateOffset,
            LiveState{.magic = LiveState::kMagic, .overflows = LiveState::kObjects});
  const analysis::Hang found = hang();
  EXPECT_THAT(found.threads.at(0).waitsFor(), ElementsAre(1));
  EXPECT_THAT(found.deadlocks, IsEmpty());
}

}  // namespace
}  // namespace mpitap::journal::counted_test
