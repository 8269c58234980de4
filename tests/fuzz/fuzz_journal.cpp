// Makes a small job's journals from the input, with true checksums so that the bytes get past them, and
// reads it in every way. The input is a series of pieces: a byte that says what the piece is and whose,
// a byte of length, and that many bytes. From kFirstOfCounting on, the first byte stands for a piece of the
// calls that a tail is counting, and from kFirstOfSamples on for one of samples.
#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <optional>
#include <string_view>

#include "bench/journal_builder.h"
#include "fuzzed_samples.h"
#include "stream_promises.h"

namespace mpitap::journal {
namespace {

constexpr int kRanks = 3;
constexpr int kFirstOfCounting = 168;
constexpr int kFirstOfSamples = 192;

enum class Piece : std::uint8_t {
  Block,
  BlockAfterGap,
  SecondThread,
  OpenBlock,
  Totals,
  Definition,
  Loose,
  Setting
};

// What a tail holds while its thread's calls are only counted.
class FuzzedCounting {
 public:
  // `kind` is below 8.
  void add(int kind, const std::string& bytes) {
    CountingState::Checkpoint& checkpoint = state_->checkpoints[1];
    switch (kind) {
      case 0: checkpoint_ += bytes; break;
      case 1: overwrite(checkpoint.position, bytes); break;
      case 2: overwrite(state_->excluded, bytes); break;
      case 3: overwrite(state_->sums, bytes); break;
      case 4:
        state_->reason = static_cast<Unrecorded>(bytes.size() % 6);
        state_->recording = static_cast<Recording>(bytes.size() / 6 % 4);
        state_->sitesAdded = bytes.size() / 24 % 3;
        state_->size = bytes.size() / 72 % 2;  // puts the checkpoint out of date
        state_->overflows = bytes.empty() ? 0 : static_cast<std::uint8_t>(bytes[0]);
        break;
      default: block_ += bytes;
    }
  }

  // It follows the tail's empty open block, which has this header.
  std::string bytesAfter(BlockHeader header) {
    state_->sequence = header.sequence;
    header.sequence = state_->generation;
    put(header, block_, state_->block);
    header.kind = BlockKind::Digest;
    BlockHeader& checkpoint = put(header, checkpoint_, state_->checkpoints[1].block);
    checkpoint.checksum = blockChecksum(checkpoint);
    return bytesOf(*state_);
  }

 private:
  static void overwrite(auto& value, const std::string& bytes) {
    std::memcpy(&value, bytes.data(), std::min(bytes.size(), sizeof value));
  }
  static BlockHeader& put(BlockHeader header, const std::string& records, std::span<std::uint8_t> room) {
    header.size = static_cast<std::uint32_t>(std::min(records.size(), room.size() - sizeof header));
    std::memcpy(room.data() + sizeof header, records.data(), header.size);
    return *new (room.data()) BlockHeader(header);
  }

  std::unique_ptr<CountingState> state_ =
      std::make_unique<CountingState>(CountingState{.magic = CountingState::kMagic,
                                                    .reason = Unrecorded::Paused,
                                                    .recording = Recording::Paused,
                                                    .generation = 1});
  std::string checkpoint_;
  std::string block_;
};

class FuzzedRank {
 public:
  void add(Piece piece, const std::string& bytes) {
    switch (piece) {
      case Piece::BlockAfterGap: ++threads_[0].sequence; [[fallthrough]];
      case Piece::Block:
        if (setting(7) && digest_.empty()) {
          digest_ = block(0, BlockKind::Digest, bytes, true);
        } else {
          threads_[0].events += block(0, BlockKind::Events, bytes, true);
        }
        break;
      case Piece::SecondThread: threads_[1].events += block(1, BlockKind::Events, bytes, true); break;
      case Piece::OpenBlock: tail_ += block(0, BlockKind::Events, bytes, bytes.size() % 2 == 0); break;
      case Piece::Totals: threads_[0].events += block(0, BlockKind::Totals, bytes, true); break;
      case Piece::Definition: definitions_ += framed(bytes); break;
      case Piece::Loose:
        (setting(0) ? definitions_ : (setting(1) ? tail_ : threads_[0].events)) += bytes;
        break;
      case Piece::Setting: settings_ = bytes.size(); break;
    }
  }

  FuzzedCounting& counting() { return counting_ ? *counting_ : counting_.emplace(); }

  void write(const std::string& folder, int rank) {
    if (setting(2)) return;
    if (counting_) addCountingToTail();
    const std::string usual = usualDefinitions(rank);
    const std::string end = tail_.empty() ? encodeFrame(Progress{Stage::Finalized}) : "";
    std::ofstream(definitionsPath(folder, rank))
        << bytesOf(FileHeader{}) << (setting(3) ? definitions_ + usual : usual + definitions_) << end;
    for (auto& [index, thread] : threads_) {
      const bool closed = index != 0 || (tail_.empty() && !setting(4));
      const std::string events = thread.events + (closed ? block(index, BlockKind::End, "", true) : "");
      const bool inSegment = index == 0 && setting(7);
      std::ofstream(eventsPath(folder, rank, index)) << (inSegment ? "" : events);
      if (inSegment) std::ofstream(segmentPath(folder, rank, index, 1)) << startOfSegment() << events;
    }
    if (tail_.empty()) return;
    std::ofstream(tailPath(folder, rank, 0)) << bytesOf(TailHeader{kTailMagic, 0, setting(4), 0}) << tail_;
    std::filesystem::resize_file(tailPath(folder, rank, 0), kTotalsOffset);
  }

 private:
  struct ThreadFiles {
    std::string events;
    std::uint64_t sequence = 0;
  };

  bool setting(int bit) const { return (settings_ >> bit & 1) != 0; }

  void addCountingToTail() {
    const std::string open = block(0, BlockKind::Events, "", false);
    BlockHeader header{};
    std::memcpy(&header, open.data(), sizeof header);
    tail_ += open;
    tail_.resize(kLiveStateOffset - sizeof(TailHeader));
    tail_ += counting().bytesAfter(header);
  }

  std::string startOfSegment() const {
    std::string bytes =
        bytesOf(SegmentHeader{0, kSegmentMagic, 0, 1, 1, 0, static_cast<std::uint32_t>(digest_.size())}) +
        digest_;
    return bytes.replace(0, sizeof SegmentHeader::checksum,
                         bytesOf(segmentChecksum(std::as_bytes(std::span{bytes}))));
  }

  std::string block(std::uint32_t thread, BlockKind kind, const std::string& records, bool sealed) {
    const std::uint64_t sequence = threads_[thread].sequence++;
    const BlockHeader header{0,
                             kBlockMagic,
                             sequence,
                             sequence * 1000,
                             firstOperationOf(thread) + sequence * 256,
                             static_cast<std::uint32_t>(records.size()),
                             setting(5),
                             kind,
                             0};
    std::string bytes = bytesOf(header) + records;
    bytes.resize(paddedBlockSize(records.size()));
    if (sealed)
      bytes.replace(0, sizeof header.checksum,
                    bytesOf(blockChecksum(*reinterpret_cast<BlockHeader*>(bytes.data()))));
    return bytes;
  }

  // Object 0 is the world, so that a record which names no communicator is already valid.
  std::string usualDefinitions(int rank) const {
    const std::string host = setting(6) ? std::to_string(rank) : "host";
    std::string bytes;
    for (const Definition& definition : std::initializer_list<Definition>{
             Process{rank, kRanks, 1, "key", host}, Anchor{0, 0, 0}, Anchor{1000, 3000, 3000},
             Counters{{"counter"}}, Site{0, "MPI_Send"}, Site{1, "MPI_Recv"}, Group{1, {{0, kRanks, 1}}},
             Group{2, {{rank, 1, 0}}}, Group{3, {{kForeign, 2, 0}}}, Communicator{0, kWorldIdentity, 0, 1, 0},
             Communicator{1, 2U + rank, 0, 2, 3}, Topology{0, {0, kNobody}, {1}}, Window{2, 7, 0},
             File{3, 8, 0, "file"}, Phase{1, "phase"}})
      bytes += encodeFrame(definition);
    return bytes;
  }

  std::map<std::uint32_t, ThreadFiles> threads_{{0, {}}};
  std::string definitions_;
  std::string digest_;
  std::string tail_;
  std::optional<FuzzedCounting> counting_;
  std::size_t settings_ = 0;
};

void writeJournals(std::string_view input, const std::string& folder) {
  std::array<FuzzedRank, kRanks> ranks;
  std::array<FuzzedSamples, kRanks> samples;
  while (input.size() >= 2) {
    const auto head = static_cast<std::uint8_t>(input[0]);
    const std::string_view bytes = input.substr(2, static_cast<std::uint8_t>(input[1]));
    if (head < kFirstOfCounting) {
      ranks[head / 8 % kRanks].add(static_cast<Piece>(head % 8), std::string(bytes));
    } else if (head < kFirstOfSamples) {
      ranks[head / 8 % kRanks].counting().add(head % 8, std::string(bytes));
    } else {
      samples[head / 8 % kRanks].add(head % 8, std::string(bytes));
    }
    input.remove_prefix(2 + bytes.size());
  }
  for (int rank = 0; rank < kRanks; ++rank) {
    ranks[rank].write(folder, rank);
    samples[rank].write(folder, rank);
  }
}

}  // namespace
}  // namespace mpitap::journal

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace mpitap;
  const bench::JobBuilder scratch(journal::kRanks);
  journal::writeJournals({data, size}, journal::journalFolder(scratch.folder()));
  try {
    // Without symbols, as the input would name the files to open.
    const trace::Job job(scratch.folder(), {.symbols = false});
    if (job.ranks() > 64) return 0;
    trace::checkPromises(job);
    trace::checkSamples(job);
  } catch (const trace::Unreadable&) {
    return 0;  // a fair answer
  }
  return 0;
}
