// For work that each rank does alone, on a Job with OpenOptions::onlyRank: its part of the whole.
#pragma once

#include <cstdint>
#include <vector>

#include "trace/job.h"

namespace mpitap::trace {

// Each list has the whole's id at the index of the part's. The rank's locations are in the same order in
// both.
struct PartMap {
  std::vector<std::uint32_t> functions, sites, groups, communicators, windows, files, phases, counters;
  double offset = 0;
  double scale = 1;

  Time time(Time inPart) const;
};

// Reads nothing. The rank's journal must have been closed before either Job was opened.
PartMap mapPart(const Job& whole, Rank rank);

// In a job on several hosts, stores a bounded sample of the rank's messages and collectives beside its
// journal, for OpenOptions::sampledClocks. If that fails, alignment reads every message.
void saveClockSample(const Job& part);

}  // namespace mpitap::trace
