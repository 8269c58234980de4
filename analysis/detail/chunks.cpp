#include "analysis/detail/chunks.h"

#include <algorithm>

#include "journal/format/varint.h"

namespace mpitap::analysis {
namespace {

constexpr std::size_t kBytesOfPage = 256 << 10;
constexpr std::size_t kPagesWithoutFile = 64;

}  // namespace

ChunkStore::ChunkStore(std::size_t locations)
    : chunkBytes_(std::clamp<std::size_t>((4 << 20) / locations, 512, 4 << 10)),
      file_("showing the single calls of a long trace", kPagesWithoutFile * kBytesOfPage) {}

void ChunkStore::add(Chunk& chunk, std::span<const std::uint8_t> bytes) {
  const std::scoped_lock lock(mutex_);
  chunk.offset = written_ + page_.size();
  chunk.size = static_cast<std::uint32_t>(bytes.size());
  while (!bytes.empty()) {
    const auto part = bytes.first(std::min(bytes.size(), kBytesOfPage - page_.size()));
    page_.insert(page_.end(), part.begin(), part.end());
    bytes = bytes.subspan(part.size());
    if (page_.size() < kBytesOfPage) return;
    file_.add(page_);
    written_ += kBytesOfPage;
    page_.clear();
  }
}

std::vector<std::uint8_t> ChunkStore::read(const Chunk& chunk) const {
  std::vector<std::uint8_t> bytes(chunk.size + journal::kMaxVarint);
  for (std::size_t done = 0; done < chunk.size;) {
    const std::uint64_t offset = chunk.offset + done;
    const std::span part(&bytes[done], std::min(chunk.size - done, kBytesOfPage - offset % kBytesOfPage));
    if (std::unique_lock lock(mutex_); offset >= written_) {
      std::copy_n(&page_[offset - written_], part.size(), part.begin());
    } else {
      lock.unlock();
      file_.read(offset, part);
    }
    done += part.size();
  }
  return bytes;
}

}  // namespace mpitap::analysis
