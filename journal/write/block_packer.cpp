#include "journal/write/block_packer.h"

#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>

#include <algorithm>
#include <cstring>
#include <new>

namespace mpitap::journal {
namespace {

constexpr int kLevel = 1;
constexpr std::size_t kLeastWorthPacking = 1024;

// Packing costs seven times what writing does. So it takes at most one part in this many of a thread's time,
// and what that has saved up lately.
constexpr int kShareOfTime = 200;
constexpr auto kSavedUp = std::chrono::milliseconds(200);

// Inside the job, that keeps zstd off the program's heap.
constexpr ZSTD_customMem kThroughNew{[](void*, std::size_t size) { return operator new(size, std::nothrow); },
                                     [](void*, void* block) { operator delete(block); }, nullptr};

void addPlain(const BlockHeader& block, std::size_t size, std::vector<std::byte>& blocks) {
  const auto* const start = reinterpret_cast<const std::byte*>(&block);
  blocks.insert(blocks.end(), start, start + paddedBlockSize(size));
}

}  // namespace

void BlockPacker::Free::operator()(ZSTD_CCtx* context) const { ZSTD_freeCCtx(context); }

void BlockPacker::addPacked(const BlockHeader& block, std::size_t size, std::vector<std::byte>& blocks) {
  if (!context_) context_.reset(ZSTD_createCCtx_advanced(kThroughNew));
  if (!context_ || size < kLeastWorthPacking) return addPlain(block, size, blocks);
  const std::size_t start = blocks.size();
  blocks.resize(start + paddedBlockSize(size));
  const std::size_t packed =
      ZSTD_compressCCtx(context_.get(), &blocks[start + sizeof block], size, &block + 1, size, kLevel);
  if (ZSTD_isError(packed) != 0) {  // it would not be smaller
    blocks.resize(start);
    return addPlain(block, size, blocks);
  }
  auto* const header = new (&blocks[start]) BlockHeader(block);
  header->size = static_cast<std::uint32_t>(packed);
  header->packed = 1;
  header->checksum = blockChecksum(*header);
  blocks.resize(start + sizeof block + packed);
  blocks.resize(start + paddedBlockSize(packed));
}

void BlockPacker::add(const BlockHeader& block, std::size_t size, std::vector<std::byte>& blocks) {
  const Timer::time_point began = Timer::now();
  if (size < kLeastWorthPacking || began < paidUntil_) return addPlain(block, size, blocks);
  addPacked(block, size, blocks);
  paidUntil_ = std::max(paidUntil_, began - kSavedUp) + kShareOfTime * (Timer::now() - began);
}

}  // namespace mpitap::journal
