#include "journal/read/definitions_reader.h"

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <utility>

#include "journal/format/format.h"
#include "journal/read/frame_fields.h"

namespace mpitap::journal {
namespace {

constexpr std::size_t kWindowSize = 16 << 10;
constexpr std::size_t kLargestFrame = 16 << 20;
// Crafted frames could otherwise make us hash the same bytes again and again.
constexpr std::uint64_t kMostWasted = 16 * kLargestFrame;

}  // namespace

template <class Record>
FrameReader<Record>::FrameReader(std::string path)
    : file_(std::move(path)), size_(file_.size().value_or(0)), offset_(sizeof(FileHeader)) {
  // A running job may put a thinned copy in the file's place.
  if (std::is_same_v<Record, SampleRecord> && size_ != 0) {
    file_ = file_.keptOpen();
    size_ = file_.size().value_or(0);
  }
  const FileHeader expected;
  FileHeader header;
  const auto bytes = view(0, sizeof header);
  if (!bytes.empty()) std::memcpy(&header, bytes.data(), sizeof header);
  const bool whole = !bytes.empty() && header.magic == expected.magic && header.version == ~header.inverted;
  if (whole) version_ = header.version;
  damaged_ = !whole;
}

// Empty if the file is too short. A varint may be read at the view's end.
template <class Record>
std::span<const std::uint8_t> FrameReader<Record>::view(std::uint64_t offset, std::size_t size) {
  if (offset + size > size_) return {};
  if (offset < windowStart_ || offset + size > windowEnd_) {
    const std::size_t wanted = std::min<std::uint64_t>(std::max(size, kWindowSize), size_ - offset);
    window_.resize(wanted + kMaxVarint);
    windowStart_ = offset;
    windowEnd_ = offset + file_.readAt(offset, {window_.data(), wanted});
    if (offset + size > windowEnd_) return {};
  }
  return {&window_[offset - windowStart_], size};
}

// Returns whether a whole frame lies there. One of an unknown kind leaves `definition` empty.
template <class Record>
bool FrameReader<Record>::takeFrame(std::uint64_t offset, std::optional<Record>& definition) {
  FrameHeader header{};
  const auto head = view(offset, sizeof header);
  if (head.empty()) return false;
  std::memcpy(&header, head.data(), sizeof header);
  if (header.magic != kFrameMagic || header.size > kLargestFrame) return false;
  const auto payload = view(offset + sizeof header, header.size);
  bool unknown = false;
  if (isWhole(header, payload)) {
    FrameFields fields(payload);
    const std::uint64_t kind = fields.number();
    unknown = kind >= std::variant_size_v<Record>;
    definition = decodeFrame<Record>(kind, fields);
  }
  if (!definition && !unknown) {
    wasted_ += payload.size();
    return false;
  }
  if (unknown) ++unknown_;
  offset_ = offset + sizeof header + header.size;
  return true;
}

template <class Record>
bool FrameReader<Record>::takeNextFrame(std::optional<Record>& definition) {
  if (takeFrame(offset_, definition)) return true;
  size_ = std::min(file_.size().value_or(size_), mostSize_);
  const std::uint64_t expected = offset_;
  for (std::uint64_t at = expected; at < size_ && wasted_ < kMostWasted;
       at = file_.findMagic(kFrameMagic, at + 1, size_)) {
    if (takeFrame(at, definition)) {
      damaged_ |= at != expected;
      return true;
    }
  }
  return false;
}

template <class Record>
std::optional<Record> FrameReader<Record>::next() {
  std::optional<Record> definition;
  while (!newerVersion() && !definition && takeNextFrame(definition)) {
  }
  return definition;
}

template class FrameReader<Definition>;
template class FrameReader<SampleRecord>;

}  // namespace mpitap::journal
