// All that the report takes from the re-timer. It asks for its scenarios together, so that they share their
// sweeps.
#pragma once

#include "analysis/results.h"
#include "analysis/retime/graph.h"
#include "analysis/retime/network.h"
#include "analysis/retime/workload.h"

namespace mpitap::analysis {

// At the leader, once the calls and samples are summed up. Adds the efficiencies, phases, causes, the
// gains of faster routines, and the answer to the user's "what if".
void addPredictions(Results& results, const Graph& graph, const TransferTimes& transfers,
                    const Workload& workload);

}  // namespace mpitap::analysis
