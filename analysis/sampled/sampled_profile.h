// What the samples tell: the time of each routine, what each rank's threads were doing, and where the ranks
// of an unfinished job were last seen.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "analysis/counters/counts.h"
#include "analysis/profile/rank_sum.h"
#include "analysis/sampled/last_seen.h"
#include "analysis/sampled/routines.h"
#include "analysis/scope.h"
#include "analysis/timeline/phase_gate.h"

namespace mpitap::analysis {

// Time outside MPI and the runtimes of threads: any thread's on a core or in file I/O, and the main thread's
// while it is blocked.
struct RoutineProfile {
  struct Line {
    trace::Frame frame;
    Time self;
  };

  trace::Frame frame;  // at its costliest line
  RankSum self;
  Time total = 0;  // with the routines that it calls
  ActivityTimes selfByActivity;
  std::vector<std::pair<Rank, Time>> selfByRank;
  Counts counts;                          // in its own code
  std::vector<Line> lines;                // the costliest few
  std::vector<trace::Frame> callers;      // on its costliest path, innermost first
  std::optional<Time> gainIfTwiceAsFast;  // of the job; only for the largest few
  std::map<double, Time> gainsByCut;      // the same by the share of its time that goes away; only for a page
};

struct ThreadProfile {
  std::string name;
  int tid = 0;  // 0 for the short-lived threads together
  bool isMain = false;
  ActivityTimes times;
  static auto fields(auto& t) { return std::tie(t.name, t.tid, t.isMain, t.times); }
};

struct SystemProfile {
  Rank rank = 0;
  std::uint32_t threads = 0;  // the most that worked for the program at once
  std::uint32_t team = 0;     // the same without helpers, which do little and nothing of the main work
  ActivityTimes all;
  ActivityTimes main;
  Time noCoreOutsideMpi = 0;  // the main thread's
  Time mostUsefulOfOthers = 0;
  StackId unevenStack = trace::kNoStack;  // whose routine its threads share least evenly
  StackId lockStack = trace::kNoStack;    // where they wait longest for a lock
  std::uint32_t pool = 0;                 // the row of knownCode() whose threads it uses most
  Time underPool = 0;                     // the time of all threads within that; 0 if there is none
  std::vector<ThreadProfile> byThread;    // the main one, then the busiest
  std::uint64_t pageFaults = 0;
  std::uint64_t peakMemoryBytes = 0;
  std::uint32_t cores = 0;
  Time lastSample = 0;
  std::vector<trace::Usage> overTime;  // evenly thinned
  RankCounts counts;

  static auto fields(auto& s) {
    return std::tie(s.rank, s.threads, s.team, s.all, s.main, s.noCoreOutsideMpi, s.mostUsefulOfOthers,
                    s.unevenStack, s.lockStack, s.pool, s.underPool, s.byThread, s.pageFaults,
                    s.peakMemoryBytes, s.cores, s.lastSample, s.overTime, s.counts);
  }
};

// File I/O that does not go through MPI.
struct SampledFile {
  std::string path;  // empty if unknown
  RankSum time;
  trace::Frame frame;  // that spent most of it
};

// POP's multiplicative model. Each "threads" figure is the hybrid one over MPI's.
struct HybridEfficiency {
  double parallel;
  double loadBalance;
  double communication;
  double threadsParallel;
  double threadsLoadBalance;
  double threadsCommunication;
};

// A routine in the top-down tree, with all that it calls there.
struct Branch {
  unsigned depth;
  trace::Frame frame;
  Time time;  // summed over ranks and threads
};

struct SampledProfile {
  // Null if the rank has no samples.
  const SystemProfile* systemOf(Rank rank) const;

  Time period = 0;  // the longest of any rank's; 0 without samples

  std::vector<RoutineProfile> routines;  // by their own time
  std::vector<SystemProfile> ranks;      // those asked about that have samples
  std::vector<Branch> tree;              // its large branches, each before those that it calls
  Time total = 0;                        // of the routines, and of the threads in MPI
  std::vector<SampledFile> files;        // longest first
  Time withoutCallers = 0;               // of the routines' time
  std::vector<LastSeen> lastSeen;        // by rank
  std::optional<HybridEfficiency> efficiency;
};

using VisitsByRank = std::vector<std::pair<Rank, Visits>>;

// All workers call this, each with the ranks that it reads. The leader gets the result.
SampledProfile profileSamples(const Scope& scope, const trace::SampledCode& code, const Routines& routines,
                              support::WorkerGroup& workers, const VisitsByRank& ranks, Span run);

}  // namespace mpitap::analysis
