#include "journal/read/time_index.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <tuple>
#include <utility>

#include "journal/read/read_file.h"
#include "journal/write/digest_reader.h"
#include "support/outside_job/replace_file.h"

namespace mpitap::journal {
namespace {

constexpr std::uint64_t kBlocksPerCheckpoint = 8;
constexpr std::uint64_t kIndexMagic = 0x33'78'64'6e'69'70'61'74;  // its last byte is the layout's version

// The arrays follow, and then the hashBytes of all before, seeded with the thread's ownerMark.
struct IndexHeader {
  std::uint64_t magic;
  std::uint64_t eventsSize;
  std::uint64_t checkpoints, counts, receives, phases;
};

using CountKey = std::tuple<std::uint32_t, ObjectId, std::int32_t, std::int32_t>;

}  // namespace

// The digest counts. This finds where a reader may begin, and for what times. It adds no checkpoint after
// anything that a count could not stand for.
class TimeIndex::Builder {
 public:
  Builder(TimeIndex& index, const ThreadSnapshot& thread)
      : index_(index),
        blocks_(thread, {}, kLargestRead),
        digest_({.nextOperation = firstOperationOf(thread.thread)}, Recording::On,
                Digest::Rules::forIndex()) {}

  void run() {
    for (std::uint64_t sequence = 0; const auto block = blocks_.next(); ++sequence) {
      const BlockHeader& header = block->header();
      stopped_ |= header.sequence != sequence || header.kind != BlockKind::Events || digest_.hasLostOrder();
      if (!stopped_) considerCheckpoint(header);
      if (stopped_ && index_.checkpoints_.empty()) return;
      if (!stopped_) {
        digest_.add(*block, *this);
      } else if (header.kind == BlockKind::Events || header.kind == BlockKind::Digest) {
        findEndings(*block);
      }
    }
  }

  // The checkpoints since an operation began are of no use for anything before its end.
  void operator()(const Leave& leave) {
    holdUp(std::exchange(oldestEnded_, firstOperations_.size()), leave.time);
  }
  void operator()(const Received& received) {
    oldestEnded_ = std::min(oldestEnded_, firstAfter(received.id));
  }
  void operator()(const Finished& finished) {
    const std::size_t first = firstAfter(finished.id);
    oldestEnded_ = std::min(oldestEnded_, first);
    const bool happened = finished.outcome == Outcome::Completed || finished.outcome == Outcome::Freed;
    if (happened || first == firstOperations_.size() || isOpenReceive(first, finished.id)) return;
    // They have counted it.
    index_.checkpoints_.resize(first);
    firstOperations_.resize(first);
    stopped_ = true;
  }

  // Version 1 does not number these, and a digest counts them only by their numbers.
  void operator()(const Sequence&) { numbered_ = true; }
  void operator()(const Send& send) { needsNumber(send.mode == Mode::Partitioned); }
  void operator()(const Post& post) { needsNumber(post.mode == Mode::Partitioned); }
  void operator()(const WindowSync& sync) {
    needsNumber(sync.kind == SyncKind::Fence || sync.kind == SyncKind::Free);
  }
  void operator()(const FileAccess& access) { needsNumber(access.collective); }

  void operator()(const RecordingState&) { stopped_ = true; }
  void operator()(const auto&) {}

 private:
  // They still hold up the checkpoints that there are.
  void findEndings(const Block& block) {
    CounterArray counters{};
    RecordDecoder decoder(block, ~SiteId{0});
    while (!decoder.atEnd() && decoder.decode(*this, counters)) continue;
  }

  void needsNumber(bool needs) { stopped_ |= needs && !std::exchange(numbered_, false); }

  std::size_t firstAfter(OperationId id) const {
    if (firstOperations_.empty() || id >= firstOperations_.back()) [[likely]]
      return firstOperations_.size();
    return std::ranges::upper_bound(firstOperations_, id) - firstOperations_.begin();
  }

  bool isOpenReceive(std::size_t checkpoint, OperationId id) const {
    return std::ranges::binary_search(index_.receivesAt(checkpoint), id, {}, &Receive::id);
  }

  void holdUp(std::size_t first, Ticks time) {
    for (std::size_t i = first; i < index_.checkpoints_.size(); ++i) index_.checkpoints_[i].validFrom = time;
  }

  void considerCheckpoint(const BlockHeader& header) {
    std::vector<Checkpoint>& checkpoints = index_.checkpoints_;
    stopped_ |= header.sequence != 0 && blocks_.offset() == offset_;  // it is past the events file
    offset_ = blocks_.offset();
    const std::uint64_t previous = checkpoints.empty() ? 0 : checkpoints.back().block.sequence;
    if (stopped_ || header.openCalls != 0 || header.sequence < previous + kBlocksPerCheckpoint) return;
    const std::vector<Skipped> counts = digest_.takeCounts();
    const std::vector<Unended> receives = digest_.openReceives();
    const std::vector<std::uint32_t> phases = digest_.openPhases();
    // A program that never repeats a tag would make the index larger than the journal.
    indexBytes_ +=
        counts.size() * sizeof(Count) + receives.size() * sizeof(Receive) + std::span(phases).size_bytes();
    stopped_ = indexBytes_ > std::min(header.sequence * kBlockSize / 4, offset_);
    if (stopped_) return;
    for (const auto& [envelope, count, kind] : counts) {
      if (kind < SkippedKind::NumberedSends)
        index_.counts_.push_back({envelope, static_cast<std::uint32_t>(kind), count});
    }
    for (const Unended& receive : receives) index_.receives_.push_back({receive.id, receive.envelope, 0});
    index_.phases_.insert(index_.phases_.end(), phases.begin(), phases.end());
    oldestEnded_ = std::min(oldestEnded_, checkpoints.size());
    checkpoints.push_back({{offset_, header.sequence},
                           ~Ticks{0},
                           index_.counts_.size(),
                           static_cast<std::uint32_t>(index_.receives_.size()),
                           static_cast<std::uint32_t>(index_.phases_.size())});
    firstOperations_.push_back(header.nextOperation);
  }

  TimeIndex& index_;
  BlockReader blocks_;
  Digest digest_;
  std::vector<OperationId> firstOperations_;  // by checkpoint
  std::size_t oldestEnded_ = 0;               // the first checkpoint that the open call holds up
  std::uint64_t offset_ = 0;
  std::uint64_t indexBytes_ = 0;
  bool numbered_ = false;  // a Sequence has come
  bool stopped_ = false;
};

TimeIndex::TimeIndex(const std::string& folder, int rank, const ThreadSnapshot& thread) {
  const std::uint64_t size = thread.eventsSize.value_or(0);
  const std::string path = indexPath(folder, rank);
  if (size < 2 * kBlockSize || thread.tail || load(path, size, thread.mark)) return;
  checkpoints_.clear();
  counts_.clear();
  receives_.clear();
  phases_.clear();
  Builder(*this, thread).run();
  store(path, size, thread.mark);
}

bool TimeIndex::load(const std::string& path, std::uint64_t eventsSize, std::uint64_t mark) {
  std::vector<std::uint8_t> bytes(std::min(fileSize(path).value_or(0), eventsSize));
  IndexHeader header{};
  std::uint64_t hash = 0;
  if (bytes.size() < sizeof header + sizeof hash || readAt(path, 0, bytes) != bytes.size()) return false;
  std::span<const std::uint8_t> rest(bytes.data(), bytes.size() - sizeof hash);
  std::memcpy(&header, rest.data(), sizeof header);
  std::memcpy(&hash, rest.data() + rest.size(), sizeof hash);
  if (header.magic != kIndexMagic || header.eventsSize != eventsSize ||
      hash != hashBytes(std::as_bytes(rest), mark))
    return false;
  rest = rest.subspan(sizeof header);
  const auto take = [&]<class Row>(std::vector<Row>& rows, std::uint64_t count) {
    rows.resize(std::min<std::uint64_t>(count, rest.size() / sizeof(Row)));
    std::ranges::copy(rest.first(rows.size() * sizeof(Row)), reinterpret_cast<std::uint8_t*>(rows.data()));
    rest = rest.subspan(rows.size() * sizeof(Row));
  };
  take(checkpoints_, header.checkpoints);
  take(counts_, header.counts);
  take(receives_, header.receives);
  take(phases_, header.phases);
  return std::ranges::is_sorted(checkpoints_, {}, &Checkpoint::receivesEnd) &&
         std::ranges::is_sorted(checkpoints_, {}, &Checkpoint::phasesEnd) &&
         std::ranges::all_of(checkpoints_, [&](const Checkpoint& one) {
           return one.countsEnd <= counts_.size() && one.receivesEnd <= receives_.size() &&
                  one.phasesEnd <= phases_.size();
         });
}

void TimeIndex::store(const std::string& path, std::uint64_t eventsSize, std::uint64_t mark) const {
  std::string bytes;
  const auto add = [&](const auto& rows) {
    bytes.append(reinterpret_cast<const char*>(rows.data()), std::span(rows).size_bytes());
  };
  add(std::array{IndexHeader{kIndexMagic, eventsSize, checkpoints_.size(), counts_.size(), receives_.size(),
                             phases_.size()}});
  add(checkpoints_);
  add(counts_);
  add(receives_);
  add(phases_);
  add(std::array{hashBytes(std::as_bytes(std::span(bytes)), mark)});
  support::replaceFile(path, bytes);
}

std::span<const TimeIndex::Receive> TimeIndex::receivesAt(std::size_t checkpoint) const {
  return std::span(receives_)
      .first(checkpoints_[checkpoint].receivesEnd)
      .subspan(checkpoint == 0 ? 0 : checkpoints_[checkpoint - 1].receivesEnd);
}

std::optional<ResumePoint> TimeIndex::resumeFor(Ticks time) const {
  const auto chosen = std::find_if(checkpoints_.rbegin(), checkpoints_.rend(),
                                   [&](const Checkpoint& one) { return one.validFrom < time; });
  if (chosen == checkpoints_.rend()) return std::nullopt;
  const std::uint32_t phasesBegin = chosen + 1 == checkpoints_.rend() ? 0 : (chosen + 1)->phasesEnd;
  ResumePoint point{
      chosen->block, {}, {}, {phases_.begin() + phasesBegin, phases_.begin() + chosen->phasesEnd}};
  for (const Receive& receive : receivesAt(checkpoints_.rend() - chosen - 1))
    point.receives.push_back(
        {.id = receive.id, .envelope = receive.envelope, .kind = Unended::Receive, .request = true});
  std::map<CountKey, std::uint64_t> sums;
  for (const Count& count : std::span(counts_).first(chosen->countsEnd))
    sums[{count.kind, count.envelope.communicator, count.envelope.peer, count.envelope.tag}] +=
        count.operations;
  for (const auto& [key, operations] : sums) {
    const auto [kind, communicator, peer, tag] = key;
    point.before.push_back({{communicator, peer, tag}, operations, static_cast<SkippedKind>(kind)});
  }
  return point;
}

}  // namespace mpitap::journal
