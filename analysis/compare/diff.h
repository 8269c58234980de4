// What changed between two runs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/results.h"

namespace mpitap::analysis {

// Times are those of the mean rank, so that runs on different numbers of ranks compare.
struct Usage {
  Time time = 0;
  std::uint64_t calls = 0;
  std::uint64_t bytes = 0;
};

struct Change {
  std::string function;
  trace::Frame frame;  // of a site: where it is in the second run, if it is there
  Usage before;
  Usage after;

  Time growth() const { return after.time - before.time; }
};

struct RoutineChange {
  trace::Frame frame;
  Time before = 0;  // its own time
  Time after = 0;
  Time mostGrowth = 0;  // on one rank, if the runs have as many
  Rank mostRank = kNoRank;

  Time growth() const { return after - before; }
};

// Either may be null.
struct CauseChange {
  const RootCause* before;
  const RootCause* after;

  Time growth() const {
    return (after != nullptr ? after->gain : 0) - (before != nullptr ? before->gain : 0);
  }
};

// A library, a setting or the binding. Either side is empty where the run had none.
struct LaunchChange {
  std::string what;
  std::string before;
  std::string after;
};

struct Diff {
  // MPI_Init and MPI_Finalize lie outside the elapsed time, and are left out.
  Diff(const Results& first, const Results& second);

  // What grew most, of the elapsed time, the functions and the sites, if it grew by more than `threshold`
  // times the first run's elapsed time.
  std::optional<Change> regression(double threshold) const;

  const Results& before;
  const Results& after;
  std::vector<Change> functions;  // largest change first
  std::vector<Change> sites;
  std::vector<RoutineChange> routines;  // none unless both runs have samples
  std::vector<CauseChange> causes;
  std::vector<LaunchChange> launch;  // of rank 0; none unless both runs tell
};

}  // namespace mpitap::analysis
