#include "journal/read/unfinished_digest.h"

#include <algorithm>

#include "journal/write/digest.h"
#include "journal/write/memory_blocks.h"

namespace mpitap::journal {
namespace {

// Once writing has failed, the thread's open block may be one that the tail lacks.
bool isCounting(const CountingState& state, const ThreadSnapshot::Tail& tail) {
  if (state.generation == 0 || state.recording > Recording::Full ||
      static_cast<std::size_t>(state.reason) >= kUnrecordedReasons)
    return false;
  if (tail.cutOff && state.sequence >= tail.end) return true;
  return tail.open && tail.open->header().sequence == state.sequence &&
         tail.open->header().size == state.size;
}

void addTotal(std::vector<Total>& totals, const Total& more) {
  const auto known = std::ranges::find_if(
      totals, [&](const Total& total) { return total.site == more.site && total.reason == more.reason; });
  if (known == totals.end()) return totals.push_back(more);
  *known = {more.site, more.reason, known->calls + more.calls, known->time + more.time,
            known->bytes + more.bytes};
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

void digestTheRest(const CountingState& state, ThreadSnapshot::Tail& tail) {
  const CountingState::Checkpoint& checkpoint =
      state.checkpoints[state.generation % state.checkpoints.size()];
  if (!Block::headerOf(checkpoint.block) || !Block(checkpoint.block).whole()) {
    tail.live.overflows |= LiveState::kPeers | LiveState::kObjects;
    tail.damaged = true;
    return;
  }
  const Block first(checkpoint.block);
  const auto digest =
      std::make_unique<Digest>(first.header(), state.recording, Digest::Rules::forCounted(state.reason));
  digest->resume(checkpoint, first);
  if (const auto header = Block::headerOf(state.block); header && header->sequence == state.generation)
    digest->add(Block(state.block));

  MemoryBlocks blocks(BlockKind::Events, 0);
  EventWriter events(blocks, first.header());
  const DigestLacks lacks = digest->write(events);
  events.nextBlock();
  takeBlocks(blocks, tail);
  digest->countOpenCalls();
  digest->takeTotals([&](const Total& total) { addTotal(tail.totals, total); });
  tail.live.position = digest->position();
  tail.live.awaited = digest->awaited();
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
    tail.live.overflows |= LiveState::kPeers | LiveState::kObjects;
  }
  LivePosition& position = tail.live.position;
  if (state.excluded.state == LivePosition::InCall) position = state.excluded;
  position.latest = std::max(position.latest, state.excluded.latest);
  position.function.back() = '\0';
}

}  // namespace mpitap::journal
