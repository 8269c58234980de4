#include "analysis/detail/chunks.h"

#include <algorithm>
#include <utility>

#include "journal/format/varint.h"

namespace mpitap::analysis {
namespace {

constexpr std::size_t kBytesWithoutFile = 16 << 20;
constexpr std::size_t kBytesOfWrite = 256 << 10;

}  // namespace

ChunkStore::ChunkStore(std::size_t locations)
    : chunkBytes_(std::clamp<std::size_t>((4 << 20) / locations, 512, 4 << 10)),
      file_("showing the single calls of a long trace") {
  unwritten_.reserve(kBytesWithoutFile + kBytesOfWrite);
}

void ChunkStore::add(Chunk& chunk, std::span<const std::uint8_t> bytes) {
  const std::scoped_lock lock(mutex_);
  chunk.offset = written_ + unwritten_.size();
  chunk.size = static_cast<std::uint32_t>(bytes.size());
  unwritten_.insert(unwritten_.end(), bytes.begin(), bytes.end());
  if (unwritten_.size() < (written_ == 0 ? kBytesWithoutFile : kBytesOfWrite)) return;
  file_.add(unwritten_);
  const bool isFirst = std::exchange(written_, written_ + unwritten_.size()) == 0;
  unwritten_.clear();
  if (isFirst) unwritten_.shrink_to_fit();
}

std::vector<std::uint8_t> ChunkStore::read(const Chunk& chunk) const {
  std::vector<std::uint8_t> bytes(chunk.size + journal::kMaxVarint);
  if (chunk.size == 0) return bytes;
  if (const std::scoped_lock lock(mutex_); chunk.offset >= written_) {
    std::copy_n(&unwritten_[chunk.offset - written_], chunk.size, bytes.begin());
    return bytes;
  }
  file_.read(chunk.offset, {bytes.data(), chunk.size});
  return bytes;
}

}  // namespace mpitap::analysis
