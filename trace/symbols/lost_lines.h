// gfortran gives some calls of a generic interface, such as those of `use mpi`, the first or last line of
// their procedure. The source and the lines of the code around such a call tell its true line.
#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "trace/job.h"
#include "trace/symbols/fortran_source.h"

namespace mpitap::trace {

class LostLines {
 public:
  struct Call {
    std::uint64_t returnAddress;
    std::string function;
    Dwarf_Die unit;
    Dwarf_Die procedure;  // the innermost, which may be inlined
    Dwarf_Addr address;   // as the unit counts it
    Frame place;          // by the unit's table of lines
  };

  void add(Call call);
  // By the return addresses of those calls that have lost their lines. 0 where it cannot be told.
  std::map<std::uint64_t, int> trueLines() const;

 private:
  // The calls of one function between two statements that have their lines.
  struct Run {
    std::vector<int> lines;
    std::set<std::uint64_t> returnAddresses;
  };

  const FortranSource& sourceOf(const std::string& path);

  std::map<std::string, FortranSource> sources_;
  std::map<std::tuple<const void*, Dwarf_Addr, std::string>, Run> runs_;  // by procedure and first address
};

}  // namespace mpitap::trace
