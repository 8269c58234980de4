#include "analysis/detail/blocks.h"

#include "support/in_job/hashing.h"

namespace mpitap::analysis {
namespace {

constexpr std::size_t kChunksSummed = 4;

// A chunk above the lowest level then has about as many bytes as one of that.
Time resolutionOf(const ChunkStore& store, Span chunk) {
  constexpr std::size_t kBytesPerSlot = 16;
  return chunk.length() / static_cast<Time>(store.chunkBytes() / kBytesPerSlot);
}

void mergeBlocks(std::vector<Block>& blocks, Time resolution, Merging merging) {
  std::size_t kept = 0;
  Time lead = 0;  // of the last block's `what` over the others, by Boyer and Moore's majority vote
  for (const Block next : blocks) {
    if (kept == 0 || around(blocks[kept - 1].span(), next.span()).length() > resolution) {
      blocks[kept++] = next;
      lead = next.filled();
      continue;
    }
    Block& block = blocks[kept - 1];
    const Span span = around(block.span(), next.span());
    const Time filled = block.filled() + next.filled();
    lead += next.what == block.what ? next.filled() : -next.filled();
    const bool nextWins =
        merging == Merging::Majority
            ? lead < 0
            : support::mixed(next.begin, filled) % std::max<Time>(filled, 1) < std::uint64_t(next.filled());
    block = {span.begin,
             span.end,
             span.length() - filled,
             block.count + next.count,
             nextWins ? next.what : block.what,
             true};
    lead = std::abs(lead);
  }
  blocks.resize(kept);
}

}  // namespace

Time coarsen(std::vector<Block>& blocks, std::size_t most, Merging merging, Time resolution) {
  // The first guess is fine enough for calls that come in bursts.
  constexpr Time kFirstGuess = 64;
  most = std::max<std::size_t>(most, 2);
  while (blocks.size() > most) {
    const Time length = blocks.back().end - blocks.front().begin;
    resolution = std::max({resolution * 3 / 2, length / static_cast<Time>(most) / kFirstGuess, Time{2}});
    mergeBlocks(blocks, resolution, merging);
  }
  return resolution;
}

void BlockLane::add(ChunkStore& store, const Block& piece) {
  if (piece.end <= piece.begin) return;
  if (piece.count == 0 && piece.begin == last_.end && piece.what == last_.what && last_.end > last_.begin) {
    last_.end = piece.end;
    last_.empty += piece.empty;
    return;
  }
  if (levels_.empty()) {
    levels_.emplace_back();
  } else {
    levels_.front().add(store, last_);
  }
  last_ = piece;
}

void BlockLane::close(ChunkStore& store, Merging merging) {
  if (levels_.empty()) return;
  levels_.front().add(store, last_);
  levels_.front().close(store);
  std::vector<Block> blocks;
  while (levels_.back().chunks().size() > 1) {
    Lane<Block> above;
    for (std::span<const Chunk> left = levels_.back().chunks(); !left.empty();) {
      const std::span<const Chunk> some = left.first(std::min(kChunksSummed, left.size()));
      left = left.subspan(some.size());
      blocks.clear();
      Span span = some.front().span;
      for (const Chunk& chunk : some) {
        span = around(span, chunk.span);
        Lane<Block>::forEachIn(store, chunk, [&](const Block& block) { blocks.push_back(block); });
      }
      mergeBlocks(blocks, resolutionOf(store, span), merging);
      for (const Block& block : blocks) above.append(store, block);
      above.seal(store);
    }
    above.close(store);
    levels_.push_back(std::move(above));
  }
}

Time BlockLane::find(const ChunkStore& store, Span window, Time resolution,
                     std::vector<Block>& blocks) const {
  Time coarsest = 0;
  std::vector<std::pair<std::size_t, std::size_t>> due;  // each a level and a chunk, the earliest last
  if (!levels_.empty()) due.emplace_back(levels_.size() - 1, 0);
  while (!due.empty()) {
    const auto [level, index] = due.back();
    due.pop_back();
    if (index >= levels_[level].chunks().size()) continue;
    const Chunk& chunk = levels_[level].chunks()[index];
    if (!touch(chunk.span, window)) continue;
    const Time own = level == 0 ? 0 : resolutionOf(store, chunk.span);
    if (own > resolution) {
      for (std::size_t child = kChunksSummed; child-- > 0;)
        due.emplace_back(level - 1, index * kChunksSummed + child);
      continue;
    }
    coarsest = std::max(coarsest, own);
    Lane<Block>::forEachIn(store, chunk, [&](const Block& block) {
      if (touch(block.span(), window)) blocks.push_back(block);
    });
  }
  return coarsest;
}

Span BlockLane::nearestEdges(const ChunkStore& store, Span window) const {
  Span edges{0, kForever};
  if (levels_.empty()) return edges;
  const auto take = [&](const Block& block) {
    if (block.end <= window.begin) edges.begin = std::max(edges.begin, block.end);
    if (block.begin >= window.end) edges.end = std::min(edges.end, block.begin);
  };
  const std::vector<Chunk>& chunks = levels_.front().chunks();
  const auto begunLater = std::ranges::partition_point(
      chunks, [&](const Chunk& chunk) { return chunk.span.begin < window.begin; });
  const auto endsLater =
      std::ranges::partition_point(chunks, [&](const Chunk& chunk) { return chunk.span.end <= window.end; });
  if (begunLater != chunks.begin()) Lane<Block>::forEachIn(store, *std::prev(begunLater), take);
  if (endsLater != chunks.end()) Lane<Block>::forEachIn(store, *endsLater, take);
  return edges;
}

}  // namespace mpitap::analysis
