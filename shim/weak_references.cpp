#include "shim/weak_references.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace mpitap::shim {
namespace {

struct WeakReference {
  const char* name;
  void** slot;
  bool readOnly;
};

std::uintptr_t pageOf(std::uintptr_t address) { return address - address % getpagesize(); }

Elf64_Phdr segmentOf(const dl_phdr_info& module, Elf64_Word type) {
  for (const Elf64_Phdr& segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
    if (segment.p_type == type) return segment;
  }
  return {};
}

// The loader has already added the module's address to the entries that are pointers.
std::uintptr_t dynamicEntry(const dl_phdr_info& module, Elf64_Sxword tag) {
  const Elf64_Phdr segment = segmentOf(module, PT_DYNAMIC);
  const auto* const entries = reinterpret_cast<const Elf64_Dyn*>(module.dlpi_addr + segment.p_vaddr);
  for (const Elf64_Dyn& entry : std::span(entries, segment.p_memsz / sizeof(Elf64_Dyn))) {
    if (entry.d_tag == DT_NULL) break;
    if (entry.d_tag == tag) return entry.d_un.d_ptr;
  }
  return 0;
}

int collect(dl_phdr_info* module, std::size_t /*size*/, void* found) {
  const std::span relocations(reinterpret_cast<const Elf64_Rela*>(dynamicEntry(*module, DT_RELA)),
                              dynamicEntry(*module, DT_RELASZ) / sizeof(Elf64_Rela));
  const auto* const symbols = reinterpret_cast<const Elf64_Sym*>(dynamicEntry(*module, DT_SYMTAB));
  const auto* const names = reinterpret_cast<const char*>(dynamicEntry(*module, DT_STRTAB));
  const Elf64_Phdr sealed = segmentOf(*module, PT_GNU_RELRO);
  const std::uintptr_t sealedStart = module->dlpi_addr + sealed.p_vaddr;
  for (const Elf64_Rela& relocation : relocations) {
    if (ELF64_R_TYPE(relocation.r_info) != R_X86_64_GLOB_DAT) continue;
    const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
    const std::string_view name = names + symbol.st_name;
    if (ELF64_ST_BIND(symbol.st_info) != STB_WEAK || !(name.starts_with("MPI") || name.starts_with("PMPI")))
      continue;
    const std::uintptr_t slot = module->dlpi_addr + relocation.r_offset;
    const bool readOnly = slot >= pageOf(sealedStart) && slot < pageOf(sealedStart + sealed.p_memsz);
    static_cast<std::vector<WeakReference>*>(found)->push_back(
        {name.data(), reinterpret_cast<void**>(slot), readOnly});
  }
  return 0;
}

const void* baseOf(const void* address) {
  Dl_info module{};
  return dladdr(address, &module) != 0 ? module.dli_fbase : nullptr;
}

void reset(const WeakReference& reference) {
  void* const page = reinterpret_cast<void*>(pageOf(reinterpret_cast<std::uintptr_t>(reference.slot)));
  if (reference.readOnly && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0) return;
  *reference.slot = nullptr;
  if (reference.readOnly) mprotect(page, 1, PROT_READ);
}

}  // namespace

void withdrawWeakReferences(void* (*findElsewhere)(const char* name)) {
  std::vector<WeakReference> references;
  dl_iterate_phdr(collect, &references);
  const void* const ours = baseOf(reinterpret_cast<const void*>(&collect));
  for (const WeakReference& reference : references) {
    if (baseOf(*reference.slot) == ours && findElsewhere(reference.name) == nullptr) reset(reference);
  }
}

}  // namespace mpitap::shim
