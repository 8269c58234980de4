// What might be worth mending, each with the scenario in which it is mended.
#pragma once

#include <vector>

#include "analysis/causes/causes.h"
#include "analysis/retime/retimer.h"

namespace mpitap::analysis {

struct Candidate {
  CauseKind kind;
  Scenario mended;
  std::vector<Spent> byRank = {};  // the time that it takes; empty where ranks only wait for it

  Rank worstRank() const;
};

// A gain must be more than this.
Time leastGainOf(const Results& results);
Time leastGainOf(const Results& results, const Candidate& candidate);

// Those that have enough time on the critical path, or on a rank that could become critical. In the order of
// their kinds, and one at most of each.
std::vector<Candidate> findCandidates(const JobModel& model);

// The barrier that ranks wait in longest, if their steps also meet elsewhere; or kNoSite.
CallSiteId findSpareBarrier(const Results& results);

// Whether it is for some ranks, which could have acted sooner, and not for all.
bool isWaitInTurn(const Results& results, const Wait& wait);

// Of a kind that is time outside MPI.
std::optional<Use> useOf(CauseKind kind);

}  // namespace mpitap::analysis
