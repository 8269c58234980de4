#include "trace/symbols/function_entries.h"

#include <dwarf.h>
#include <gelf.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace mpitap::trace {
namespace {

// libdw searches .eh_frame_hdr too, but only tells the range of one row of a function's table.
std::uint64_t searchUnwindIndex(const char* index, const GElf_Phdr& segment, std::uint64_t address) {
  // Every linker writes this form: two words, then a pair of offsets for each function.
  constexpr std::array<char, 4> kForm{1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                      DW_EH_PE_datarel | DW_EH_PE_sdata4};
  constexpr std::size_t kHeader = 12;
  constexpr std::size_t kPair = 8;
  if (segment.p_filesz < kHeader || !std::equal(kForm.begin(), kForm.end(), index)) return 0;
  const auto entryOf = [&](std::size_t function) {
    std::int32_t offset = 0;
    std::memcpy(&offset, index + kHeader + function * kPair, sizeof offset);
    return segment.p_vaddr + offset;
  };
  std::uint32_t count = 0;
  std::memcpy(&count, index + kHeader - sizeof count, sizeof count);
  std::size_t low = 0;
  for (std::size_t high = std::min<std::size_t>(count, (segment.p_filesz - kHeader) / kPair); low < high;) {
    const std::size_t middle = (low + high) / 2;
    if (entryOf(middle) <= address) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low == 0 ? 0 : entryOf(low - 1);
}

}  // namespace

std::uint64_t entryOfFunction(Elf* file, std::uint64_t address) {
  std::size_t size = 0;
  const char* const bytes = elf_rawfile(file, &size);
  GElf_Phdr segment;
  for (int number = 0; bytes != nullptr && gelf_getphdr(file, number, &segment) != nullptr; ++number) {
    if (segment.p_type == PT_GNU_EH_FRAME && segment.p_offset < size &&
        segment.p_filesz <= size - segment.p_offset)
      return searchUnwindIndex(bytes + segment.p_offset, segment, address);
  }
  return 0;
}

}  // namespace mpitap::trace
