// Blocks that an EventWriter fills in memory.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "journal/write/event_writer.h"

namespace mpitap::journal {

class MemoryBlocks final : public BlockSource {
 public:
  MemoryBlocks(BlockKind kind, std::uint64_t sequence) : kind_(kind), sequence_(sequence) {}

  // Those that have been sealed, with their padding and without checksums. Empty ones are left out.
  std::span<const std::byte> sealed() const { return sealed_; }
  // Keeps the memory.
  void clear();

  BlockHeader& nextBlock(Ticks time, OperationId nextOperation, std::uint16_t openCalls) override;

 private:
  BlockKind kind_;
  std::uint64_t sequence_;  // of them all
  std::vector<std::byte> open_ = std::vector<std::byte>(kBlockSize);
  std::vector<std::byte> sealed_;
};

}  // namespace mpitap::journal
