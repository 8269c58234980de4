#include "journal/write/block_store.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <new>
#include <utility>

#include "support/in_job/system.h"

namespace mpitap::journal {
namespace {

constexpr std::size_t kTotalsStep = 4096;
constexpr std::size_t kFullBacklog = 1 << 20;

// The first store keeps its files open, and so does the next one that fills its tail. The others open
// theirs for each write, so that threads do not use up the program's descriptors.
constexpr unsigned kMostDescriptors = 2;
std::atomic<unsigned> keptDescriptors = 0;

template <class Value>
void publish(Value& field, Value value) {
  std::atomic_ref(field).store(value, std::memory_order_release);
}

void addBlock(std::vector<std::byte>& blocks, BlockKind kind, std::uint64_t sequence,
              std::span<const std::byte> payload) {
  const std::size_t start = blocks.size();
  blocks.resize(start + paddedBlockSize(payload.size()));
  std::ranges::copy(payload, &blocks[start] + sizeof(BlockHeader));
  auto* const block = new (&blocks[start])
      BlockHeader{0, kBlockMagic, sequence, 0, 0, static_cast<std::uint32_t>(payload.size()), 0, kind, 0};
  block->checksum = blockChecksum(*block);
}

}  // namespace

// The part after the tail takes dropped blocks.
BlockStore::BlockStore(Packing packing)
    : memory_(kTailSize + kBlockSize, kTailSize),
      events_([this] { return keepDescriptor(kMostDescriptors); }),
      packer_(packing) {
  header().magic = kTailMagic;
}

BlockStore::~BlockStore() { releaseDescriptor(); }

bool BlockStore::keepDescriptor(unsigned most) {
  for (unsigned kept = keptDescriptors; !keepsDescriptor_ && kept < most;)
    keepsDescriptor_ = keptDescriptors.compare_exchange_weak(kept, kept + 1);
  return keepsDescriptor_;
}

std::error_code BlockStore::releaseDescriptor() {
  if (keepsDescriptor_.exchange(false)) --keptDescriptors;
  return events_.close();
}

std::string BlockStore::pathAt(Home home, decltype(tailPath) name) const {
  const Place place = place_(home);
  return name(home == Home::Spool ? place.spool : place.folder, place.rank, place.thread);
}

std::size_t BlockStore::tailBytes() const {
  return kTotalsOffset + (totals_ * sizeof(Total) / kTotalsStep + 1) * kTotalsStep;
}

std::error_code BlockStore::createEvents(std::function<Place(Home)> place,
                                         std::optional<SpooledFile::Relay> relay) {
  const std::lock_guard lock(layout_);
  place_ = std::move(place);
  const Place first = place_(Home::Spool);
  mark_ = ownerMark(first.token, first.thread);
  header().owner = static_cast<std::uint32_t>(mark_);
  const auto path = [this] { return pathAt(Home::Folder, eventsPath); };
  std::error_code error;
  relay_ = relay;
  if (relay) {
    if (!first.spool.empty()) relay->spooledPath = [this] { return pathAt(Home::Spool, eventsPath); };
    events_.startRelay(*relay, path);
  } else {
    error = events_.direct().create(path);
  }
  hasEvents_ = !error;
  if (!error && !keepDescriptor(1)) error = events_.close();
  if (!error && (relay || !backlog_.empty())) error = appendBacklog();
  if (!failure_) failure_ = error;
  return failure_;
}

TailMemory::Failure BlockStore::mapTail(Home home) {
  const std::lock_guard lock(layout_);
  const auto failure = memory_.moveInto(pathAt(home), tailBytes());
  if (failure.error) return failure;
  home_ = home;
  allocated_ = tailBytes();
  return {};
}

std::error_code BlockStore::attach(const Place& place) {
  const auto error = createEvents([place](Home) { return place; });
  return error ? error : mapTail(place.spool.empty() ? Home::Folder : Home::Spool).error;
}

bool BlockStore::isSpoilt() const {
  const bool headerStands = header().magic == kTailMagic && header().totals == totals_ &&
                            header().owner == static_cast<std::uint32_t>(mark_);
  const bool blockStands =
      open_ == nullptr || (open_->magic == kBlockMagic && open_->sequence + 1 == sequence_ &&
                           open_->size <= kBlockSize - sizeof(BlockHeader));
  return !headerStands || !blockStands || memory_.isLost();
}

// Returns where the next block would go, or null after a failure.
std::byte* BlockStore::seal() {
  if (!failure_ && isSpoilt()) failure_ = std::make_error_code(kSpoilt);
  if (failure_) return nullptr;
  if (open_ == nullptr) return memory_.data() + sizeof(TailHeader);
  auto* const start = reinterpret_cast<std::byte*>(open_);
  const std::size_t size = std::min<std::size_t>(open_->size, kBlockSize - sizeof(BlockHeader));
  std::byte* const end = start + paddedBlockSize(size);
  std::fill(start + sizeof(BlockHeader) + size, end, std::byte{});
  publish(open_->checksum, blockChecksum(*open_));
  takeSealed();
  return failure_ ? nullptr : end;
}

// Before all else comes the block that says whose file this is.
std::error_code BlockStore::appendBacklog() {
  std::vector<std::byte> owner;
  if (!hasOwnerBlock_ && mark_ != 0)
    addBlock(owner, BlockKind::Owner, 0, std::as_bytes(std::span{&mark_, 1}));
  auto error = owner.empty() ? std::error_code{} : events_.append(owner);
  hasOwnerBlock_ |= !error;
  if (!error && !backlog_.empty()) error = segments_ ? segments_->append(backlog_) : events_.append(backlog_);
  if (!error) backlog_.clear();
  if (!error && backlog_.capacity() > 2 * kLiveStateOffset) backlog_.shrink_to_fit();
  return error;
}

// The tail keeps the block too, until the file has it.
void BlockStore::takeSealed() {
  const std::size_t before = backlog_.size();
  try {
    packer_.add(*open_, std::min<std::size_t>(open_->size, kBlockSize - sizeof(BlockHeader)), backlog_);
    const auto* const start = reinterpret_cast<const std::uint8_t*>(open_);
    if (segments_) segments_->digest(Block(Block::Bytes(start, kBlockSize)));
  } catch (const std::bad_alloc&) {
    failure_ = std::make_error_code(std::errc::not_enough_memory);
  }
  if (!failure_ && isSpoilt()) failure_ = std::make_error_code(kSpoilt);
  if (failure_) backlog_.resize(before);
  sealedBytes_ = backlog_.size() - before;
}

// The blocks wait in memory before MPI starts, and while the program has no descriptor to spare.
std::error_code BlockStore::empty() {
  if (!hasEvents_) return {};
  const auto error = appendBacklog();
  return support::isOutOfDescriptors(error) && backlog_.size() < kFullBacklog ? std::error_code{} : error;
}

SegmentWriter::Files BlockStore::filesOfSegments() {
  const auto pathIn = [this](Home home) {
    return [this, home](std::uint64_t generation) {
      const Place place = place_(home);
      return segmentPath(home == Home::Spool ? place.spool : place.folder, place.rank, place.thread,
                         generation);
    };
  };
  SegmentWriter::Files files{pathIn(Home::Folder), relay_, nullptr,
                             [this] { return keepsDescriptor_.load(); }, mark_};
  if (relay_ && !place_(Home::Spool).spool.empty()) files.spooledPath = pathIn(Home::Spool);
  return files;
}

std::error_code BlockStore::nextSegment(std::uint64_t room, Recording recording) {
  if (const auto error = appendBacklog()) return error;
  if (segments_) return segments_->begin(sequence_ - 1, room);
  if (const auto error = relay_ ? std::error_code{} : events_.close()) return error;
  auto segments = std::make_unique<SegmentWriter>(filesOfSegments(), *open_, recording, room);
  const auto error = segments->begin(sequence_ - 1, room);
  if (!error) segments_ = std::move(segments);
  return error;
}

bool BlockStore::beginSegment(std::uint64_t room, Recording recording) {
  const std::lock_guard lock(layout_);
  std::error_code error = failure_;
  try {
    if (!error) error = nextSegment(room, recording);
  } catch (const std::bad_alloc&) {
    error = std::make_error_code(std::errc::not_enough_memory);
  }
  if (!support::isOutOfDescriptors(error)) failure_ = error;
  return !error;
}

SegmentWriter* BlockStore::segmentsForAnyThread() {
  const std::lock_guard lock(layout_);
  return segments_.get();
}

bool BlockStore::isBacklogFull() const { return !hasEvents_ && backlog_.size() >= kFullBacklog; }

BlockHeader& BlockStore::nextBlock(Ticks time, OperationId nextOperation, std::uint16_t openCalls) {
  const std::lock_guard lock(layout_);
  std::byte* start = seal();
  // One block's room is kept for after a failure, so that the thread's open operations can still end.
  // A reader of a running job may not know the next segment, so the tail keeps nothing for it.
  if (start != nullptr && (segments_ || start + 2 * kBlockSize > memory_.data() + kLiveStateOffset)) {
    failure_ = empty();
    if (!failure_) start = memory_.data() + sizeof(TailHeader);
  }
  if (failure_) header().cutOff = 1;
  if (start == nullptr) {
    counting().overflows |= LiveState::kPeers;  // messages will be neither recorded nor counted
    start = memory_.data() + kTailSize;
  }
  // The magic comes last, so that a kill never leaves half a header that looks whole.
  open_ = reinterpret_cast<BlockHeader*>(start);
  publish(open_->magic, 0U);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  *open_ = {0, 0, sequence_++, time, nextOperation, 0, openCalls, BlockKind::Events, 0};
  publish(open_->magic, kBlockMagic);
  return *open_;
}

Total* BlockStore::addTotal(SiteId site, Unrecorded reason) {
  const std::lock_guard lock(layout_);
  const std::size_t end = kTotalsOffset + (totals_ + 1) * sizeof(Total);
  if (totals_ == kMaxTotals) return nullptr;
  if (home_ != Home::Memory && end > allocated_) {
    if (TailMemory::extend(pathAt(home_), allocated_ + kTotalsStep)) return nullptr;
    allocated_ += kTotalsStep;
  }
  auto* const total = new (memory_.data() + end - sizeof(Total)) Total{site, reason, 0, 0, 0};
  publish(header().totals, ++totals_);
  return total;
}

// Empty if there is nothing to copy.
std::vector<std::byte> BlockStore::snapshot() {
  const std::lock_guard lock(layout_);
  if (copiedForGood_ || home_ == Home::Folder || !hasEvents_) return {};
  const support::BusErrorsUnblocked unblocked;
  const std::byte* const tail = memory_.data();
  const auto* const open = reinterpret_cast<const std::byte*>(open_);
  // The thread writes on, so the size that publishes its records is read before them.
  const bool isOpenInTail = open != nullptr && open < tail + kLiveStateOffset;
  const std::uint32_t published = isOpenInTail ? std::atomic_ref(open_->size).load() : 0;
  const std::size_t used = isOpenInTail ? open - tail + paddedBlockSize(published) : kLiveStateOffset;
  constexpr std::size_t kCountedSize = offsetof(CountingState, block) + offsetof(BlockHeader, size);
  const bool hasCounted = counting().magic != 0;
  const std::uint32_t counted =
      std::atomic_ref(reinterpret_cast<BlockHeader*>(counting().block.data())->size).load();
  std::vector<std::byte> packed =
      TailCopyWriter::pack({{tail, std::min(used, kLiveStateOffset)},
                            {tail + kLiveStateOffset, hasCounted ? sizeof(CountingState) : 0},
                            {tail + kTotalsOffset, totals_ * sizeof(Total)}});
  if (isOpenInTail)
    std::memcpy(&packed[sizeof(TailCopyHeader) + (open - tail) + offsetof(BlockHeader, size)], &published,
                sizeof published);
  if (hasCounted)
    std::memcpy(&packed[sizeof(TailCopyHeader) + std::min(used, kLiveStateOffset) + kCountedSize], &counted,
                sizeof counted);
  if (memory_.isLost()) return {};  // the last copy is better
  return packed;
}

// The tail is taken first and written last, so that the folder has all that came before it.
std::error_code BlockStore::copyToFolder(bool isLast) {
  std::vector<std::byte> packed = snapshot();
  auto unsent = events_.send();
  if (SegmentWriter* const segments = segmentsForAnyThread(); segments != nullptr && !unsent)
    unsent = segments->send();
  if (packed.empty() || support::isOutOfDescriptors(unsent)) return unsent;
  auto error = copy_.write(std::move(packed), isLast, [this] { return pathAt(Home::Folder, tailCopyPath); });
  if (!error && !keepsDescriptor_) error = copy_.close();
  return unsent ? unsent : error;
}

std::error_code BlockStore::leaveSpool() {
  auto error = copyToFolder(true);
  if (!error) error = copy_.close();
  if (!error) error = events_.endRelay();
  const std::lock_guard lock(layout_);
  if (!error && segments_) error = segments_->close();
  if (error) return error;  // the spool has the only copy
  relay_.reset();
  if (home_ == Home::Spool) unlink(pathAt(Home::Spool).c_str());
  copiedForGood_ = true;
  // A thread that outlives MPI may not fill another tail.
  return backlog_.empty() || failure_ ? std::error_code{} : appendBacklog();
}

std::vector<std::byte> BlockStore::totalsAndEnd() {
  constexpr std::size_t kPerBlock = (kBlockSize - sizeof(BlockHeader)) / sizeof(Total) * sizeof(Total);
  std::vector<std::byte> blocks;
  std::span<const std::byte> totals{memory_.data() + kTotalsOffset, totals_ * sizeof(Total)};
  while (!totals.empty()) {
    const std::size_t size = std::min(totals.size(), kPerBlock);
    addBlock(blocks, BlockKind::Totals, sequence_++, totals.first(size));
    totals = totals.subspan(size);
  }
  addBlock(blocks, BlockKind::End, sequence_++, {});
  return blocks;
}

std::error_code BlockStore::close() {
  {
    const std::lock_guard lock(layout_);
    if (seal() != nullptr) {
      const std::vector<std::byte> last = totalsAndEnd();
      backlog_.insert(backlog_.end(), last.begin(), last.end());
      failure_ = appendBacklog();
    }
    if (!failure_) failure_ = events_.endRelay();
    if (!failure_ && segments_) failure_ = segments_->close();
    if (const auto error = releaseDescriptor(); !failure_) failure_ = error;
    if (!failure_) copy_.close();
    if (!failure_ && home_ == Home::Folder) unlink(pathAt(Home::Folder).c_str());
    if (!failure_ && copy_.exists()) unlink(pathAt(Home::Folder, tailCopyPath).c_str());
    copiedForGood_ = !failure_;
  }
  spoolHasMore_ = static_cast<bool>(leaveSpool());
  return failure_;
}

}  // namespace mpitap::journal
