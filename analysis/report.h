// All that the analyses find out about a job. The text, the JSON and the page are views of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/efficiency.h"
#include "analysis/profile.h"
#include "analysis/scope.h"
#include "analysis/standstill.h"
#include "analysis/timeline.h"
#include "analysis/wait_table.h"

namespace mpitap::analysis {

// A rank's share of the elapsed time. The four add up to it.
struct Parts {
  Time computing = 0;
  Time waiting = 0;
  Time transfer = 0;  // in MPI and not waiting
  Time unknown = 0;   // after its journal ends
};

struct RankParts {
  Rank rank;
  Parts parts;
};

struct FunctionProfile {
  std::string name;
  std::uint64_t calls = 0;
  std::uint64_t bytes = 0;
  Time time = 0;
  Time waiting = 0;
};

// An estimate of what tracing added to the rank that made the most calls.
struct TracingCost {
  Time perCall = 0;
  Time time = 0;
  Rank rank = 0;
};

struct Report {
  // Reads the whole trace.
  Report(const trace::Job& job, Options options);
  Report(const Report&) = delete;
  Report& operator=(const Report&) = delete;

  bool complete() const;
  Time elapsed() const { return run.length(); }
  double shareOfAll(Time sumOverRanks) const { return share(sumOverRanks, 1.0 * elapsed() * ranks.size()); }
  const CallSite& operator[](CallSiteId site) const { return scope.sites[site]; }

  Scope scope;
  Span run;                      // from the first end of MPI_Init to the last start of MPI_Finalize, filtered
  std::vector<RankParts> ranks;  // those asked about
  Parts mean;
  Efficiency efficiency;
  std::vector<Phase> phases;
  Profile profile;
  std::vector<FunctionProfile> functions;  // longest first
  std::vector<Wait> waits;                 // longest first
  Time criticalPath = 0;
  TracingCost cost;
  Standstill standstill;
  std::vector<trace::Problem> problems;
  std::optional<Timeline> timeline;
};

}  // namespace mpitap::analysis
