#include "collectors/sampling/code_map.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "collectors/build_id.h"
#include "collectors/own_memory.h"
#include "collectors/sampling/memory_map.h"
#include "journal/format/format.h"

namespace mpitap::collectors {
namespace {

constexpr Nanoseconds kPauseAfterVainReload = 1'000'000'000;
constexpr std::size_t kMostPages = 512;

// The build id lies there too.
std::uint64_t hashOfHeader(std::uintptr_t header) {
  return journal::hashBytes(copyOf<std::array<std::byte, 1024>>(header));
}

void readUnwindIndex(std::uintptr_t address, MappedCode& code) {
  struct Index {
    std::array<std::uint8_t, 4> encodings;
    std::int32_t table;
    std::uint32_t entries;
  };
  constexpr std::array<std::uint8_t, 4> kAsLinkersWrite{1, 0x1b, 0x03, 0x3b};
  if (const auto index = copyOf<Index>(address); index.encodings == kAsLinkersWrite) {
    code.unwindIndex = address;
    code.unwindEntries = index.entries;
  }
}

bool readElf(MappedCode& code) {
  const auto file = copyOf<ElfW(Ehdr)>(code.header);
  if (std::memcmp(file.e_ident, ELFMAG, SELFMAG) != 0) return false;
  code.headerHash = hashOfHeader(code.header);
  std::vector<ElfW(Phdr)> segments(file.e_phnum);
  readOwnMemory(code.header + file.e_phoff, std::as_writable_bytes(std::span(segments)));
  const auto first = std::ranges::find(segments, ElfW(Word){PT_LOAD}, &ElfW(Phdr)::p_type);
  if (first == segments.end()) return false;
  code.bias = code.header - (first->p_vaddr - first->p_offset);
  for (const auto& segment : segments) {
    if (segment.p_type == PT_LOAD)  // a few linkers make the unwinding tables writable
      code.tablesEnd = std::max(code.tablesEnd, code.bias + segment.p_vaddr + segment.p_filesz);
    if (segment.p_type == PT_GNU_EH_FRAME) readUnwindIndex(code.bias + segment.p_vaddr, code);
    if (segment.p_type != PT_NOTE || !code.buildId.empty()) continue;
    std::string notes(std::min<std::size_t>(segment.p_memsz, 4096), '\0');
    readOwnMemory(code.bias + segment.p_vaddr, std::as_writable_bytes(std::span(notes)));
    code.buildId = buildIdAmong(notes, segment.p_align);
  }
  return true;
}

}  // namespace

std::shared_ptr<MappedCode> CodeMap::known(std::uintptr_t address) const {
  const auto found = byEnd_.upper_bound(address);
  return found != byEnd_.end() && found->second->start <= address ? found->second : nullptr;
}

std::shared_ptr<const MappedCode> CodeMap::find(std::uintptr_t address) {
  std::shared_ptr<MappedCode> code = known(address);
  if (code && std::exchange(code->checkedAt, now_) != now_ && code->header != 0 &&
      hashOfHeader(code->header) != code->headerHash) {
    byEnd_.erase(code->end);
    pages_.clear();
    ++generation_;
    code = nullptr;
    nextReload_ = now_;
  }
  if (code || now_ < nextReload_) return code;
  reload();
  code = known(address);
  nextReload_ = now_ + (code ? 1 : kPauseAfterVainReload);
  return code;
}

void CodeMap::reload() {
  auto before = std::exchange(byEnd_, {});
  std::optional<Mapping> fileStart;
  for (const Mapping& mapping : readMappings()) {
    if (mapping.offset == 0 && !mapping.path.empty()) fileStart = mapping;
    if (!mapping.executable) continue;
    std::shared_ptr<MappedCode>& code = byEnd_[mapping.end];
    const auto old = before.find(mapping.end);
    if (old != before.end() && old->second->start == mapping.start &&
        (old->second->path == mapping.path || (old->second->path.empty() && mapping.offset == 0))) {
      code = std::move(before.extract(old).mapped());
      continue;
    }
    MappedCode found{mapping.start, mapping.end, mapping.path};
    if (fileStart && fileStart->path == mapping.path) found.header = fileStart->start;
    code = std::make_shared<MappedCode>(
        found.header != 0 && readElf(found) ? found : MappedCode{mapping.start, mapping.end});
  }
  files_.clear();
  for (const auto& [end, code] : byEnd_) files_[code->tablesEnd] = code->header;
  if (before.empty()) return;
  pages_.clear();
  ++generation_;
}

bool CodeMap::isInModule(std::uintptr_t address) const {
  const auto found = files_.upper_bound(address);
  return found != files_.end() && found->second <= address;
}

std::optional<std::uint64_t> CodeMap::constantWordAt(std::uintptr_t address) {
  if (pages_.size() >= kMostPages) pages_.clear();
  const auto [page, isNew] = pages_.try_emplace(address / kPage);
  if (isNew && readOwnMemory(address / kPage * kPage, page->second) < kPage) {
    pages_.erase(page);
    return std::nullopt;
  }
  std::uint64_t word = 0;
  std::memcpy(&word, &page->second[address % kPage], sizeof word);
  return word;
}

}  // namespace mpitap::collectors
