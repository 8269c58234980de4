#include "journal/write/tail_copy.h"

#include <fcntl.h>

#include <cstring>

#include "journal/read/read_file.h"
#include "journal/write/append_file.h"

namespace mpitap::journal {
namespace {

TailCopyHeader& copyHeaderOf(std::vector<std::byte>& packed) {
  return *reinterpret_cast<TailCopyHeader*>(packed.data());
}

std::uint32_t checksumOfCopy(std::span<const std::byte> packed) {
  return static_cast<std::uint32_t>(hashBytes(packed.subspan(sizeof(TailCopyHeader::checksum))));
}

// Empty unless it is whole.
std::vector<std::byte> readSlot(const std::string& path, std::uint64_t offset) {
  TailCopyHeader header{};
  readAt(path, offset, {reinterpret_cast<std::uint8_t*>(&header), sizeof header});
  if (header.magic != kTailCopyMagic || header.blocks > kLiveStateOffset ||
      header.live > kTotalsOffset - kLiveStateOffset || header.totals > kTailSize - kTotalsOffset)
    return {};
  std::vector<std::byte> packed(sizeof header + header.blocks + header.live + header.totals);
  readAt(path, offset, {reinterpret_cast<std::uint8_t*>(packed.data()), packed.size()});
  if (std::memcmp(packed.data(), &header, sizeof header) != 0 || header.checksum != checksumOfCopy(packed))
    return {};
  return packed;
}

}  // namespace

std::vector<std::byte> TailCopyWriter::pack(const TailParts& parts) {
  std::vector<std::byte> packed(sizeof(TailCopyHeader));
  packed.reserve(packed.size() + parts.blocks.size() + parts.live.size() + parts.totals.size());
  copyHeaderOf(packed) = {.magic = kTailCopyMagic,
                          .blocks = static_cast<std::uint32_t>(parts.blocks.size()),
                          .live = static_cast<std::uint32_t>(parts.live.size()),
                          .totals = static_cast<std::uint32_t>(parts.totals.size())};
  for (const auto part : {parts.blocks, parts.live, parts.totals})
    packed.insert(packed.end(), part.begin(), part.end());
  return packed;
}

std::error_code TailCopyWriter::write(std::vector<std::byte> packed, bool isLast,
                                      const std::function<std::string()>& path) {
  const std::uint64_t hash = hashBytes(packed);
  const auto now = std::chrono::steady_clock::now();
  CopyState state = hash == lastHash_ ? state_ : CopyState::Moving;
  if (hash != lastHash_) changedAt_ = now;
  // Copies are made about once a second.
  if (state == CopyState::Moving && now - changedAt_ > std::chrono::milliseconds(900))
    state = CopyState::StoodStill;
  if (isLast) state = CopyState::Last;
  if (hash == lastHash_ && state == state_) return {};
  if (!file_.status()) {
    if (const auto error = file_.open(path(), O_WRONLY | O_CREAT | O_NONBLOCK)) return error;
    exists_ = true;
  }
  copyHeaderOf(packed).serial = serial_;
  copyHeaderOf(packed).state = state;
  copyHeaderOf(packed).checksum = checksumOfCopy(packed);
  const std::size_t slot = (packed.size() > kSmallCopySlot ? 2 : 0) + serial_ % 2;
  if (const auto error = writeAt(file_.number(), packed, kCopySlots[slot])) return error;
  file_.startWriteback();
  ++serial_;
  lastHash_ = hash;
  state_ = state;
  return {};
}

std::optional<TailCopy> TailCopy::read(const std::string& path) {
  std::optional<TailCopy> newest;
  if (!fileSize(path)) return newest;
  for (const std::uint64_t offset : kCopySlots) {
    std::vector<std::byte> packed = readSlot(path, offset);
    if (!packed.empty() && (!newest || copyHeaderOf(packed).serial > copyHeaderOf(newest->packed).serial))
      newest = {std::move(packed), offset + sizeof(TailCopyHeader)};
  }
  return newest;
}

CopyState TailCopy::state() const { return reinterpret_cast<const TailCopyHeader*>(packed.data())->state; }

TailParts TailCopy::parts() const {
  const auto& header = *reinterpret_cast<const TailCopyHeader*>(packed.data());
  const auto rest = std::span(packed).subspan(sizeof header);
  return {rest.first(header.blocks), rest.subspan(header.blocks, header.live), rest.last(header.totals)};
}

}  // namespace mpitap::journal
