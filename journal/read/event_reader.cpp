#include "journal/read/event_reader.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace mpitap::journal {

EventReader::EventReader(const ThreadSnapshot& snapshot, SiteId sites, BlockPosition start,
                         std::size_t readSize)
    : snapshot_(&snapshot),
      blocks_(snapshot, start, readSize),
      nextOperation_(firstOperationOf(snapshot.thread)),
      sequence_(start.sequence),
      sites_(sites) {}

void EventReader::abandonBlock() {
  nextOperation_ = std::max(nextOperation_, decoder_.nextOperation());
  decoder_ = {};
  lost_ = true;
}

// No operation's id may come twice, or belong to another thread.
bool EventReader::follows(const BlockHeader& header) const {
  return header.nextOperation >= nextOperation_ &&
         (header.nextOperation + kBlockSize) >> kSerialBits == snapshot_->thread &&
         header.nextOperation >> kSerialBits == snapshot_->thread;
}

std::optional<Gap> EventReader::nextBlock() {
  if (ended_) return std::nullopt;
  nextOperation_ = std::max(nextOperation_, decoder_.nextOperation());
  decoder_ = {};
  for (block_.reset(); (block_ = blocks_.next());) {
    const BlockHeader& header = block_->header();
    bytesRead_ += paddedBlockSize(header.size);
    if (header.kind == BlockKind::Digest) {  // each has the sequence of the first block that it stands for
      const std::uint64_t resumed = snapshot_->newest.segments.front().header.first;
      lost_ |= sequence_ != header.sequence && sequence_ != resumed;
      sequence_ = resumed;
    } else {
      lost_ |= std::exchange(sequence_, header.sequence + 1) != header.sequence;
    }
    if (header.kind == BlockKind::Totals) totals_.push_back(block_);
    if (header.kind != BlockKind::Events && header.kind != BlockKind::Digest) continue;
    if (!follows(header)) {
      lost_ = true;
      continue;
    }
    decoder_ = {*block_, sites_};
    counters_ = {};
    if (!std::exchange(lost_, false)) return std::nullopt;
    return Gap{header.openCalls, false};
  }
  ended_ = true;
  if (!lost_ && !blocks_.endIsLost()) return std::nullopt;
  return Gap{0, true};
}

std::vector<Total> EventReader::totals() const {
  std::vector<Total> totals = snapshot_->newest.totals;
  if (!blocks_.closed() && snapshot_->tail) {
    totals.insert(totals.end(), snapshot_->tail->totals.begin(), snapshot_->tail->totals.end());
    return totals;
  }
  for (const auto& block : totals_) {
    for (std::size_t at = 0; at + sizeof(Total) <= block->header().size; at += sizeof(Total))
      std::memcpy(&totals.emplace_back(), block->records() + at, sizeof(Total));
  }
  return totals;
}

}  // namespace mpitap::journal
