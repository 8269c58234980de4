#include "shim/preload/elf_module.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "shim/preload/processor.h"

namespace mpitap::shim {
namespace {

std::uintptr_t pageOf(std::uintptr_t address) { return address - address % getpagesize(); }

std::optional<Reference::Kind> kindOf(const Elf64_Rela& relocation) {
  if (relocation.r_addend != 0) return std::nullopt;
  switch (ELF64_R_TYPE(relocation.r_info)) {
    case kJumpSlot: return Reference::Call;
    case kGlobalData: return Reference::Address;
    case kAbsolute: return Reference::Variable;
    default: return std::nullopt;
  }
}

}  // namespace

// The loader adds the module's address to the entries that are pointers, unless they are read-only.
template <class Item>
const Item* ElfModule::table(Elf64_Sxword tag) const {
  const std::optional<std::uintptr_t> address = entry(tag);
  return address ? reinterpret_cast<const Item*>(*address < bias_ ? bias_ + *address : *address) : nullptr;
}

ElfModule::ElfModule(const dl_phdr_info& module)
    : path_(module.dlpi_name), bias_(module.dlpi_addr), segments_(module.dlpi_phdr, module.dlpi_phnum) {
  const Elf64_Phdr* const segment = segmentOf(PT_DYNAMIC);
  if (segment == nullptr) return;
  dynamic_ = {reinterpret_cast<const Elf64_Dyn*>(bias_ + segment->p_vaddr),
              segment->p_memsz / sizeof(Elf64_Dyn)};
  dynamic_ = {dynamic_.begin(), std::ranges::find(dynamic_, DT_NULL, &Elf64_Dyn::d_tag)};
  symbols_ = table<Elf64_Sym>(DT_SYMTAB);
  names_ = table<char>(DT_STRTAB);
}

std::vector<ElfModule> ElfModule::all() {
  std::vector<ElfModule> modules;
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t, void* list) {
        static_cast<std::vector<ElfModule>*>(list)->emplace_back(*module);
        return 0;
      },
      &modules);
  return modules;
}

std::optional<ElfModule> ElfModule::at(const void* address) {
  struct Search {
    const void* address;
    std::optional<ElfModule> found;
  } search{address, {}};
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* data) {
        Search& wanted = *static_cast<Search*>(data);
        if (const ElfModule module(*info); module.contains(wanted.address)) wanted.found = module;
        return wanted.found ? 1 : 0;
      },
      &search);
  return search.found;
}

const Elf64_Phdr* ElfModule::segmentAt(const void* address) const {
  const auto found = std::ranges::find_if(segments_, [&](const Elf64_Phdr& segment) {
    return segment.p_type == PT_LOAD &&
           reinterpret_cast<std::uintptr_t>(address) - bias_ - segment.p_vaddr < segment.p_memsz;
  });
  return found != segments_.end() ? &*found : nullptr;
}

const Elf64_Phdr* ElfModule::segmentOf(Elf64_Word type) const {
  const auto found = std::ranges::find(segments_, type, &Elf64_Phdr::p_type);
  return found != segments_.end() ? &*found : nullptr;
}

std::optional<std::uintptr_t> ElfModule::entry(Elf64_Sxword tag) const {
  const auto found = std::ranges::find(dynamic_, tag, &Elf64_Dyn::d_tag);
  return found != dynamic_.end() ? std::optional(found->d_un.d_ptr) : std::nullopt;
}

std::vector<std::string_view> ElfModule::needed() const {
  std::vector<std::string_view> libraries;
  for (const Elf64_Dyn& item : dynamic_) {
    if (item.d_tag == DT_NEEDED) libraries.emplace_back(names_ + item.d_un.d_val);
  }
  return libraries;
}

bool ElfModule::needs(const ElfModule& library) const {
  return std::ranges::any_of(needed(), [&](std::string_view name) { return library.isNamed(name); });
}

bool ElfModule::isNamed(std::string_view name) const {
  const auto fileOf = [](std::string_view path) { return path.substr(path.rfind('/') + 1); };
  const std::optional<std::uintptr_t> soname = entry(DT_SONAME);
  return (soname && name == names_ + *soname) || fileOf(name) == fileOf(path_);
}

const Elf64_Sym* ElfModule::findByGnuHash(std::string_view name) const {
  struct Header {
    std::uint32_t buckets, firstSymbol, filterWords, filterShift;
  };
  const auto* const header = table<Header>(DT_GNU_HASH);
  if (header->buckets == 0) return nullptr;
  const auto* const filter = reinterpret_cast<const std::uint64_t*>(header + 1);
  const auto* const buckets = reinterpret_cast<const std::uint32_t*>(filter + header->filterWords);
  const std::uint32_t* const chains = buckets + header->buckets;
  std::uint32_t hash = 5381;
  for (const unsigned char letter : name) hash = hash * 33 + letter;
  for (std::uint32_t index = buckets[hash % header->buckets]; index != 0; ++index) {
    if (name == names_ + symbols_[index].st_name) return &symbols_[index];
    if ((chains[index - header->firstSymbol] & 1) != 0) break;  // marks the bucket's last
  }
  return nullptr;
}

// For the few modules with only the older hash table, whose second word counts the symbols.
const Elf64_Sym* ElfModule::findByWalking(std::string_view name) const {
  const auto* const words = table<Elf64_Word>(DT_HASH);
  for (const Elf64_Sym& symbol : std::span(symbols_, words != nullptr ? words[1] : 0)) {
    if (name == names_ + symbol.st_name) return &symbol;
  }
  return nullptr;
}

void* ElfModule::function(const char* name) const {
  const Elf64_Sym* const symbol = entry(DT_GNU_HASH) ? findByGnuHash(name) : findByWalking(name);
  if (symbol == nullptr || symbol->st_shndx == SHN_UNDEF) return nullptr;
  void* const address = reinterpret_cast<void*>(bias_ + symbol->st_value);
  return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? reinterpret_cast<void* (*)()>(address)() : address;
}

std::vector<Reference> ElfModule::references(bool (*isWanted)(std::string_view name)) const {
  std::vector<Reference> found;
  for (const auto& [start, size] : {std::pair{DT_RELA, DT_RELASZ}, std::pair{DT_JMPREL, DT_PLTRELSZ}}) {
    for (const Elf64_Rela& relocation :
         std::span(table<Elf64_Rela>(start), entry(size).value_or(0) / sizeof(Elf64_Rela))) {
      const std::optional<Reference::Kind> kind = kindOf(relocation);
      const Elf64_Sym& symbol = symbols_[ELF64_R_SYM(relocation.r_info)];
      if (!kind || !isWanted(names_ + symbol.st_name)) continue;
      found.push_back({names_ + symbol.st_name, reinterpret_cast<void**>(bias_ + relocation.r_offset), *kind,
                       ELF64_ST_BIND(symbol.st_info) == STB_WEAK});
    }
  }
  return found;
}

void ElfModule::bind(const Reference& reference, void* target) const {
  const Elf64_Phdr* const home = segmentAt(reference.slot);
  if (home == nullptr || (home->p_flags & PF_W) == 0) return;
  const auto slot = reinterpret_cast<std::uintptr_t>(reference.slot);
  const Elf64_Phdr* const sealed = segmentOf(PT_GNU_RELRO);
  const bool readOnly = sealed != nullptr && slot >= pageOf(bias_ + sealed->p_vaddr) &&
                        slot < pageOf(bias_ + sealed->p_vaddr + sealed->p_memsz);
  void* const page = reinterpret_cast<void*>(pageOf(slot));
  if (readOnly && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0) return;
  *reference.slot = target;
  if (readOnly) mprotect(page, 1, PROT_READ);
}

}  // namespace mpitap::shim
