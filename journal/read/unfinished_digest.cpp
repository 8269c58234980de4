#include "journal/read/unfinished_digest.h"

#include <algorithm>

#include "journal/write/digest.h"
#include "journal/write/memory_blocks.h"

namespace mpitap::journal {
namespace {

bool hasCheckpoint(const CountingState& state) {
  return state.generation != 0 && state.recording <= Recording::Full &&
         static_cast<std::size_t>(state.reason) < kUnrecordedReasons;
}

// Once writing has failed, the thread's open block may be one that the tail lacks.
bool isCounting(const CountingState& state, const ThreadSnapshot::Tail& tail) {
  if (!hasCheckpoint(state)) return false;
  if (tail.cutOff && state.sequence >= tail.end) return true;
  return tail.open && tail.open->header().sequence == state.sequence &&
         tail.open->header().size == state.size;
}

Total& totalLike(const Total& other, std::vector<Total>& totals) {
  const auto known = std::ranges::find_if(
      totals, [&](const Total& total) { return total.site == other.site && total.reason == other.reason; });
  return known != totals.end() ? *known : totals.emplace_back(Total{other.site, other.reason});
}

void addTotals(Digest& digest, SiteId firstSite, std::vector<Total>& totals) {
  digest.takeTotals([&](const Total& more) {
    if (more.site < firstSite) return;
    Total& total = totalLike(more, totals);
    total.calls += more.calls;
    total.time += more.time;
    total.bytes += more.bytes;
  });
}

// The thread may have been adding the same calls itself.
void addTotalsOfBlock(Digest& digest, const CountingState& state, std::vector<Total>& totals) {
  if (state.sitesAdded == 0) return addTotals(digest, 0, totals);
  const Total& last = state.sums[state.sitesAdded % state.sums.size()];
  if (last.reason == state.reason) totalLike(last, totals) = last;
  addTotals(digest, last.site + 1, totals);
}

void takeBlocks(const MemoryBlocks& written, ThreadSnapshot::Tail& tail) {
  std::vector<std::byte> bytes(written.sealed().begin(), written.sealed().end());
  for (std::size_t at = 0; at < bytes.size();) {
    auto& header = *reinterpret_cast<BlockHeader*>(&bytes[at]);
    header.sequence = tail.end + tail.digest.size();
    const std::size_t size = paddedBlockSize(header.size);
    tail.digest.push_back(
        std::make_shared<const Block>(Block::Bytes(reinterpret_cast<const std::uint8_t*>(&header), size)));
    at += size;
  }
}

// Of the newer checkpoint and the block after it, whose calls are added to the totals. Null after damage.
std::unique_ptr<Digest> resumeDigest(const CountingState& state, ThreadSnapshot::Tail& tail) {
  const CountingState::Checkpoint& checkpoint =
      state.checkpoints[state.generation % state.checkpoints.size()];
  if (!Block::headerOf(checkpoint.block) || !Block(checkpoint.block).whole()) {
    tail.live.overflows |= LiveState::kAnyCount;
    tail.damaged = true;
    return nullptr;
  }
  const Block first(checkpoint.block);
  auto digest =
      std::make_unique<Digest>(first.header(), state.recording, Digest::Rules::forCounted(state.reason));
  digest->resume(checkpoint, first);
  if (const auto header = Block::headerOf(state.block); header && header->sequence == state.generation) {
    digest->add(Block(state.block));
    addTotalsOfBlock(*digest, state, tail.totals);
  }
  return digest;
}

void digestTheRest(const CountingState& state, ThreadSnapshot::Tail& tail) {
  const std::unique_ptr<Digest> digest = resumeDigest(state, tail);
  if (!digest) return;
  MemoryBlocks blocks(BlockKind::Events, 0);
  EventWriter events(blocks, digest->first());
  const DigestLacks lacks = digest->write(events);
  events.nextBlock();
  takeBlocks(blocks, tail);
  digest->countOpenCalls();
  addTotals(*digest, 0, tail.totals);
  tail.live.position = digest->position();
  tail.live.awaited = digest->awaited();
  if ((state.overflows & LiveState::kCountsLeftOut) == 0)
    tail.live.wholeCounts = digest->wholeCountsOfObjects();
  tail.live.overflows |= lacks.overflows;
  tail.live.hasUnlisted = lacks.requests;
  tail.pauseLostOrder = lacks.order && state.recording == Recording::Paused;
}

}  // namespace

void finishDigest(const CountingState& state, ThreadSnapshot::Tail& tail) {
  tail.live = {.used = true, .overflows = state.overflows};
  if (isCounting(state, tail)) {
    digestTheRest(state, tail);
  } else if ((state.overflows & LiveState::kHalfWritten) != 0) {
    tail.live.overflows |= LiveState::kAnyCount;
    if (hasCheckpoint(state)) resumeDigest(state, tail);  // only for the totals
  }
  LivePosition& position = tail.live.position;
  if (state.excluded.state == LivePosition::InCall) position = state.excluded;
  position.latest = std::max(position.latest, state.excluded.latest);
  position.function.back() = '\0';
}

}  // namespace mpitap::journal
