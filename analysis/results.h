// All that the analyses find out about a job. The text, the JSON and the page are views of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/causes/causes.h"
#include "analysis/detail/detail.h"
#include "analysis/errors/errors.h"
#include "analysis/hang/hang.h"
#include "analysis/launch/launch_faults.h"
#include "analysis/profile/profile.h"
#include "analysis/sampled/sampled_profile.h"
#include "analysis/scope.h"
#include "analysis/steps/steps.h"
#include "analysis/waits/efficiency.h"
#include "analysis/waits/wait_table.h"

namespace mpitap::analysis {

// A rank's share of the elapsed time. The four add up to it.
struct TimeBreakdown {
  Time computing = 0;
  Time waiting = 0;
  Time transfer = 0;  // in MPI and not waiting
  Time unknown = 0;  // after its journal ends, in a gap that nothing splits, or outside the phase asked about
};

struct RankBreakdown {
  Rank rank;
  TimeBreakdown parts;
};

struct FunctionProfile {
  std::string name;
  std::uint64_t calls = 0;
  std::uint64_t bytes = 0;
  Time time = 0;
  Time waiting = 0;
  RankSum byRank;  // of the time
};

// An estimate of what tracing added to the rank that made the most calls.
struct TracingCost {
  Time perCall = 0;
  Time time = 0;
  Rank rank = 0;
  bool measured = false;
  Time atEnd = 0;  // for which the job waited for its output, after the elapsed time; 0 if unknown
};

struct Results {
  // Reads the trace. If several processes share it, all call this, and only the leader gets more than the
  // scope.
  Results(const trace::Job& job, Options options);
  Results(const Results&) = delete;
  Results& operator=(const Results&) = delete;

  bool complete() const;
  bool allFinished() const;     // every rank has a journal, which ends in MPI_Finalize
  bool knowsComputing() const;  // hardly any of it may hide in gaps
  // Those of a job that is stuck or dead would say nothing of the program.
  bool hasEfficiencies() const { return hang.threads.empty() && knowsComputing(); }
  bool endsInStandstill() const;
  Time elapsed() const { return inPhase.value_or(run.length()); }
  double shareOfAll(Time sumOverRanks) const { return share(sumOverRanks, 1.0 * elapsed() * ranks.size()); }
  const CallSite& operator[](CallSiteId site) const { return scope.sites[site]; }

  Scope scope;
  trace::SampledCode code;
  Routines routines;
  Span run;                     // from the first end of MPI_Init to the last start of MPI_Finalize, filtered
  std::optional<Time> inPhase;  // the longest that a rank spent in the phase, if one was asked about
  std::vector<RankBreakdown> ranks;  // those asked about
  TimeBreakdown mean;
  Efficiency efficiency;
  std::vector<Phase> phases;
  std::optional<Steps> steps;
  Profile profile;
  SampledProfile sampled;
  std::vector<FunctionProfile> functions;  // longest first
  std::vector<Wait> waits;                 // longest first
  Time criticalPath = 0;
  Diagnosis diagnosis;
  LaunchFaults launch;
  std::optional<Time> whatIf;  // the elapsed time under Options::whatIf
  TracingCost cost;
  Hang hang;
  Errors errors;
  std::vector<trace::Problem> problems;
  std::optional<Detail> detail;  // if it was asked for; every process has its part
};

bool movesFileData(const Results& results, const SiteProfile& site);

}  // namespace mpitap::analysis
