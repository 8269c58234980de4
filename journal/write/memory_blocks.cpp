#include "journal/write/memory_blocks.h"

#include <new>

namespace mpitap::journal {

void MemoryBlocks::clear() {
  sealed_.clear();
  reinterpret_cast<BlockHeader*>(open_.data())->size = 0;
}

BlockHeader& MemoryBlocks::nextBlock(Ticks time, OperationId nextOperation, std::uint16_t openCalls) {
  if (const std::uint32_t size = reinterpret_cast<const BlockHeader*>(open_.data())->size; size != 0)
    sealed_.insert(sealed_.end(), open_.data(), open_.data() + paddedBlockSize(size));
  return *new (open_.data())
      BlockHeader{0, kBlockMagic, sequence_, time, nextOperation, 0, openCalls, kind_, 0};
}

}  // namespace mpitap::journal
