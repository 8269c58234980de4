#include "journal/format/block.h"

#include <zstd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <new>

#include "journal/format/varint.h"

namespace mpitap::journal {

std::shared_ptr<std::uint8_t[]> Block::roomFor(std::size_t bytes) {
  constexpr std::size_t kOverrun = (kMaxCounters + 4) * kMaxVarint;  // more than any record
  std::shared_ptr<std::uint8_t[]> room(new std::uint8_t[bytes + kOverrun]);
  std::memset(&room[static_cast<std::ptrdiff_t>(bytes)], 0, kOverrun);
  return room;
}

std::optional<BlockHeader> Block::headerOf(Bytes bytes) {
  BlockHeader header{};
  if (bytes.size() < sizeof header) return std::nullopt;
  std::memcpy(&header, bytes.data(), sizeof header);
  const bool fits = sizeof header + header.size <= std::min(bytes.size(), kBlockSize);
  if (header.magic != kBlockMagic || !fits || header.sequence >> 62 != 0) return std::nullopt;
  return header;
}

Block::Block(Bytes bytes) {
  BlockHeader header{};
  std::memcpy(&header, bytes.data(), sizeof header);
  const auto used = bytes.first(sizeof header + header.size);
  const auto room = roomFor(used.size());
  std::memcpy(room.get(), used.data(), used.size());  // GCC 12 would make a loop over bytes of ranges::copy
  bytes_ = {room, room.get()};
  storedBytes_ = paddedBlockSize(header.size);
}

std::shared_ptr<const Block> Block::read(const InputFile& file, std::uint64_t offset) {
  std::array<std::uint8_t, kBlockSize> buffer;  // NOLINT(*-member-init): filled by the read
  const Bytes bytes{buffer.data(), file.readAt(offset, buffer)};
  if (!headerOf(bytes)) return nullptr;
  auto block = std::make_shared<const Block>(bytes);
  return block->whole() ? block : nullptr;
}

std::shared_ptr<const Block> Block::unpacked() const {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  BlockHeader plain = header();
  const std::uint64_t size = ZSTD_getFrameContentSize(records(), plain.size);
  if (size > kBlockSize - sizeof plain) return nullptr;
  const auto room = roomFor(sizeof plain + size);
  if (ZSTD_decompressDCtx(context.get(), room.get() + sizeof plain, size, records(), plain.size) != size)
    return nullptr;
  plain.size = static_cast<std::uint32_t>(size);
  plain.packed = 0;
  std::memcpy(room.get(), &plain, sizeof plain);
  auto block = std::make_shared<Block>(std::shared_ptr<const std::uint8_t>(room, room.get()));
  block->storedBytes_ = storedBytes_;
  return block;
}

}  // namespace mpitap::journal
