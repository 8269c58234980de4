// Keeps a thread's newest blocks in bounded space. They go to two files in turn, and each new file begins
// with the digest of all that came before it.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <system_error>

#include "journal/format/block.h"
#include "journal/write/spooled_file.h"

namespace mpitap::journal {

class Digest;

class SegmentWriter {
 public:
  struct Files {
    using PathOf = std::function<std::string(std::uint64_t generation)>;

    PathOf path;
    std::optional<SpooledFile::Relay> relay;  // without its path
    PathOf spooledPath;                       // null if there is no spool
    std::function<bool()> mayStayOpen;
    std::uint64_t mark;
  };

  // The first segment is to begin with that block.
  SegmentWriter(Files files, const BlockHeader& first, Recording recording, std::uint64_t room);
  SegmentWriter(const SegmentWriter&) = delete;
  SegmentWriter& operator=(const SegmentWriter&) = delete;
  ~SegmentWriter();

  // Only the store's own thread may call these. They throw std::bad_alloc.

  // Begins the next segment in place of the one before the last. `first` is its first block's sequence.
  std::error_code begin(std::uint64_t first, std::uint64_t room);
  // Each block comes to both: as it was sealed, and as the file is to have it.
  void digest(const Block& block);
  std::error_code append(std::span<const std::byte> blocks);
  std::uint64_t room() const { return limit_ - std::min(size_, limit_); }
  bool hasDropped() const { return generations_ > kSegments; }

  // Any thread may call this one; see SpooledFile.
  std::error_code send();
  // And this one, though not beside the others.
  std::error_code close();

 private:
  using File = std::shared_ptr<SpooledFile>;

  std::array<File, kSegments> files();

  Files files_;
  std::unique_ptr<Digest> digest_;
  std::uint64_t generations_ = 0;
  std::uint64_t size_ = 0;
  std::uint64_t limit_ = 0;

  std::mutex mutex_;
  File previous_;
  File current_;
};

}  // namespace mpitap::journal
