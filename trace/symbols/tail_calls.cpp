#include "trace/symbols/tail_calls.h"

#include <absl/strings/match.h>
#include <dwarf.h>

namespace mpitap::trace {
namespace {

constexpr int kDeepestEntry = 256;
constexpr int kMostJumps = 4;  // in a row

std::string linkersName(Dwarf_Die function) {
  Dwarf_Attribute attribute;
  const char* name = dwarf_formstring(dwarf_attr_integrate(&function, DW_AT_linkage_name, &attribute));
  if (name == nullptr) name = dwarf_formstring(dwarf_attr_integrate(&function, DW_AT_name, &attribute));
  return name == nullptr ? "" : name;
}

// Here and below, the second form is that of DWARF 4.
std::string calleeOf(Dwarf_Die call) {
  Dwarf_Attribute attribute;
  Dwarf_Die callee;
  for (const unsigned name : {DW_AT_call_origin, DW_AT_abstract_origin}) {
    if (dwarf_formref_die(dwarf_attr(&call, name, &attribute), &callee) != nullptr)
      return linkersName(callee);
  }
  return "";
}

std::optional<Dwarf_Addr> addressAfter(Dwarf_Die call) {
  Dwarf_Attribute attribute;
  Dwarf_Addr address = 0;
  for (const unsigned name : {DW_AT_call_return_pc, DW_AT_low_pc, DW_AT_call_pc}) {
    if (dwarf_formaddr(dwarf_attr(&call, name, &attribute), &address) == 0)
      return name == DW_AT_call_pc ? address + 1 : address;
  }
  return std::nullopt;
}

// In C or Fortran, with or without the profiling prefix.
bool isFormOf(std::string_view callee, std::string_view function) {
  if (callee.starts_with('P') || callee.starts_with('p')) callee.remove_prefix(1);
  while (callee.ends_with('_')) callee.remove_suffix(1);
  return absl::EqualsIgnoreCase({callee.data(), callee.size()}, {function.data(), function.size()});
}

}  // namespace

void TailCalls::read(Dwarf_Die scope, std::optional<Dwarf_Die> function, int depth, Unit& unit) {
  const int tag = dwarf_tag(&scope);
  if (tag == DW_TAG_subprogram) function = scope;
  if (tag != DW_TAG_call_site && tag != DW_TAG_GNU_call_site) {
    Dwarf_Die child;
    for (int end = dwarf_child(&scope, &child); end == 0 && depth < kDeepestEntry;
         end = dwarf_siblingof(&child, &child))
      read(child, function, depth + 1, unit);
    return;
  }
  const std::optional<Dwarf_Addr> address = addressAfter(scope);
  if (!address || !function) return;
  const std::string callee = calleeOf(scope);
  unit.called.insert(callee);
  unit.described.insert(dwarf_dieoffset(&*function));
  if (dwarf_hasattr(&scope, DW_AT_call_tail_call) != 0 || dwarf_hasattr(&scope, DW_AT_GNU_tail_call) != 0) {
    unit.jumps.insert({linkersName(*function), {*address, callee}});
  } else {
    unit.calls[*address] = callee;
  }
}

const TailCalls::Unit& TailCalls::read(Dwarf_Die unit) {
  const auto [entry, added] = units_.try_emplace(unit.addr);
  if (added) read(unit, std::nullopt, 0, entry->second);
  return entry->second;
}

void TailCalls::follow(const Unit& unit, const std::string& from, const std::string& function, int depth,
                       std::set<Dwarf_Addr>& found) {
  if (from.empty() || depth == kMostJumps) return;
  const std::optional<Dwarf_Die> other = unit.jumps.contains(from) ? std::nullopt : unitOf_(from);
  const Unit& home = other ? read(*other) : unit;
  for (auto [jump, end] = home.jumps.equal_range(from); jump != end; ++jump) {
    const auto& [address, callee] = jump->second;
    if (isFormOf(callee, function)) {
      found.insert(address);
    } else {
      follow(home, callee, function, depth + 1, found);
    }
  }
}

std::string TailCalls::calleeAt(Dwarf_Die unit, Dwarf_Addr returnAddress) {
  const Unit& own = read(unit);
  const auto call = own.calls.find(returnAddress);
  return call == own.calls.end() ? "" : call->second;
}

std::set<Dwarf_Addr> TailCalls::find(Dwarf_Die unit, Dwarf_Die caller, Dwarf_Addr returnAddress,
                                     const std::string& function) {
  const Unit& own = read(unit);
  std::set<Dwarf_Addr> found;
  if (const auto call = own.calls.find(returnAddress); call != own.calls.end() && !call->second.empty()) {
    if (!isFormOf(call->second, function)) follow(own, call->second, function, 0, found);
  } else if (own.described.contains(dwarf_dieoffset(&caller))) {
    // It went through a pointer. The unit's functions that it never calls by name are there to be pointed to.
    for (auto jump = own.jumps.begin(); jump != own.jumps.end(); jump = own.jumps.upper_bound(jump->first)) {
      if (!own.called.contains(jump->first)) follow(own, jump->first, function, 0, found);
    }
  }
  return found;
}

}  // namespace mpitap::trace
