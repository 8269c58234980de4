// What a timeline draws of one thread, at every scale. Above the blocks themselves are levels in which each
// chunk sums up a few of the level below, so that any window takes only a few chunks.
#pragma once

#include <cstdint>
#include <tuple>
#include <vector>

#include "analysis/detail/lane.h"

namespace mpitap::analysis {

// One piece of time, or several short ones that lie close together.
struct Block {
  Time begin;
  Time end;
  Time empty;           // between its pieces; negative where those overlap
  std::uint64_t count;  // of calls
  std::uint64_t what;   // see Layer
  bool merged;

  Span span() const { return {begin, end}; }
  Time filled() const { return end - begin - empty; }
};

auto changingOf(Is<Block> auto& b) { return std::tie(b.begin, b.end); }
auto recurringOf(Is<Block> auto& b) { return std::tie(b.empty, b.count, b.what, b.merged); }

// Which piece's `what` a merged block takes.
enum class Merging : bool {
  Majority,  // the one that has most of the time, if one has
  ByChance,  // any, the likelier the more time it has; so sums by `what` stay right on average
};

// Leaves at most `most` blocks, or two, and merges as little as it can. Returns the length up to which it
// merged, or `resolution` if that is more.
Time coarsen(std::vector<Block>& blocks, std::size_t most, Merging merging, Time resolution);

class BlockLane {
 public:
  // A piece without calls continues the one before it, if they meet and are of the same.
  void add(ChunkStore& store, const Block& piece);
  void close(ChunkStore& store, Merging merging);

  // Adds the blocks that touch the window. Returns the length up to which they are merged, which is at most
  // `resolution`.
  Time find(const ChunkStore& store, Span window, Time resolution, std::vector<Block>& blocks) const;

  // From the last end of a block before the window to the first begin after it; 0 and kForever for none.
  Span nearestEdges(const ChunkStore& store, Span window) const;

  // Those that were added, none merged.
  void forEach(const ChunkStore& store, const auto& visit) const {
    if (!levels_.empty()) levels_.front().forEach(store, visit);
  }

 private:
  std::vector<Lane<Block>> levels_;
  Block last_{};  // it may yet go on
};

}  // namespace mpitap::analysis
