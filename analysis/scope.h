// What is being analysed: the job, and the part of it that the user asked about.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/call_sites.h"
#include "analysis/span.h"
#include "trace/job.h"

namespace mpitap::analysis {

struct Options {
  std::vector<bool> ranks;   // which to report on; empty for all
  std::optional<Time> from;  // both since the run's start
  std::optional<Time> until;
  std::vector<std::string> skip;  // libraries whose frames are not the user's
  bool timeline = false;
};

struct Scope {
  Scope(const trace::Job& traced, Options asked);

  // Whether the rank was asked about and has a journal.
  bool includes(Rank rank) const {
    return (options.ranks.empty() || options.ranks[rank]) &&
           job.processes[rank].ending != trace::Ending::Missing;
  }
  bool filtersTime() const { return options.from || options.until; }
  // The thread that stands for its rank where ranks are compared.
  LocationId mainThread(Rank rank) const { return job.processes[rank].locations.front(); }

  const trace::Job& job;
  Options options;
  CallSites sites;
  std::vector<Time> starts;  // by rank: the end of its MPI_Init
  Time start = 0;            // the earliest of them: the run's start
  Span window{0, kForever};  // what the time filter lets through
};

}  // namespace mpitap::analysis
