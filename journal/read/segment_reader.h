// Finds the segments that hold a thread's newest blocks; see segment_writer.h.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "journal/format/block.h"

namespace mpitap::journal {

struct Segment {
  InputFile file;
  SegmentHeader header;
  std::uint64_t start;  // of its own blocks
  std::uint64_t size;
};

struct NewestBlocks {
  std::vector<Segment> segments;  // in order; each goes on where the one before ends
  // The first one's digest.
  std::vector<std::shared_ptr<const Block>> digest;
  std::vector<Total> totals;

  bool followDropped() const { return !segments.empty() && segments.front().header.generation > 0; }
  bool lostOrder() const { return followDropped() && segments.front().header.orderLost != 0; }
};

// `paths` are where they may be. Those with another mark are left out. If the thread may be running, they are
// held open, as it deletes them in turn.
NewestBlocks findNewestBlocks(const std::vector<std::string>& paths, std::optional<std::uint64_t> mark,
                              bool mayBeRunning);

}  // namespace mpitap::journal
