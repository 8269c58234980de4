// Compresses sealed blocks on their way to a file, as far as the job can spare the time.
#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <vector>

#include "journal/format/format.h"

struct ZSTD_CCtx_s;

namespace mpitap::journal {

enum class Packing : bool { Never, AsTimeAllows };

class BlockPacker {
 public:
  explicit BlockPacker(Packing packing = Packing::AsTimeAllows)
      : paidUntil_(packing == Packing::Never ? Timer::time_point::max() : Timer::time_point()) {}

  // Adds the block, with its padding. `size` is that of its records. Throws std::bad_alloc.
  void add(const BlockHeader& block, std::size_t size, std::vector<std::byte>& blocks);
  // The same, whatever time it takes.
  void addPacked(const BlockHeader& block, std::size_t size, std::vector<std::byte>& blocks);

 private:
  using Timer = std::chrono::steady_clock;

  struct Free {
    void operator()(ZSTD_CCtx_s* context) const;
  };

  std::unique_ptr<ZSTD_CCtx_s, Free> context_;
  Timer::time_point paidUntil_;  // the time that the packing so far is a fair share of
};

}  // namespace mpitap::journal
