#include "journal/read/segment_reader.h"

#include <algorithm>
#include <cstring>

namespace mpitap::journal {
namespace {

struct FoundSegment {
  Segment segment;
  std::vector<std::uint8_t> start;
};

std::optional<FoundSegment> openSegment(const std::string& path, bool mayBeRunning) {
  InputFile file(path);
  if (!file.size()) return std::nullopt;
  if (mayBeRunning) file = file.keptOpen();
  const std::uint64_t size = file.size().value_or(0);
  SegmentHeader header{};
  file.readAt(0, {reinterpret_cast<std::uint8_t*>(&header), sizeof header});
  const std::uint64_t start =
      sizeof header + header.digestBytes + std::uint64_t{header.totals} * sizeof(Total);
  if (header.magic != kSegmentMagic || start > size) return std::nullopt;
  std::vector<std::uint8_t> bytes(start);
  file.readAt(0, bytes);
  if (segmentChecksum(std::as_bytes(std::span(bytes))) != header.checksum) return std::nullopt;
  return FoundSegment{{std::move(file), header, start, size}, std::move(bytes)};
}

void takeDigest(const FoundSegment& found, NewestBlocks& newest) {
  const Block::Bytes digest = std::span(found.start).subspan(sizeof(SegmentHeader));
  Block::Bytes blocks = digest.first(found.segment.header.digestBytes);
  const Block::Bytes totals = digest.subspan(blocks.size());
  for (std::optional<BlockHeader> header;
       (header = Block::headerOf(blocks)) && header->kind == BlockKind::Digest;) {
    newest.digest.push_back(std::make_shared<const Block>(blocks));
    blocks = blocks.subspan(std::min(blocks.size(), paddedBlockSize(header->size)));
  }
  newest.totals.resize(totals.size() / sizeof(Total));
  std::ranges::copy(totals, reinterpret_cast<std::uint8_t*>(newest.totals.data()));
}

}  // namespace

NewestBlocks findNewestBlocks(const std::vector<std::string>& paths, std::optional<std::uint64_t> mark,
                              bool mayBeRunning) {
  std::vector<FoundSegment> found;
  for (const std::string& path : paths) {
    auto one = openSegment(path, mayBeRunning);
    if (one && one->segment.header.mark == mark.value_or(one->segment.header.mark))
      found.push_back(std::move(*one));
  }
  if (found.empty()) return {};
  std::ranges::stable_sort(found, std::greater{}, [](const FoundSegment& one) {
    return std::pair(one.segment.header.generation, one.segment.size);
  });
  const SegmentHeader& last = found.front().segment.header;
  // One that has not arrived in full is left to the last one's digest.
  const auto before = std::ranges::find_if(found, [&](const FoundSegment& one) {
    return one.segment.header.generation + 1 == last.generation && one.segment.size >= last.previousSize;
  });
  NewestBlocks newest;
  takeDigest(before != found.end() ? *before : found.front(), newest);
  if (before != found.end()) newest.segments.push_back(before->segment);
  newest.segments.push_back(found.front().segment);
  return newest;
}

}  // namespace mpitap::journal
