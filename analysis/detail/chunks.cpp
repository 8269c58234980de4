#include "analysis/detail/chunks.h"

#include <zstd.h>

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <string>

#include "journal/format/varint.h"

namespace mpitap::analysis {
namespace {

constexpr int kLevel = -10;  // the times in a record are noise, so more effort gains little
constexpr std::size_t kBytesWithoutFile = 16 << 20;

std::size_t zstdSize(std::size_t result) {
  if (ZSTD_isError(result) == 0) return result;
  throw std::runtime_error(std::string("the temporary file of the calls: ") + ZSTD_getErrorName(result));
}

}  // namespace

ChunkStore::ChunkStore(std::size_t locations)
    : chunkBytes_(std::clamp<std::size_t>((16 << 20) / locations, 1 << 10, 8 << 10)),
      file_("showing the single calls of a long trace", kBytesWithoutFile) {}

void ChunkStore::add(Chunk& chunk, std::span<const std::uint8_t> bytes) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  std::vector<std::uint8_t> packed(ZSTD_compressBound(bytes.size()));
  packed.resize(zstdSize(
      ZSTD_compressCCtx(context.get(), packed.data(), packed.size(), bytes.data(), bytes.size(), kLevel)));
  chunk.offset = file_.add(packed);
  chunk.size = static_cast<std::uint32_t>(packed.size());
}

std::vector<std::uint8_t> ChunkStore::read(const Chunk& chunk) const {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  std::vector<std::uint8_t> packed(chunk.size);
  file_.read(chunk.offset, packed);
  std::vector<std::uint8_t> bytes(zstdSize(ZSTD_getFrameContentSize(packed.data(), packed.size())) +
                                  journal::kMaxVarint);
  zstdSize(ZSTD_decompressDCtx(context.get(), bytes.data(), bytes.size(), packed.data(), packed.size()));
  return bytes;
}

}  // namespace mpitap::analysis
