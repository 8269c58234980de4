// What the kernel lists of this process's address space.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "collectors/sampling/source.h"

namespace mpitap::collectors {

struct Mapping {
  std::uintptr_t start = 0;
  std::uintptr_t end = 0;
  std::uintptr_t offset = 0;  // in the file
  bool executable = false;
  bool deleted = false;
  std::string path;
};

// In the order of their addresses.
std::vector<Mapping> readMappings();

// The data files that the program has mapped. A page fault in one of them reads or writes that file.
class MappedFiles {
 public:
  explicit MappedFiles(std::string journalFolder) : journalFolder_(std::move(journalFolder)) {}

  // Empty for any other memory. A file that has been unmapped is known until its addresses are used again.
  std::string pathAt(std::uintptr_t address, Nanoseconds now);
  // The guess for a fault whose address is not known. Empty if none is mapped.
  std::string largest(Nanoseconds now);

 private:
  void refresh(Nanoseconds now);
  void reload();

  std::string journalFolder_;
  std::map<std::uintptr_t, Mapping> byEnd_;
  std::uint64_t filePages_ = 0;  // resident at the last reload
  Nanoseconds askedAt_ = 0;
  Nanoseconds nextReload_ = 0;
};

}  // namespace mpitap::collectors
