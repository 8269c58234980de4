#include "journal/write/packed_copy.h"

#include "journal/format/block.h"
#include "journal/write/block_packer.h"
#include "support/outside_job/output_file.h"

namespace mpitap::journal {

bool writePackedCopy(const std::string& events, const std::string& copy) {
  constexpr std::uint64_t kEnoughToJudge = 1 << 20;
  const InputFile file = InputFile(events).keptOpen();
  const std::uint64_t size = file.size().value_or(0);
  support::OutputFile out(copy);
  BlockPacker packer;
  std::vector<std::byte> stored;
  std::uint64_t written = 0;
  for (std::uint64_t offset = 0; offset < size;) {
    const auto block = Block::read(file, offset);
    if (!block) return false;
    const BlockHeader& header = block->header();
    stored.clear();
    if (header.packed == 0 && header.kind == BlockKind::Events) {
      packer.addPacked(header, header.size, stored);
    } else {
      const auto* const start = reinterpret_cast<const std::byte*>(&header);
      stored.assign(start, start + block->storedBytes());
    }
    out.write({reinterpret_cast<const char*>(stored.data()), stored.size()});
    written += stored.size();
    offset += block->storedBytes();
    if (offset >= kEnoughToJudge && 2 * written > offset) return false;
  }
  out.close();
  return true;
}

}  // namespace mpitap::journal
