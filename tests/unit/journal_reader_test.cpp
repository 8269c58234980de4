#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "bench/journal_builder.h"
#include "journal/read/definitions_reader.h"
#include "journal/read/event_reader.h"
#include "journal/write/packed_copy.h"

namespace mpitap::journal {
namespace {

namespace fs = std::filesystem;
using Fields = std::vector<std::uint64_t>;  // a record's kind and values

Fields list(auto... values) { return {static_cast<std::uint64_t>(values)...}; }
Fields join(Fields fields, std::span<const std::int64_t> more) {
  fields.insert(fields.end(), more.begin(), more.end());
  return fields;
}
Fields join(Fields fields, Envelope e) {
  return join(std::move(fields), std::array<std::int64_t, 3>{e.communicator, e.peer, e.tag});
}

Fields fieldsOf(const Gap& r) { return list('G', r.last); }
Fields fieldsOf(const Enter& r) { return list('E', r.time, r.site); }
Fields fieldsOf(const Leave& r) { return list('L', r.time); }
Fields fieldsOf(const CountedFold& r) { return join(list('F', r.calls, r.inMpi, r.span), r.sums); }
Fields fieldsOf(const CounterValues& r) { return join(list('V'), r.values); }
Fields fieldsOf(const Send& r) { return join(list('S', r.id, r.bytes, r.mode, r.request), r.envelope); }
Fields fieldsOf(const Post& r) { return join(list('P', r.id, r.mode, r.request, r.unrecorded), r.envelope); }
Fields fieldsOf(const Probe& r) { return join(list('p'), r.envelope); }
Fields fieldsOf(const Received& r) { return list('R', r.id, r.source, r.tag, r.bytes); }
Fields fieldsOf(const Finished& r) { return list('f', r.id, r.outcome, r.bytes); }
Fields fieldsOf(const Awaited& r) { return list('A', r.id); }
Fields fieldsOf(const Collective& r) {
  return list('C', r.id, r.communicator, r.root, r.block, r.sent, r.received, r.kind, r.request, r.inPlace,
              r.reduction);
}
Fields fieldsOf(const PeerCounts& r) { return list('s', r.sending, r.first, r.peers, r.bytes); }
Fields fieldsOf(const Created& r) { return list('c', r.object); }
Fields fieldsOf(const RmaOperation& r) {
  return list('T', r.id, r.window, r.target, r.sent, r.received, r.kind, r.request);
}
Fields fieldsOf(const WindowSync& r) { return list('W', r.window, r.target, r.group, r.kind); }
Fields fieldsOf(const FileAccess& r) {
  return list('a', r.id, r.file, r.offset, r.bytes, r.kind, r.collective, r.request);
}
Fields fieldsOf(const PhaseMark& r) { return list('M', r.time, r.phase); }
Fields fieldsOf(const RecordingState& r) { return list('w', r.time, r.recording); }
Fields fieldsOf(const Skipped& r) { return join(list('k', r.count, r.kind), r.envelope); }
Fields fieldsOf(const Sequence& r) { return list('n', r.series, r.ordinal); }
Fields fieldsOf(const Unended& r) {
  return join(list('u', r.id, r.number, r.series, r.detail, r.kind, r.request, r.numbered), r.envelope);
}
Fields fieldsOf(const LateObject& r) {
  return list('o', r.id, r.identity, r.communicator, r.group, r.remoteGroup);
}
Fields fieldsOf(const NextOperation& r) { return list('N', r.id); }
Fields fieldsOf(const UnknownRecord&) { return list('?'); }

// Writes records of every kind, with values of every width that often repeat.
class RandomThread {
 public:
  RandomThread(EventWriter& writer, unsigned seed) : writer_(writer), random_(seed) {}

  void write(int records) {
    for (int i = 0; i < records; ++i) flag() ? writeFrequent() : writeRare();
    writer_.publish();
  }

  std::vector<Fields> written;

 private:
  std::uint64_t below(std::uint64_t limit) { return random_() % limit; }
  bool flag() { return below(2) == 0; }
  std::uint64_t wide() { return flag() ? below(2) : random_() >> below(64); }
  std::uint32_t id() { return static_cast<std::uint32_t>(wide()) >> 1; }
  std::int32_t rank() { return static_cast<std::int32_t>(id()) - (flag() ? 0 : 4); }
  Ticks later() { return time_ += wide() >> (flag() ? 24 : 56); }
  OperationId earlier() {
    return flag() ? newest_ - std::min(newest_, below(12)) : firstOperationOf(1) + id();
  }
  template <class Enum>
  Enum upTo(Enum last) {
    return static_cast<Enum>(below(static_cast<unsigned>(last) + 1));
  }
  void note(const auto& record) { written.push_back(fieldsOf(record)); }
  void put(auto record) {
    if constexpr (std::is_void_v<decltype(writer_.write(record))>) {
      writer_.write(record);
    } else {
      record.id = newest_ = writer_.write(record);
    }
    note(record);
  }

  void writeFrequent() {
    const Envelope envelope{id(), static_cast<std::int32_t>(id()), static_cast<std::int32_t>(id())};
    const Envelope wanted{id(), rank(), rank()};
    const std::uint64_t bytes = wide();
    const Mode mode = upTo(Mode::Partitioned);
    const bool request = flag();
    const OperationId ending = earlier();
    switch (const SiteId site = id(); below(6)) {
      case 0: writer_.enter(site, later()); return note(Enter{time_, site});
      case 1: writer_.leave(later()); return note(Leave{time_});
      case 2:
        return note(
            Send{newest_ = writer_.send(envelope, bytes, mode, request), envelope, bytes, mode, request});
      case 3: return note(Post{newest_ = writer_.post(wanted, mode, request), wanted, mode, request, false});
      case 4:
        writer_.receivedAsPosted(ending, bytes);
        return note(Received{ending, kAsPosted, kAsPosted, bytes});
      default: writer_.completed(ending); return note(Finished{ending, Outcome::Completed, 0});
    }
  }

  void writeRare() {
    std::vector<std::int64_t> values(below(kMaxCounters + 1));
    for (std::int64_t& value : values) value = static_cast<std::int64_t>(wide());
    switch (below(19)) {
      case 0: return put(Probe{{id(), rank(), rank()}});
      case 1: return put(Received{earlier(), rank(), rank(), wide()});
      case 2: return put(Finished{earlier(), upTo(Outcome::Failed), wide()});
      case 3: {
        const CollectiveKind kind = upTo(CollectiveKind::FreeCommunicator);
        const Operator reduction =
            reduces(kind) ? std::max(upTo(Operator::Minloc), Operator::User) : Operator::Unknown;
        return put(Collective{0, id(), rank(), wide(), wide(), wide(), kind, flag(), flag(), reduction});
      }
      case 4: return put(Collective{0, 1, kNobody, 0, 0, 0, CollectiveKind::Barrier});
      case 5: return put(PeerCounts{flag(), id(), id(), wide()});
      case 6: return put(Created{id()});
      case 7:
        return put(RmaOperation{0, id(), rank(), wide(), wide(), upTo(RmaKind::CompareAndSwap), flag()});
      case 8: return put(WindowSync{id(), rank(), id(), upTo(SyncKind::Free)});
      case 9: return put(FileAccess{0, id(), rank(), wide(), upTo(AccessKind::Close), flag(), flag()});
      case 10: return put(PhaseMark{later(), id()});
      case 11: return put(RecordingState{later(), upTo(Recording::Full)});
      case 12: return put(Skipped{{id(), rank(), rank()}, wide(), upTo(SkippedKind::Lock)});
      case 13: writer_.counters(values); return note(CounterValues{values});
      case 14: put(Sequence{id(), wide()}); return put(WindowSync{id(), kAny, 0, SyncKind::Fence});
      case 15:
        return put(Unended{earlier(),
                           {id(), rank(), rank()},
                           wide(),
                           id(),
                           static_cast<std::uint8_t>(id()),
                           upTo(Unended::WindowSync),
                           flag(),
                           flag()});
      case 16: return put(LateObject{id(), wide(), id(), id(), id()});
      case 17:
        writer_.skipTo(writer_.nextOperation() + 1 + id() % 1000);
        return note(NextOperation{writer_.nextOperation()});
      default:
        const std::uint32_t duration = id();
        writer_.fold(duration, values.size())->addCounters(CounterArray{}, values);
        return note(CountedFold{{1, duration, duration}, values});
    }
  }

  EventWriter& writer_;
  std::mt19937_64 random_;
  Ticks time_ = 0;
  OperationId newest_ = firstOperationOf(2);  // not this thread's, until it has one
};

std::vector<Fields> readAll(const ThreadSnapshot& snapshot) {
  std::vector<Fields> records;
  EventReader reader(snapshot, ~SiteId{0});
  while (reader.next([&](const auto& record) { records.push_back(fieldsOf(record)); })) {
  }
  return records;
}

void flipByte(const std::string& path, std::streamoff offset) {
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  const int byte = file.seekg(offset).get();
  file.seekp(offset).put(static_cast<char>(~byte));
}

class JournalReader : public testing::Test {
 protected:
  static constexpr int kSeveralTails = 30'000;  // records

  ThreadSnapshot snapshot(const std::string& spool = "") const { return {folder, spool, 0, 0}; }

  bench::JobBuilder job{1};
  std::string folder = journalFolder(job.folder());
  RandomThread thread{job[0].writer, 1};
};

TEST(JournalRoundTrip, ReadsWhatWasWrittenWhetherOrNotTheThreadClosed) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    bench::JobBuilder job(1);
    RandomThread thread(job[0].writer, seed);
    thread.write(static_cast<int>(seed * seed * seed * 16));
    const std::string folder = journalFolder(job.folder());
    ASSERT_TRUE(readAll({folder, "", 0, 0}) == thread.written) << "open, seed " << seed;
    job.finish();
    ASSERT_TRUE(readAll({folder, "", 0, 0}) == thread.written) << "closed, seed " << seed;
  }
}

TEST_F(JournalReader, ASnapshotStaysTheSameWhileTheThreadWritesOnAndCloses) {
  thread.write(kSeveralTails);
  const ThreadSnapshot early = snapshot();
  ASSERT_FALSE(early.tail->sealed.empty());
  const std::vector<Fields> expected = thread.written;
  thread.write(kSeveralTails);
  EXPECT_TRUE(readAll(early) == expected);
  job.finish();
  EXPECT_TRUE(readAll(early) == expected);
}

TEST_F(JournalReader, TakesTheNewerOfTheSpoolsTailAndItsCopy) {
  const std::string spool = job.folder() / "spool";
  fs::create_directory(spool);
  BlockStore store;
  EventWriter writer(store, 0);
  ASSERT_FALSE(store.attach({folder, spool, 5, 0}));
  RandomThread spooled(writer, 2);
  spooled.write(100);
  ASSERT_FALSE(store.copyToFolder());
  const std::vector<Fields> copied = spooled.written;
  spooled.write(100);
  EXPECT_TRUE(readAll({folder, "", 5, 0}) == copied);
  EXPECT_TRUE(readAll({folder, spool, 5, 0}) == spooled.written);

  // The events file overtakes the stale copy.
  spooled.write(kSeveralTails);
  const std::vector<Fields> read = readAll({folder, "", 5, 0});
  ASSERT_GT(read.size(), 200);
  EXPECT_TRUE(std::equal(read.begin(), read.end(), spooled.written.begin()));
}

TEST_F(JournalReader, ATornCopyOfATailLeavesTheOneBefore) {
  const std::string spool = job.folder() / "spool";
  fs::create_directory(spool);
  BlockStore store;
  EventWriter writer(store, 0);
  ASSERT_FALSE(store.attach({folder, spool, 5, 0}));
  RandomThread spooled(writer, 2);
  std::vector<Fields> before;
  for (int copies = 0; copies < 3; ++copies) {
    before = spooled.written;
    spooled.write(1500);
    ASSERT_FALSE(store.copyToFolder());
  }
  ASSERT_FALSE(ThreadSnapshot(folder, "", 5, 0).tail->sealed.empty());
  EXPECT_TRUE(readAll({folder, "", 5, 0}) == spooled.written);
  flipByte(tailCopyPath(folder, 5, 0), 200);
  EXPECT_TRUE(readAll({folder, "", 5, 0}) == before);
}

TEST_F(JournalReader, FindsEventsInTheSpoolUntilTheyAreSent) {
  const std::string spool = job.folder() / "spool";
  fs::create_directory(spool);
  BlockStore store;
  EventWriter writer(store, 0);
  const auto place = [&](BlockStore::Home) { return BlockStore::Place{folder, spool, 5, 0}; };
  ASSERT_FALSE(store.createEvents(place, SpooledFile::Relay{.hurry = [] {}}));
  ASSERT_FALSE(store.mapTail(BlockStore::Home::Spool).error);
  RandomThread spooled(writer, 2);
  ASSERT_FALSE(store.copyToFolder());
  std::vector<Fields> sent;
  for (int round = 0; round < 3; ++round) {
    spooled.write(kSeveralTails);
    EXPECT_TRUE(readAll({folder, "", 5, 0}) == sent);
    const ThreadSnapshot early(folder, spool, 5, 0);
    EXPECT_TRUE(readAll(early) == spooled.written);
    ASSERT_FALSE(store.copyToFolder());
    EXPECT_TRUE(readAll(early) == (sent = spooled.written));
  }
  ASSERT_FALSE(store.close());
  EXPECT_TRUE(readAll({folder, "", 5, 0}) == sent);
  EXPECT_TRUE(fs::is_empty(spool));
  EXPECT_FALSE(fs::exists(tailCopyPath(folder, 5, 0)));
}

TEST_F(JournalReader, ADamagedByteCostsOneBlock) {
  thread.write(kSeveralTails);
  job.finish();
  flipByte(eventsPath(folder, 0, 0), 3 * kBlockSize + 500);
  const std::vector<Fields> read = readAll(snapshot());
  const auto gap = std::ranges::find(read, fieldsOf(Gap{0, false}));
  ASSERT_NE(gap, read.end());
  EXPECT_TRUE(std::equal(read.begin(), gap, thread.written.begin()));
  EXPECT_TRUE(std::equal(gap + 1, read.end(), thread.written.end() - (read.end() - gap - 1)));
  EXPECT_GT(read.size(), kSeveralTails - kBlockSize / 4);
}

TEST_F(JournalReader, APackedCopyHasTheSameRecordsAndADamagedFileGetsNone) {
  for (Ticks time = 0; time < 400'000; time += 10) job[0].send({time, time + time % 7}, 0, 1, 8);
  job.finish();
  const std::vector<Fields> plain = readAll(snapshot());
  const std::string events = eventsPath(folder, 0, 0);
  const std::string copy = folder + "/packed";
  ASSERT_TRUE(writePackedCopy(events, copy));
  EXPECT_LT(fs::file_size(copy), fs::file_size(events) / 4);
  fs::rename(copy, events);
  EXPECT_TRUE(readAll(snapshot()) == plain);
  flipByte(events, 200);
  EXPECT_EQ(std::ranges::count(readAll(snapshot()), fieldsOf(Gap{0, false})), 1);
  EXPECT_FALSE(writePackedCopy(events, copy));
}

TEST_F(JournalReader, ACutFileEndsInAGap) {
  thread.write(kSeveralTails);
  job.finish();
  fs::resize_file(eventsPath(folder, 0, 0), 5 * kBlockSize / 2);
  const std::vector<Fields> read = readAll(snapshot());
  ASSERT_GT(read.size(), 1000);
  EXPECT_EQ(read.back(), fieldsOf(Gap{0, true}));
  EXPECT_TRUE(std::equal(read.begin(), read.end() - 1, thread.written.begin()));
}

TEST_F(JournalReader, TotalsComeFromTheTailOrTheClosedFile) {
  job[0].store.addTotal(3, Unrecorded::Paused)->calls = 41;
  for (int closed = 0; closed < 2; ++closed, job.finish()) {
    const ThreadSnapshot taken = snapshot();
    EventReader reader(taken, 0);
    EXPECT_FALSE(reader.next([](const auto&) {}));
    EXPECT_THAT(reader.totals(), testing::ElementsAre(testing::FieldsAre(3, Unrecorded::Paused, 41, 0, 0)));
  }
}

TEST_F(JournalReader, DamageToAnyByteOfTheDefinitionsCostsOneAtMost) {
  const std::vector<std::string> frames{
      encodeFrame(Process{
          3, 4, 5, "key", "host", "boot", true, {"a b", "", std::string("\0\xff", 2)}, "MPI", 8, "/spool"}),
      encodeFrame(Anchor{~Ticks{0}, -1, std::int64_t{1} << 62}),
      encodeFrame(Site{1, "MPI_Send", {{1, 2}, {0, 1ULL << 63}}}),
      encodeFrame(Group{1, toRuns({9, 7, 5, kForeign})}), encodeFrame(Note{NoteKind::Lost, "text"})};
  std::string bytes("MPITAP\r\n\1\0\0\0\xfe\xff\xff\xff", sizeof(FileHeader));
  for (const std::string& frame : frames) bytes += frame;
  const std::string path = definitionsPath(folder, 3);
  for (std::size_t at = 0; at <= bytes.size(); ++at) {
    std::ofstream(path) << bytes;
    if (at < bytes.size()) flipByte(path, static_cast<std::streamoff>(at));
    DefinitionsReader reader(path);
    std::vector<std::string> read;
    while (const auto definition = reader.next()) read.push_back(encodeFrame(*definition));
    EXPECT_THAT(read, testing::IsSubsetOf(frames));
    EXPECT_EQ(read.size(), frames.size() - (at >= sizeof(FileHeader) && at < bytes.size())) << at;
    EXPECT_EQ(reader.damaged(), at < bytes.size()) << at;
  }
}

std::string varints(std::initializer_list<std::uint64_t> values) {
  std::string bytes;
  for (const std::uint64_t value : values) {
    std::array<std::uint8_t, kMaxVarint> room{};
    bytes.append(room.data(), putVarint(room.data(), value));
  }
  return bytes;
}

std::string bytesOf(const auto& header) { return {reinterpret_cast<const char*>(&header), sizeof header}; }

std::string sealedBlock(std::uint64_t sequence, BlockKind kind, const std::string& records) {
  std::vector<BlockHeader> room(2 + records.size() / sizeof(BlockHeader));
  room[0] = {0, kBlockMagic, sequence, 0, 0, static_cast<std::uint32_t>(records.size()), 0, kind, 0};
  std::ranges::copy(records, reinterpret_cast<char*>(&room[1]));
  room[0].checksum = blockChecksum(room[0]);
  return {reinterpret_cast<const char*>(room.data()), paddedBlockSize(records.size())};
}

TEST_F(JournalReader, PassesOverRecordsFieldsAndBlocksOfALaterVersion) {
  const char rare = tag::kRare;
  const std::string records = rare + varints({90, 3}) + "abc" + rare + varints({tag::kSequence, 4, 7, 8}) +
                              "xy" + rare + varints({tag::kCreated, 5});
  std::ofstream(eventsPath(folder, 1, 0))
      << sealedBlock(0, BlockKind{77}, "anything") << sealedBlock(1, BlockKind::Events, records)
      << sealedBlock(2, BlockKind::End, "");
  EXPECT_THAT(
      readAll({folder, "", 1, 0}),
      testing::ElementsAre(fieldsOf(UnknownRecord{}), fieldsOf(Sequence{7, 8}), fieldsOf(Created{5})));
}

TEST_F(JournalReader, ReadsTheUnrecordedPostOfVersion2) {
  const std::string post =
      char{tag::kRare} + varints({tag::kUnrecordedPost, 300, zigzag(kAny), zigzag(70'000), 4});
  std::ofstream(eventsPath(folder, 1, 0))
      << sealedBlock(0, BlockKind::Events, post + post) << sealedBlock(1, BlockKind::End, "");
  const auto numbered = [](OperationId id) {
    return fieldsOf(Post{id, {300, kAny, 70'000}, Mode::Partitioned, true, true});
  };
  EXPECT_THAT(readAll({folder, "", 1, 0}), testing::ElementsAre(numbered(0), numbered(1)));
}

TEST_F(JournalReader, ARecordWhoseSizeIsWrongIsDamage) {
  for (const std::uint64_t size : {1ULL, 3ULL, ~0ULL}) {
    std::ofstream(eventsPath(folder, 1, 0))
        << sealedBlock(0, BlockKind::Events, char{tag::kRare} + varints({tag::kSequence, size, 7, 8}))
        << sealedBlock(1, BlockKind::End, "");
    EXPECT_THAT(readAll({folder, "", 1, 0}), testing::ElementsAre(fieldsOf(Gap{0, true}))) << size;
  }
}

TEST_F(JournalReader, PassesOverDefinitionsAndFieldsOfALaterVersion) {
  const auto frame = [](const std::string& payload) {
    const auto checksum = static_cast<std::uint32_t>(hashBytes(std::as_bytes(std::span{payload})));
    return bytesOf(FrameHeader{kFrameMagic, static_cast<std::uint32_t>(payload.size()), checksum}) + payload;
  };
  const std::string known = encodeFrame(Phase{1, "solve"});
  const std::string unknown = frame(varints({900, 1, 2}));
  std::ofstream(definitionsPath(folder, 1))
      << bytesOf(FileHeader{}) << unknown << frame(known.substr(sizeof(FrameHeader)) + "more") << unknown;
  DefinitionsReader reader(definitionsPath(folder, 1));
  EXPECT_EQ(encodeFrame(reader.next().value_or(Phase{})), known);
  EXPECT_FALSE(reader.next());
  EXPECT_EQ(reader.unknown(), 2);
  EXPECT_FALSE(reader.damaged());
}

}  // namespace
}  // namespace mpitap::journal
