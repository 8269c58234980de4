#include "journal/read/block_reader.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <utility>

#include "journal/read/unfinished_digest.h"
#include "journal/write/tail_copy.h"

namespace mpitap::journal {
namespace {

using Bytes = std::span<const std::uint8_t>;
using Tail = ThreadSnapshot::Tail;

constexpr std::size_t kMagicOffset = offsetof(BlockHeader, magic);

// Lists the sealed blocks, and returns the open one's offset.
std::optional<std::size_t> listBlocks(Bytes bytes, Tail& tail) {
  for (std::size_t at = sizeof(TailHeader); at < bytes.size();) {
    const auto header = Block::headerOf(bytes.subspan(at));
    const bool fresh = header && header->sequence >= tail.end && header->kind != BlockKind::Totals &&
                       header->kind != BlockKind::End && header->kind != BlockKind::Digest;
    if (!fresh || (header->checksum != 0 && !Block(bytes.subspan(at)).whole())) {
      at += kBlockAlignment;
      continue;
    }
    tail.end = header->sequence + 1;
    tail.bytes += paddedBlockSize(header->size);
    if (header->checksum == 0) return at;
    tail.sealed.push_back({header->sequence, static_cast<std::uint32_t>(at)});
    at += paddedBlockSize(header->size);
  }
  return std::nullopt;
}

// The thread may be writing. So the open block is read again, after the size that publishes its records.
// Returns false if it has been replaced meanwhile.
bool copyOpenBlock(std::span<std::uint8_t> first, std::size_t offset, Tail& tail) {
  const BlockHeader before = *Block::headerOf(first);
  const auto block = first.first(sizeof before + before.size);
  BlockHeader after{};
  if (readAt(tail.path, offset, block) != block.size()) return false;
  readAt(tail.path, offset, {reinterpret_cast<std::uint8_t*>(&after), sizeof after});
  if (after.magic != kBlockMagic || after.sequence != before.sequence) return false;
  std::memcpy(block.data(), &before, sizeof before);
  tail.open = std::make_shared<const Block>(block);
  return true;
}

void readTotals(std::uint32_t count, std::uint64_t fileBytes, Tail& tail) {
  const std::uint64_t room = fileBytes > kTotalsOffset ? (fileBytes - kTotalsOffset) / sizeof(Total) : 0;
  tail.totals.resize(std::min<std::uint64_t>({count, room, kMaxTotals}));
  const std::span into{reinterpret_cast<std::uint8_t*>(tail.totals.data()),
                       tail.totals.size() * sizeof(Total)};
  tail.totals.resize(readAt(tail.path, kTotalsOffset, into) / sizeof(Total));
  tail.damaged |= tail.totals.size() != count;
}

// Null if the tail is of version 2, or no call has gone unrecorded.
std::unique_ptr<CountingState> countingStateIn(Bytes bytes) {
  if (bytes.size() < kLiveStateOffset + sizeof(CountingState) ||
      std::memcmp(&bytes[kLiveStateOffset], &CountingState::kMagic, sizeof CountingState::kMagic) != 0)
    return nullptr;
  auto state = std::make_unique<CountingState>();
  std::memcpy(static_cast<void*>(state.get()), &bytes[kLiveStateOffset], sizeof(CountingState));
  return state;
}

// The same holds for the block of counted calls. Returns false if the thread has gone on to another, or has
// been adding this one to its totals.
bool copyCountedBlock(CountingState& state, const std::string& path) {
  constexpr std::size_t kRecords = offsetof(CountingState, block) + sizeof(BlockHeader);
  const auto stillHas = [&](std::size_t offset, std::uint64_t value) {
    std::uint64_t now = 0;
    readAt(path, kLiveStateOffset + offset, {reinterpret_cast<std::uint8_t*>(&now), sizeof now});
    return now == value;
  };
  readAt(path, kLiveStateOffset + kRecords, std::span(state.block).subspan(sizeof(BlockHeader)));
  // The thread resets the first of these after it has changed the second.
  if (stillHas(offsetof(CountingState, sitesAdded), state.sitesAdded) &&
      stillHas(offsetof(CountingState, generation), state.generation))
    return true;
  state.block = {};
  state.sitesAdded = 0;
  return false;
}

std::optional<Tail> readTail(const std::string& path) {
  constexpr int kAttempts = 8;
  for (int attempt = 1;; ++attempt) {
    const auto size = fileSize(path);
    if (!size) return std::nullopt;
    std::vector<std::uint8_t> bytes(kTotalsOffset);
    const std::size_t got = readAt(path, 0, bytes);
    TailHeader header{};
    std::memcpy(&header, bytes.data(), sizeof header);
    Tail tail{.path = path, .owner = header.owner, .cutOff = header.cutOff == 1};
    tail.damaged = header.magic != kTailMagic || got < kTotalsOffset;
    const auto open = listBlocks({bytes.data(), got}, tail);
    if (open && !copyOpenBlock(std::span(bytes).subspan(*open), *open, tail) && attempt < kAttempts) continue;
    const auto counting = countingStateIn({bytes.data(), got});
    // The totals come first, so that they cannot have the calls of the block that is copied.
    if (header.magic == kTailMagic) readTotals(header.totals, *size, tail);
    if (counting && !copyCountedBlock(*counting, path) && attempt < kAttempts) continue;
    tail.live = readLiveState({bytes.data(), got});
    if (counting) finishDigest(*counting, tail);
    return tail;
  }
}

std::optional<Tail> readTailCopy(const std::string& path) {
  const std::optional<TailCopy> copy = TailCopy::read(path);
  if (!copy) return std::nullopt;
  const TailParts parts = copy->parts();
  std::vector<std::uint8_t> bytes(kTotalsOffset);
  const auto image = std::as_writable_bytes(std::span(bytes));
  std::ranges::copy(parts.blocks, image.begin());
  std::ranges::copy(parts.live, image.begin() + kLiveStateOffset);
  TailHeader header{};
  std::memcpy(&header, bytes.data(), sizeof header);
  Tail tail{.path = path, .live = readLiveState(bytes), .owner = header.owner, .cutOff = header.cutOff == 1};
  tail.damaged = header.magic != kTailMagic;
  tail.copyState = copy->state();
  if (const auto open = listBlocks(Bytes(bytes).first(parts.blocks.size()), tail))
    tail.open = std::make_shared<const Block>(Bytes(bytes).subspan(*open));
  for (ThreadSnapshot::Sealed& block : tail.sealed) block.offset += copy->offset;
  tail.totals.resize(parts.totals.size() / sizeof(Total));
  const auto totals = std::as_writable_bytes(std::span(tail.totals));
  std::ranges::copy(parts.totals.first(totals.size()), totals.begin());
  if (const auto counting = countingStateIn(bytes)) finishDigest(*counting, tail);
  return tail;
}

// Nothing if the file's start is damaged or not yet written.
std::optional<std::uint64_t> markOfEvents(const InputFile& file) {
  const auto first = Block::read(file, 0);
  if (!first) return std::nullopt;
  std::uint64_t mark = 0;
  if (first->header().kind == BlockKind::Owner) std::memcpy(&mark, first->records(), sizeof mark);
  return mark;
}

std::vector<std::string> placesOfSegments(const std::string& folder, const std::string& spool, int rank,
                                          std::uint32_t thread) {
  std::vector<std::string> paths;
  for (std::uint64_t generation = 0; generation < kSegments; ++generation) {
    paths.push_back(segmentPath(folder, rank, thread, generation));
    if (spool.empty()) continue;
    paths.push_back(unsentPath(paths.back()));
    paths.push_back(unsentPath(segmentPath(spool, rank, thread, generation)));
  }
  return paths;
}

}  // namespace

ThreadSnapshot::ThreadSnapshot(const std::string& folder, const std::string& spool, int rank,
                               std::uint32_t index, std::optional<std::uint64_t> token)
    : thread(index), events(eventsPath(folder, rank, index)), mark(ownerMark(token.value_or(0), index)) {
  events.continueIn(spool);
  eventsSize = events.size();
  const auto takeIfNewest = [&](std::optional<Tail> found) {
    if (!found) return false;
    const bool foreign = token && !found->damaged && found->owner != static_cast<std::uint32_t>(mark);
    foreignSeen |= foreign;
    if (!foreign && (!tail || found->end >= tail->end)) tail = std::move(found);
    return !foreign;
  };
  takeIfNewest(readTailCopy(tailCopyPath(folder, rank, index)));
  if (takeIfNewest(readTail(tailPath(folder, rank, index))) && mark != 0) spoolSeen = true;  // copied here
  if (!spool.empty() && takeIfNewest(readTail(tailPath(spool, rank, index)))) spoolSeen = true;
  newest = findNewestBlocks(placesOfSegments(folder, tail ? spool : "", rank, index),
                            token ? std::optional(mark) : std::nullopt, tail.has_value());
  // The thread may have finished the file just now.
  if (!tail || !newest.segments.empty()) eventsSize = events.size();
  if (token && eventsSize.value_or(0) != 0 && markOfEvents(events).value_or(mark) != mark) {
    foreignSeen = true;
    eventsSize.reset();
    events = InputFile("");
  }
}

// All blocks but the last few are full.
std::uint64_t ThreadSnapshot::bytes() const {
  constexpr std::uint64_t kSmallBlocks = 4;
  constexpr std::uint64_t kBestRatio = 32;
  std::uint64_t stored = 0;
  for (std::size_t index = 0; index <= lastFile(); ++index) stored += sizeOf(index);
  std::uint64_t blocks = tail ? tail->end : 0;
  if (!tail && stored * kBestRatio > kSmallBlocks * kBlockSize && sizeOf(lastFile()) >= sizeof(BlockHeader)) {
    const auto last = Block::read(file(lastFile()), sizeOf(lastFile()) - sizeof(BlockHeader));
    blocks = last ? last->header().sequence : 0;
  }
  if (!newest.digest.empty())
    blocks -=
        std::min(blocks, newest.segments.front().header.first - newest.digest.front()->header().sequence);
  const std::uint64_t full =
      std::min(blocks - std::min(blocks, kSmallBlocks), stored * kBestRatio / kBlockSize);
  return std::max(stored + (tail ? tail->bytes : 0), full * kBlockSize);
}

LiveSnapshot ThreadSnapshot::takeLive() {
  LiveSnapshot live = tail ? std::move(tail->live) : LiveSnapshot{};
  if (!newest.followDropped()) return live;
  live.used = true;
  const std::uint32_t overflows = newest.segments.front().header.overflows;
  live.overflows |= overflows;
  if ((overflows & LiveState::kCountsLeftOut) != 0) live.wholeCounts.clear();
  live.hasUnlisted |= newest.segments.front().header.hasUnlisted != 0;
  return live;
}

BlockReader::BlockReader(const ThreadSnapshot& snapshot, BlockPosition start, std::size_t readSize)
    : snapshot_(&snapshot),
      digestBlocks_(start.file == 0 ? 0 : snapshot.newest.digest.size()),
      readSize_(readSize) {
  beginFile(std::min<std::uint64_t>(start.file, snapshot.lastFile()), start.offset);
}

void BlockReader::beginFile(std::size_t file, std::uint64_t offset) {
  file_ = file;
  offset_ = std::max(offset, file == 0 ? 0 : snapshot_->newest.segments[file - 1].start);
  pieceSize_ = 0;
  keptOpen_.reset();
}

// Null unless a sealed and whole block starts there.
std::shared_ptr<const Block> BlockReader::blockAt(std::uint64_t offset, std::uint64_t end) {
  std::uint64_t skip = offset - pieceOffset_;
  if (skip >= pieceSize_ || skip % kBlockAlignment != 0 ||
      !Block::headerOf({piece_.get() + skip, pieceSize_ - skip})) {
    // While it searches among damage, most of a large piece would be read in vain.
    const std::size_t size =
        std::min<std::uint64_t>(offset == offset_ ? readSize_ : kBlockSize, end - offset);
    piece_.reset();
    piece_ = Block::roomFor(size);
    pieceOffset_ = offset;
    if (!keptOpen_ && offset + size < end)
      keptOpen_ = std::make_shared<const InputFile>(snapshot_->file(file_).keptOpen());
    pieceSize_ = (keptOpen_ ? *keptOpen_ : snapshot_->file(file_)).readAt(offset, {piece_.get(), size});
    skip = 0;
    if (!Block::headerOf({piece_.get(), pieceSize_})) return nullptr;
  }
  auto block =
      std::make_shared<const Block>(std::shared_ptr<const std::uint8_t>(piece_, piece_.get() + skip));
  if (!block->whole()) return nullptr;
  return block->header().packed == 1 ? block->unpacked() : block;
}

std::shared_ptr<const Block> BlockReader::fromFile(std::uint64_t end) {
  for (std::uint64_t at = offset_; at + sizeof(BlockHeader) <= end;) {
    auto block = blockAt(at, end);
    if (!block) {
      at = snapshot_->file(file_).findMagic(kBlockMagic, at + kMagicOffset + 1, end) - kMagicOffset;
      continue;
    }
    if (file_ == 0) latestOffset_ = at;
    at += block->storedBytes();
    if (at > paddedBlockSize(end) - sizeof(BlockHeader)) break;  // it was still being appended
    offset_ = at;
    const BlockHeader& header = block->header();
    if (header.sequence >= expected_ && header.kind != BlockKind::Owner && header.kind != BlockKind::Digest)
      return block;
  }
  return nullptr;
}

std::shared_ptr<const Block> BlockReader::fromTail(const Tail& tail) {
  if (expected_ >= tail.end)
    return expected_ - tail.end < tail.digest.size() ? tail.digest[expected_ - tail.end] : nullptr;
  if (tail.open && expected_ + 1 == tail.end) return tail.open;
  const auto listed = std::ranges::lower_bound(tail.sealed, expected_, {}, &ThreadSnapshot::Sealed::sequence);
  auto block = listed == tail.sealed.end() ? tail.open : Block::read(InputFile(tail.path), listed->offset);
  if (block && listed != tail.sealed.end() && block->header().sequence != listed->sequence) block = nullptr;
  if (block && block->header().sequence == expected_) return block;

  // A running thread has moved it to the file since the snapshot.
  const std::uint64_t size = snapshot_->file(file_).size().value_or(0);
  if (size > snapshot_->sizeOf(file_)) {
    auto moved = fromFile(size);
    if (moved && moved->header().sequence < tail.end - (tail.open ? 1 : 0)) return moved;
  }
  return block ? block : tail.open;
}

std::shared_ptr<const Block> BlockReader::next() {
  if (closed_) return nullptr;
  const auto& digest = snapshot_->newest.digest;
  auto block = inTail_ ? nullptr : fromFile(snapshot_->sizeOf(file_));
  while (!block && file_ < snapshot_->lastFile()) {
    if (digestBlocks_ < digest.size()) return digest[digestBlocks_++];
    beginFile(file_ + 1, 0);
    block = fromFile(snapshot_->sizeOf(file_));
  }
  if (!block) {
    const auto& tail = snapshot_->tail;
    keptOpen_.reset();
    // If the file has the tail's open block, it is newer, and has the thread's own digest too.
    if (!inTail_ && tail && tail->open && !tail->cutOff && expected_ >= tail->end) return nullptr;
    inTail_ = true;
    if (tail) block = fromTail(*tail);
  }
  if (block) {
    expected_ = block->header().sequence + 1;
    closed_ = block->header().kind == BlockKind::End;
  }
  return block;
}

bool BlockReader::endIsLost() const {
  const auto& tail = snapshot_->tail;
  if (closed_ || !tail) return !closed_;
  // The digest that has replaced the tail's may go on in the next block.
  const bool mayLackDigest = !inTail_ && !tail->digest.empty() && expected_ == tail->end;
  return tail->cutOff || tail->damaged || expected_ < tail->end || mayLackDigest;
}

}  // namespace mpitap::journal
