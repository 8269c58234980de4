#include "journal/write/segment_writer.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "journal/write/digest.h"

namespace mpitap::journal {
namespace {

std::vector<std::byte> startOfSegment(SegmentHeader header, const Digest::Written& digest) {
  header.digestBytes = static_cast<std::uint32_t>(digest.blocks.size());
  header.totals = static_cast<std::uint32_t>(digest.totals.size());
  header.overflows = digest.lacks.overflows;
  header.hasUnlisted = digest.lacks.requests ? 1 : 0;
  header.orderLost = digest.lacks.order ? 1 : 0;
  std::vector<std::byte> bytes;
  for (const std::span<const std::byte> part :
       {std::span<const std::byte>(std::as_bytes(std::span{&header, 1})), std::span(digest.blocks),
        std::as_bytes(std::span(digest.totals))})
    bytes.insert(bytes.end(), part.begin(), part.end());
  const std::uint32_t checksum = segmentChecksum(bytes);
  std::memcpy(bytes.data(), &checksum, sizeof checksum);
  return bytes;
}

}  // namespace

SegmentWriter::SegmentWriter(Files files, const BlockHeader& first, Recording recording, std::uint64_t room)
    : files_(std::move(files)),
      digest_(std::make_unique<Digest>(first, recording, Digest::Rules::forSegments(room))) {}

SegmentWriter::~SegmentWriter() = default;

void SegmentWriter::digest(const Block& block) { digest_->add(block); }

std::error_code SegmentWriter::begin(std::uint64_t first, std::uint64_t room) {
  const std::uint64_t generation = generations_;
  const std::vector<std::byte> start =
      startOfSegment({0, kSegmentMagic, files_.mark, generation, first, size_},
                     generation > 0 ? digest_->writeForSegment() : Digest::Written{});
  const auto path = [this, generation] { return files_.path(generation); };
  // To close a file may mean to wait for its server, so a relayed one is open only while it is sent.
  auto file = std::make_shared<SpooledFile>([this] { return !files_.relay && files_.mayStayOpen(); });
  if (files_.relay) {
    if (previous_) previous_->abandon();
    SpooledFile::Relay relay = *files_.relay;
    relay.isSegment = true;
    if (files_.spooledPath) {
      relay.spooledPath = [this, generation] { return files_.spooledPath(generation); };
      unlink(unsentPath(relay.spooledPath()).c_str());
    }
    file->startRelay(relay, path);
  } else {
    if (const auto error = current_ ? current_->close() : std::error_code{}) return error;
    unlink(path().c_str());
    if (const auto error = file->direct().create(path)) return error;
  }
  ++generations_;
  limit_ = std::max<std::uint64_t>(room, 2 * start.size());
  const auto error = file->append(start);
  size_ = start.size();
  const std::lock_guard lock(mutex_);
  previous_ = std::exchange(current_, std::move(file));
  return error;
}

std::error_code SegmentWriter::append(std::span<const std::byte> blocks) {
  const auto error = current_->append(blocks);
  if (!error) size_ += blocks.size();
  return error;
}

std::array<SegmentWriter::File, kSegments> SegmentWriter::files() {
  const std::lock_guard lock(mutex_);
  return {previous_, current_};
}

std::error_code SegmentWriter::send() {
  for (const File& file : files()) {
    if (const auto error = file ? file->send() : std::error_code{}) return error;
  }
  return {};
}

// Later segments are written directly.
std::error_code SegmentWriter::close() {
  for (const File& file : files()) {
    auto error = file ? file->endRelay() : std::error_code{};
    if (file && !error) error = file->close();
    if (error) return error;
  }
  files_.relay.reset();
  return {};
}

}  // namespace mpitap::journal
