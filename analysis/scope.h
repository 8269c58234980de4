// What is being analysed: the job, and the part of it that the user asked about.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/call_sites.h"
#include "analysis/gaps/gaps.h"
#include "analysis/span.h"
#include "analysis/timeline/walker.h"
#include "trace/job.h"
#include "trace/run_start.h"
#include "trace/samples/rank_samples.h"

namespace mpitap::analysis {

// What the user asks to imagine: a routine or an MPI function that takes `factor` times as long, or a latency
// or bandwidth of so many times what it was.
struct Supposition {
  enum class Of : std::uint8_t { Routine, Latency, Bandwidth };

  Of of;
  std::string name;
  double factor;
};

struct Options {
  std::vector<bool> ranks;   // which to report on; empty for all
  std::optional<Time> from;  // both since the run's start
  std::optional<Time> until;
  std::vector<std::string> skip;  // libraries, source files and functions that are not the user's own
  bool detail = false;            // keep the single calls, for a page or a database
  std::size_t sliceCalls = 0;     // see trace::SliceOptions
  std::optional<std::uint32_t> phase = {};  // into Job::phases; only the time in it counts
  std::vector<Supposition> whatIf = {};
  bool forPage = false;  // also work out what only a page shows
};

struct SampledAhead {
  Time last =
      0;  // of a rank that did not finish. If it is stuck outside MPI, nothing else shows that it lives
  std::vector<CallSiteId> sleepyPolls;  // those whose loops mostly sleep between the polls, and so wait
};

struct Scope {
  Scope(const trace::Job& traced, Options asked);

  // Whether the rank was asked about and has a journal.
  bool includes(Rank rank) const {
    return (options.ranks.empty() || options.ranks[rank]) &&
           job.processes[rank].ending != trace::Ending::Missing;
  }
  bool filtersTime() const { return options.from || options.until || options.phase; }
  // The thread that stands for its rank, among those that call MPI and among those that are sampled.
  LocationId mainThread(Rank rank) const { return starts[rank].location; }
  bool isMain(Rank rank, const trace::SampledThread& thread) const;
  Walker walkerOf(LocationId location) const {
    const Rank rank = job.locations[location].rank;
    return {sites, location == mainThread(rank), sampled[rank].sleepyPolls};
  }
  // The part of a rank's time that the results are about.
  Span counted(Rank rank) const { return window.clip({starts[rank].time, kForever}); }
  // Sets the time filter, in the job's time.
  void narrowTo(Span span);

  const trace::Job& job;
  Options options;
  FrameFilter filter;
  CallSites sites;
  std::vector<trace::RunStart> starts;  // by rank
  Time start = 0;                       // the earliest of them: the run's start
  std::vector<SampledAhead> sampled;    // by rank, for those that this process reads
  Gaps gaps;                            // of any rank's main thread
  Span window{0, kForever};             // what the time filter lets through
  Span toRead{0, kForever};             // what must be read for that; calls that reach into it are read whole
};

}  // namespace mpitap::analysis
