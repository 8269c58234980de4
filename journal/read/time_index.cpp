#include "journal/read/time_index.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "journal/read/event_reader.h"
#include "journal/read/read_file.h"
#include "support/outside_job/replace_file.h"

namespace mpitap::journal {
namespace {

constexpr std::uint64_t kBlocksPerCheckpoint = 8;
constexpr std::uint64_t kIndexMagic = 0x32'78'64'6e'69'70'61'74;  // its last byte is the layout's version

// The arrays follow, and then the hashBytes of all before, seeded with the thread's ownerMark.
struct IndexHeader {
  std::uint64_t magic;
  std::uint64_t eventsSize;
  std::uint64_t checkpoints, counts, phases;
};

using CountKey = std::tuple<std::uint32_t, ObjectId, std::int32_t, std::int32_t>;

CountKey keyOf(std::uint32_t kind, const Envelope& envelope) {
  return {kind, envelope.communicator, envelope.peer, envelope.tag};
}

}  // namespace

// Stops at anything that a count could not stand for; the checkpoints before that stay.
class TimeIndex::Builder {
 public:
  Builder(TimeIndex& index, const ThreadSnapshot& thread)
      : index_(index), reader_(thread, ~SiteId{0}, {}, kLargestRead) {}

  void run() {
    while (!stopped_ && reader_.next(*this)) continue;
    // What is open where the index stops short may end at any time.
    for (const auto& [id, open] : open_) oldestEnded_ = std::min(oldestEnded_, open.interval);
    if (stopped_) holdUp(oldestEnded_, ~Ticks{0});
    std::vector<Checkpoint>& checkpoints = index_.checkpoints_;
    for (std::size_t i = 0; i < checkpoints.size(); ++i) {
      for (const auto& [key, operations] : intervals_[i]) {
        const auto [kind, communicator, peer, tag] = key;
        index_.counts_.push_back({{communicator, peer, tag}, kind, operations});
      }
      checkpoints[i].countsEnd = static_cast<std::uint32_t>(index_.counts_.size());
    }
  }

  void operator()(const Enter&) {
    if (depth_++ == 0) considerCheckpoint();
    marked_ = false;
  }
  void operator()(const Leave& leave) { endCall(leave.time); }
  void operator()(const CountedFold&) { depth_ -= depth_ != 0 ? 1 : 0; }
  void operator()(const Sequence&) { numbered_ = true; }

  void operator()(const Send& send) {
    const SkippedKind kind =
        send.mode == Mode::Partitioned ? SkippedKind::PartitionedSends : SkippedKind::Sends;
    start(kind, send.envelope, send.request ? std::optional(send.id) : std::nullopt);
  }
  void operator()(const Post& post) {
    start(post.mode == Mode::Partitioned ? SkippedKind::PartitionedReceives : SkippedKind::Receives,
          post.envelope, post.id);
  }
  void operator()(const Collective& collective) {
    start(SkippedKind::Collectives, {collective.communicator},
          collective.request ? std::optional(collective.id) : std::nullopt);
  }
  void operator()(const WindowSync& sync) {
    if (sync.kind == SyncKind::Fence || sync.kind == SyncKind::Free)
      start(SkippedKind::Collectives, {sync.window}, std::nullopt);
  }
  void operator()(const FileAccess& access) {
    numbered_ |= !access.collective;
    start(SkippedKind::Collectives, {access.file},
          access.kind <= AccessKind::Write ? std::optional(access.id) : std::nullopt);
  }

  void operator()(const Received& received) {
    const auto found = open_.find(received.id);
    if (found == open_.end()) return;
    Open& open = found->second;
    if (open.envelope.peer == kAny || open.envelope.tag == kAny) {
      if (open.envelope.peer == kAny) open.envelope.peer = received.source;
      if (open.envelope.tag == kAny) open.envelope.tag = received.tag;
      count(open, 1);
    }
    oldestEnded_ = std::min(oldestEnded_, open.interval);
    open_.erase(found);
  }
  void operator()(const Finished& finished) {
    stopped_ |= finished.outcome == Outcome::Failed;
    const auto found = open_.find(finished.id);
    if (found == open_.end()) return;
    if (finished.outcome == Outcome::Cancelled) count(found->second, -1);
    oldestEnded_ = std::min(oldestEnded_, found->second.interval);
    open_.erase(found);
  }

  void operator()(const PhaseMark& mark) {
    if (depth_ == 0) considerCheckpoint();
    marked_ = true;
    if (mark.phase != 0) {
      phases_.push_back(mark.phase);
    } else if (!phases_.empty()) {
      phases_.pop_back();
    }
  }
  void operator()(const Gap&) { stopped_ = true; }
  void operator()(const RecordingState&) { stopped_ = true; }
  void operator()(const auto&) {}

 private:
  struct Open {
    SkippedKind kind;
    Envelope envelope;
    std::size_t interval;
    bool counted;
  };

  void count(const Open& operation, std::int64_t change) {
    if (operation.counted && operation.envelope.peer != kAny && operation.envelope.tag != kAny)
      intervals_[operation.interval][keyOf(static_cast<std::uint32_t>(operation.kind), operation.envelope)] +=
          change;
  }

  void start(SkippedKind kind, const Envelope& envelope, std::optional<OperationId> endsLater) {
    const Open operation{kind, envelope, intervals_.size() - 1, !std::exchange(numbered_, false)};
    count(operation, 1);
    if (endsLater) open_.emplace(*endsLater, operation);
  }

  // The checkpoints after that interval are of no use for anything before `time`.
  void holdUp(std::size_t interval, Ticks time) {
    for (std::size_t i = interval; i < index_.checkpoints_.size(); ++i)
      index_.checkpoints_[i].validFrom = time;
  }

  void endCall(Ticks time) {
    depth_ -= depth_ != 0 ? 1 : 0;
    if (!stopped_) holdUp(std::exchange(oldestEnded_, index_.checkpoints_.size()), time);
  }

  // At the first record of a block that lies in no call. A reader that begins with the block drops what comes
  // before.
  void considerCheckpoint() {
    const BlockPosition block = reader_.position();
    const bool first = std::exchange(offset_, block.offset) != block.offset;
    const std::uint64_t previous =
        index_.checkpoints_.empty() ? 0 : index_.checkpoints_.back().block.sequence;
    if (!first || marked_ || block.sequence < previous + kBlocksPerCheckpoint) return;
    // A program that never repeats a tag would make the index larger than the journal.
    indexBytes_ += intervals_.back().size() * sizeof(Count) + phases_.size() * sizeof(std::uint32_t);
    stopped_ |= indexBytes_ > std::min(block.sequence * kBlockSize / 4, block.offset);
    if (stopped_) return;
    index_.phases_.insert(index_.phases_.end(), phases_.begin(), phases_.end());
    oldestEnded_ = std::min(oldestEnded_, index_.checkpoints_.size());
    index_.checkpoints_.push_back({block, ~Ticks{0}, 0, static_cast<std::uint32_t>(index_.phases_.size())});
    intervals_.emplace_back();
  }

  TimeIndex& index_;
  EventReader reader_;
  std::vector<std::map<CountKey, std::int64_t>> intervals_{1};  // each ends at a checkpoint
  std::unordered_map<OperationId, Open> open_;
  std::vector<std::uint32_t> phases_;
  std::size_t oldestEnded_ = 0;  // the interval in which the oldest operation started that the open call ends
  std::uint64_t offset_ = 0;
  std::uint64_t indexBytes_ = 0;
  unsigned depth_ = 0;
  bool numbered_ = false;  // the next operation has its own number, and needs no count
  bool marked_ = false;    // a phase has begun or ended since the latest call did
  bool stopped_ = false;
};

TimeIndex::TimeIndex(const std::string& folder, int rank, const ThreadSnapshot& thread) {
  const std::uint64_t size = thread.eventsSize.value_or(0);
  const std::string path = indexPath(folder, rank);
  if (size < 2 * kBlockSize || thread.tail || load(path, size, thread.mark)) return;
  checkpoints_.clear();
  counts_.clear();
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
  take(phases_, header.phases);
  return std::ranges::is_sorted(checkpoints_, {}, &Checkpoint::phasesEnd) &&
         std::ranges::all_of(checkpoints_, [&](const Checkpoint& one) {
           return one.countsEnd <= counts_.size() && one.phasesEnd <= phases_.size();
         });
}

void TimeIndex::store(const std::string& path, std::uint64_t eventsSize, std::uint64_t mark) const {
  std::string bytes;
  const auto add = [&](const auto& rows) {
    bytes.append(reinterpret_cast<const char*>(rows.data()), std::span(rows).size_bytes());
  };
  add(std::array{IndexHeader{kIndexMagic, eventsSize, checkpoints_.size(), counts_.size(), phases_.size()}});
  add(checkpoints_);
  add(counts_);
  add(phases_);
  add(std::array{hashBytes(std::as_bytes(std::span(bytes)), mark)});
  support::replaceFile(path, bytes);
}

std::optional<ResumePoint> TimeIndex::resumeFor(Ticks time) const {
  const auto chosen = std::find_if(checkpoints_.rbegin(), checkpoints_.rend(),
                                   [&](const Checkpoint& one) { return one.validFrom < time; });
  if (chosen == checkpoints_.rend()) return std::nullopt;
  const std::uint32_t phasesBegin = chosen + 1 == checkpoints_.rend() ? 0 : (chosen + 1)->phasesEnd;
  ResumePoint point{chosen->block, {}, {phases_.begin() + phasesBegin, phases_.begin() + chosen->phasesEnd}};
  std::map<CountKey, std::uint64_t> sums;
  for (const Count& count : std::span(counts_).first(chosen->countsEnd))
    sums[keyOf(count.kind, count.envelope)] += count.operations;
  for (const auto& [key, operations] : sums) {
    const auto [kind, communicator, peer, tag] = key;
    point.before.push_back({{communicator, peer, tag}, operations, static_cast<SkippedKind>(kind)});
  }
  return point;
}

}  // namespace mpitap::journal
