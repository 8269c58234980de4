// Removes a trace, and nothing else: only plain files go, by the names that a job gives them.
#pragma once

#include <cstdint>
#include <ctime>
#include <optional>

#include "support/outside_job/open_folder.h"

namespace mpitap::finalize {

using support::OpenFolder;

struct TraceAge {
  std::time_t changed;  // when a file of its journal last did
  bool hasEnded;
};

// Nothing unless the folder holds a journal.
std::optional<TraceAge> ageOfTrace(const OpenFolder& folder);

// Whether its summary.json is mpitap's, and not a program's own.
bool holdsSummary(const OpenFolder& folder);

struct RemovalOptions {
  bool keepsSummary = false;
  bool onlyMeasures = false;
  bool mayBeOfEarlierRelease = false;  // whose JSON files have no mark of mpitap's
};

struct Removed {
  std::uint64_t bytes = 0;
  std::error_code error;  // the first
};

// The folder itself is left to the caller, who may find other files in it.
Removed removeTrace(const OpenFolder& folder, RemovalOptions options);

}  // namespace mpitap::finalize
