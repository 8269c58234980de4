// The symbols that a trace keeps in its folder, so that it needs the program only once.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "journal/format/definitions.h"
#include "trace/job.h"

namespace mpitap::trace {

constexpr std::string_view kStartOfSymbols = "{\n \"mpitap_symbols\"";

struct ModuleSymbols {
  std::string path;
  bool hasLines = false;
  std::map<std::uint64_t, std::vector<Frame>> addresses;  // as DebugInfo::describe() gave them
  // By the return address and the MPI function, as DebugInfo::describeTailCall() gave them. None is empty.
  std::map<std::pair<std::uint64_t, std::string>, std::vector<Frame>> tailCalls;
  std::set<std::string> remarks;  // as DebugInfo gave them
};

// By buildOf().
using Symbols = std::map<std::string, ModuleSymbols>;

// Tells one build of a module from every other: its build id in hexadecimal, or else its size and time.
std::string buildOf(const journal::Module& module);

// A damaged file counts as absent.
Symbols loadSymbols(const Job& job);

// Replaces the file in one step, or leaves the folder as it is.
void storeSymbols(const Job& job, const Symbols& symbols);

}  // namespace mpitap::trace
