// A loaded program or library, read from its dynamic section. Unlike dlopen and dlsym, reading it runs no
// constructor, so it is safe while the loader is at work.
#pragma once

#include <link.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace mpitap::shim {

// A word that the loader fills with the address of a name.
struct Reference {
  enum Kind {
    Call,
    Address,
    Variable
  };  // a variable is the module's own to change; a call may be bound late

  const char* name;
  void** slot;
  Kind kind;
  bool weak;
};

class ElfModule {
 public:
  explicit ElfModule(const dl_phdr_info& module);

  // In the order of their loading, so the program is first.
  static std::vector<ElfModule> all();
  static std::optional<ElfModule> at(const void* address);

  bool operator==(const ElfModule& other) const { return segments_.data() == other.segments_.data(); }
  const char* path() const { return path_; }  // empty for the program
  bool contains(const void* address) const { return segmentAt(address) != nullptr; }
  bool needs(const ElfModule& library) const;
  std::vector<std::string_view> needed() const;
  bool isNamed(std::string_view name) const;

  // Null unless the module itself exports a function of this name.
  void* function(const char* name) const;
  std::vector<Reference> references(bool (*isWanted)(std::string_view name)) const;
  void bind(const Reference& reference, void* target) const;

 private:
  const Elf64_Phdr* segmentAt(const void* address) const;
  const Elf64_Phdr* segmentOf(Elf64_Word type) const;
  std::optional<std::uintptr_t> entry(Elf64_Sxword tag) const;
  template <class Item>
  const Item* table(Elf64_Sxword tag) const;
  const Elf64_Sym* findByGnuHash(std::string_view name) const;
  const Elf64_Sym* findByWalking(std::string_view name) const;

  const char* path_;
  std::uintptr_t bias_;
  std::span<const Elf64_Phdr> segments_;
  std::span<const Elf64_Dyn> dynamic_;
  const Elf64_Sym* symbols_ = nullptr;
  const char* names_ = nullptr;
};

// Keeps other threads from unloading a module meanwhile. `work` must not call dlsym or dlopen, which take
// the loader's two locks in the other order.
template <class Work>
void whileModulesStay(Work work) {
  dl_iterate_phdr(
      [](dl_phdr_info*, std::size_t, void* data) {
        (*static_cast<Work*>(data))();
        return 1;
      },
      &work);
}

}  // namespace mpitap::shim
