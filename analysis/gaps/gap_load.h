// What all ranks did in the job's gaps, for the re-timer. No dependencies are known there. So each stretch is
// taken for one pass of every rank, after which they all meet. The time in which even the busiest is in MPI
// is the stretch's rest.
#pragma once

#include <vector>

#include "analysis/results.h"
#include "analysis/retime/rank_passes.h"

namespace mpitap::analysis {

class GapLoad {
 public:
  struct Cell {
    double computing = 0;
    bool changes = false;         // the rank's work differs from that in the stretch before, or there is none
    std::uint32_t passClass = 0;  // the Workload's
  };
  struct Site {
    CallSiteId site;
    double counted;
    double transfer;  // the part of that which is hardly waiting
  };

  GapLoad(const Results& results, const std::vector<RankPasses>& passes);

  bool empty() const { return cells.empty(); }

  Stretches stretches;
  std::vector<std::array<Cell, Stretches::kCount>> cells;  // by rank
  std::vector<std::vector<Site>> sites;                    // by rank; those that the profile has
  double rest = 0;                                         // of all stretches
  // The gaps are taken to lose so many times what the recorded time does, in ways that only events show.
  double timesRecorded = 0;

 private:
  void addCells(const std::vector<RankPasses>& passes);
  void addSites(const Results& results, const std::vector<RankPasses>& passes);
  void weighRecorded(const Results& results, const std::vector<RankPasses>& passes);
};

}  // namespace mpitap::analysis
