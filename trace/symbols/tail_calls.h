// A compiler makes a function's last call a jump, which leaves no return address. Its debug information lists
// those jumps, so the one that led to an MPI function can often be told.
#pragma once

#include <elfutils/libdw.h>

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

namespace mpitap::trace {

class TailCalls {
 public:
  // Gives the unit that defines a function of the module, by its linker's name.
  using UnitOf = std::function<std::optional<Dwarf_Die>(const std::string&)>;

  explicit TailCalls(UnitOf unitOf) : unitOf_(std::move(unitOf)) {}

  // The jumps to `function` that the call which returns to this address, from `caller`, may have led to. Each
  // is an address just past a byte of its instruction.
  std::set<Dwarf_Addr> find(Dwarf_Die unit, Dwarf_Die caller, Dwarf_Addr returnAddress,
                            const std::string& function);

  // The linker's name of the function that is called, if the debug information has it.
  std::string calleeAt(Dwarf_Die unit, Dwarf_Addr returnAddress);

 private:
  // Functions go by their linkers' names. A call through a pointer has an empty one.
  struct Unit {
    std::map<Dwarf_Addr, std::string> calls;                               // by return address
    std::multimap<std::string, std::pair<Dwarf_Addr, std::string>> jumps;  // by the function that makes them
    std::set<std::string> called;                                          // by name
    std::set<Dwarf_Off> described;  // the functions whose calls are listed
  };

  const Unit& read(Dwarf_Die unit);
  static void read(Dwarf_Die scope, std::optional<Dwarf_Die> function, int depth, Unit& unit);
  void follow(const Unit& unit, const std::string& from, const std::string& function, int depth,
              std::set<Dwarf_Addr>& found);

  UnitOf unitOf_;
  std::map<const void*, Unit> units_;
};

}  // namespace mpitap::trace
