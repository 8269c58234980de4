// Runs the job again on paper: it follows the trace's own dependencies with the durations of a scenario.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "analysis/retime/balance.h"
#include "analysis/retime/network.h"
#include "analysis/retime/scenario.h"

namespace mpitap::analysis {

// All that a scenario is applied to.
struct JobModel {
  const Results& results;
  const Graph& graph;
  const Workload& workload;
  const Network& network;
  std::vector<double> messageBytes;  // by site: the usual size of those that it completes
  const Balance* balance = nullptr;  // for scenarios that share work or remove an excess
  CallSiteId barrier = kNoSite;      // whose dependencies are of DependencyKind::Barrier
};

// A call such as MPI_Irecv or MPI_Win_flush tells no size, so it takes the mean of its family. Where all were
// only counted, it is the bytes of a call. Negative for a site that moves no messages.
std::vector<double> messageBytesBySite(const Results& results);

constexpr double kLongestRun = 1e18;  // which a Time can hold

struct Retimed {
  struct End {
    Time time;      // since the run's start
    Time computed;  // as the graph has it
  };

  std::vector<Time> elapsed;     // by scenario
  std::vector<End> endsInFirst;  // by rank, with the gaps as they were
};

// Several scenarios share one sweep through the graph, and the sweeps share the cores. `onMark` gets the
// marks of the first scenario.
Retimed retime(const JobModel& model, std::span<const Scenario> scenarios,
               const std::function<void(const RetimedMark&)>& onMark = {});

}  // namespace mpitap::analysis
