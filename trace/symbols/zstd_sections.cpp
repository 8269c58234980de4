#include "trace/symbols/zstd_sections.h"

#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include <string_view>
#include <vector>

namespace mpitap::trace {
namespace {

constexpr Elf64_Word kCompressedByZstd = 2;  // older headers lack ELFCOMPRESS_ZSTD

bool writeAt(int file, std::string_view bytes, off_t place) {
  for (ssize_t written = 0; !bytes.empty(); bytes.remove_prefix(written), place += written) {
    written = pwrite(file, bytes.data(), bytes.size(), place);
    if (written <= 0) return false;
  }
  return true;
}

// Writes the section's bytes at `end`, which it advances.
bool unpackSection(std::string_view packed, int copy, off_t& end) {
  ZSTD_DStream* const stream = ZSTD_createDStream();
  std::vector<char> part(ZSTD_DStreamOutSize());
  ZSTD_inBuffer in{packed.data(), packed.size(), 0};
  bool failed = stream == nullptr;
  for (bool isFull = true; !failed && (isFull || in.pos < in.size);) {
    ZSTD_outBuffer out{part.data(), part.size(), 0};
    failed = ZSTD_isError(ZSTD_decompressStream(stream, &out, &in)) != 0 ||
             !writeAt(copy, {part.data(), out.pos}, end);
    end += static_cast<off_t>(out.pos);
    isFull = out.pos == out.size;
  }
  ZSTD_freeDStream(stream);
  return !failed;
}

}  // namespace

// The unpacked sections are appended, and their headers are pointed there.
int copyWithZstdUnpacked(Elf* file) {
  std::size_t size = 0;
  const char* const start = elf_rawfile(file, &size);
  const Elf64_Ehdr* const header = elf64_getehdr(file);
  if (start == nullptr || header == nullptr) return -1;
  const std::string_view bytes(start, size);
  int copy = -1;
  auto end = static_cast<off_t>(size);
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(file, section)) != nullptr;) {
    const Elf64_Chdr* const packing = elf64_getchdr(section);
    if (packing == nullptr || packing->ch_type != kCompressedByZstd) continue;
    Elf64_Shdr entry = *elf64_getshdr(section);
    if (entry.sh_offset + sizeof *packing > size) continue;
    const std::string_view packed = bytes.substr(entry.sh_offset, entry.sh_size).substr(sizeof *packing);
    if (copy < 0) {
      copy = memfd_create("mpitap-debug", MFD_CLOEXEC);
      if (!writeAt(copy, bytes, 0)) break;
    }
    entry.sh_offset = end = (end + 15) / 16 * 16;
    if (!unpackSection(packed, copy, end)) continue;
    entry.sh_size = end - entry.sh_offset;
    entry.sh_flags &= ~Elf64_Xword{SHF_COMPRESSED};
    writeAt(copy, {reinterpret_cast<const char*>(&entry), sizeof entry},
            static_cast<off_t>(header->e_shoff + elf_ndxscn(section) * sizeof entry));
  }
  return copy;
}

}  // namespace mpitap::trace
