// Where the lanes keep their records: chunks of bytes in a temporary file.
#pragma once

#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "analysis/span.h"
#include "support/outside_job/scratch_file.h"

namespace mpitap::analysis {

struct Chunk {
  Span span;  // around those of its records
  std::uint64_t offset;
  std::uint32_t size;
  std::uint32_t records;
};

// Threads may use it at once.
class ChunkStore {
 public:
  // Each thread of the job has several chunks under way, so they are smaller where the threads are many.
  explicit ChunkStore(std::size_t locations);

  std::size_t chunkBytes() const { return chunkBytes_; }
  // Sets the chunk's offset and size.
  void add(Chunk& chunk, std::span<const std::uint8_t> bytes);
  // The bytes, with room behind them for a varint's reader.
  std::vector<std::uint8_t> read(const Chunk& chunk) const;

 private:
  std::size_t chunkBytes_;
  support::ScratchFile file_;
  mutable std::mutex mutex_;
  // A write for each chunk would cost more than making it, and a short trace should need no file.
  std::vector<std::uint8_t> unwritten_;
  std::uint64_t written_ = 0;
};

}  // namespace mpitap::analysis
