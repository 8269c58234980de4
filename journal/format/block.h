// A block in memory, with room behind it for a decoder that runs past a damaged record.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "journal/format/format.h"
#include "journal/read/read_file.h"

namespace mpitap::journal {

class Block {
 public:
  using Bytes = std::span<const std::uint8_t>;

  // Memory for blocks, with that room.
  static std::shared_ptr<std::uint8_t[]> roomFor(std::size_t bytes);
  // The header of a block that lies wholly in `bytes`.
  static std::optional<BlockHeader> headerOf(Bytes bytes);
  // Null unless a sealed and whole block starts at that offset.
  static std::shared_ptr<const Block> read(const InputFile& file, std::uint64_t offset);

  // Copies the header, and as many bytes as it tells of.
  explicit Block(Bytes bytes);
  // Shares a piece of a file that has the block at its start.
  explicit Block(std::shared_ptr<const std::uint8_t> start)
      : bytes_(std::move(start)), storedBytes_(paddedBlockSize(header().size)) {}

  const BlockHeader& header() const { return *reinterpret_cast<const BlockHeader*>(bytes_.get()); }
  const std::uint8_t* records() const { return bytes_.get() + sizeof(BlockHeader); }
  bool whole() const { return header().checksum == blockChecksum(header()); }

  // Of a packed block. Null if it is malformed.
  std::shared_ptr<const Block> unpacked() const;
  std::size_t storedBytes() const { return storedBytes_; }

 private:
  std::shared_ptr<const std::uint8_t> bytes_;
  std::size_t storedBytes_;
};

}  // namespace mpitap::journal
