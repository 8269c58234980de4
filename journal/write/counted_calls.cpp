#include "journal/write/counted_calls.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <new>

#include "journal/write/digest.h"
#include "journal/write/memory_blocks.h"

namespace mpitap::journal {
namespace {

constexpr DigestLacks kLacksAll{LiveState::kAnyCount, true, true};

// A checkpoint must hold the requests that another thread has ended in a block that is not yet digested.
constexpr std::size_t kRoomWhileSharing = 2304;

template <class Value>
void publish(Value& field, Value value) {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  std::atomic_ref(field).store(value, std::memory_order_release);
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

}  // namespace

CountedCalls::CountedCalls(BlockStore& store, EventWriter& writer, SharedEndings& shared, TotalOf totalOf)
    : store_(store), writer_(writer), shared_(shared), totalOf_(std::move(totalOf)) {}

CountedCalls::~CountedCalls() = default;

bool CountedCalls::isCrowded() const { return digest_ && digest_->isCrowded(); }

void CountedCalls::begin(Unrecorded reason, Recording recording) {
  if (!draft_) draft_ = std::make_unique<MemoryBlocks>(BlockKind::Digest, 0);
  if (!digest_) {
    auto digest = std::make_unique<Digest>(
        BlockHeader{.time = writer_.time(), .nextOperation = writer_.nextOperation()}, recording,
        Digest::Rules::forCounted(reason), &shared_);
    shared_.beginCounting(writer_.nextOperation());
    digest_ = std::move(digest);
  }
  reason_ = reason;
  writer_.publish();
  {
    const auto lock = store_.lockTail();
    CountingState& state = store_.countingState();
    state.sequence = store_.openSequence();
    state.size = static_cast<std::uint32_t>(writer_.bytesInBlock());
    state.reason = reason;
    state.recording = recording;
  }
  inJournal_ = writer_;
  writer_.divertTo(*this);
}

void CountedCalls::interrupt() {
  if (!hasWriter()) return;
  writeDigest(false);
  digest_->goOnAfterWriting();
}

void CountedCalls::end() {
  if (digest_) writeDigest(true);
  digest_.reset();
}

// Publishing any of the digest makes the checkpoints out of date. One that crosses a block is published in
// parts, so until its end the tail says that counts are missing. That flag needs no lock, since a change of
// block takes one.
void CountedCalls::writeDigest(bool isLast) {
  writer_.publish();
  const OperationId reached = hasWriter() ? writer_.returnTo(*inJournal_) : writer_.nextOperation();
  inJournal_.reset();
  digestBlock();
  DigestLacks lacks = kLacksAll;
  CountingState& state = store_.countingState();
  publish(state.overflows, state.overflows | LiveState::kHalfWritten);
  try {
    digest_->add(isLast ? shared_.endCounting(reached) : shared_.takeBefore(reached));
    lacks = digest_->write(writer_);
    shared_.noteWrittenBy(threadOf(reached));
  } catch (const std::bad_alloc&) {
    writer_.write(RecordingState{writer_.time(), Recording::Full});
  }
  writer_.skipTo(reached);
  const auto lock = store_.lockTail();
  addTotals(state);
  writer_.publish();
  publish(state.overflows, (state.overflows & ~LiveState::kHalfWritten) | lacks.overflows);
  publish(state.generation, std::uint64_t{0});
  publish(state.sitesAdded, std::uint64_t{0});
}

// The tail may have been overwritten from outside.
void CountedCalls::digestBlock() {
  if (!std::exchange(hasBlock_, false)) return;
  const Block::Bytes bytes = store_.countingState().block;
  const std::optional<BlockHeader> header = Block::headerOf(bytes);
  const Block inPlace(std::shared_ptr<const std::uint8_t>(std::shared_ptr<void>(), bytes.data()));
  try {
    header && header->sequence == generation_ ? digest_->add(inPlace) : digest_->addLacks(kLacksAll);
    additions_.reserve(digest_->calledSites());
    digest_->takeTotals([this](const Total& more) {
      if (Total* const total = totalOf_(more.site, more.reason)) additions_.push_back({total, more});
    });
  } catch (const std::bad_alloc&) {
    digest_->addLacks(kLacksAll);
  }
}

// A reader that digests the block again must learn which sites to leave out, wherever a kill comes.
void CountedCalls::addTotals(CountingState& state) {
  std::ranges::sort(additions_, {}, [](const Addition& addition) { return addition.more.site; });
  std::uint64_t added = 0;
  for (const auto& [total, more] : additions_) {
    const Total sum{more.site, more.reason, total->calls + more.calls, total->time + more.time,
                    total->bytes + more.bytes};
    state.sums[++added % state.sums.size()] = sum;
    publish(state.sitesAdded, added);
    *total = sum;
  }
  additions_.clear();
}

void CountedCalls::writeCheckpoint(CountingState::Checkpoint& checkpoint) {
  checkpoint.position = digest_->position();
  checkpoint.firstCounted = digest_->firstCounted();
  checkpoint.lacks = kLacksAll;
  auto* const header = new (checkpoint.block.data()) BlockHeader{
      0, kBlockMagic, 0, digest_->first().time, digest_->first().nextOperation, 0, 0, BlockKind::Digest, 0};
  try {
    digest_->add(shared_.takeBefore(digest_->nextOperation()));
    for (const std::size_t mostOpen : {512, 64}) {
      // One call may end millions of recorded requests, and each takes a byte at least.
      if (digest_->keptRecords() > checkpoint.block.size()) break;
      draft_->clear();
      EventWriter events(*draft_, digest_->first());
      const DigestLacks lacks = digest_->writeCheckpoint(events, mostOpen);
      events.nextBlock();
      if (draft_->sealed().size() > checkpoint.block.size()) continue;
      std::ranges::copy(draft_->sealed(), std::as_writable_bytes(std::span(checkpoint.block)).begin());
      checkpoint.lacks = lacks;
      break;
    }
  } catch (const std::bad_alloc&) {  // NOLINT(*-empty-catch): the checkpoint says that it lacks everything
  }
  checkpointLacksOrder_ = checkpoint.lacks.order && !digest_->hasLostOrder();
  if (Block::headerOf(checkpoint.block)) header->checksum = blockChecksum(*header);
}

BlockHeader& CountedCalls::nextBlock(Ticks time, OperationId nextOperation, std::uint16_t openCalls) {
  CountingState& state = store_.countingState();
  digestBlock();
  auto* const block = reinterpret_cast<BlockHeader*>(state.block.data());
  {
    const auto lock = store_.lockTail();
    writeCheckpoint(state.checkpoints[++generation_ % state.checkpoints.size()]);
    addTotals(state);
    publish(state.generation, generation_);
    publish(state.sitesAdded, std::uint64_t{0});
    // The magic comes last, so that a kill never leaves half a header that looks whole.
    publish(block->magic, 0U);
    *block = {0, 0, generation_, time, nextOperation, 0, openCalls, BlockKind::Events, 0};
    publish(block->magic, kBlockMagic);
  }
  hasBlock_ = true;
  if (shared_.isInUse()) room_ = kRoomWhileSharing;
  return *block;
}

}  // namespace mpitap::journal
