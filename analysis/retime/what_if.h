// The scenarios that users ask for: a faster or slower routine, MPI function or network.
#pragma once

#include "analysis/retime/retimer.h"

namespace mpitap::analysis {

// Throws std::invalid_argument if the trace has nothing of one of the names.
Scenario scenarioOf(const JobModel& model, std::span<const Supposition> suppositions);

// The frames for which `isIn` holds, with all that they call, take `factor` times as long. Waiting in MPI is
// not theirs to change.
struct ScaledFrames {
  std::function<bool(const trace::Frame&)> isIn;
  double factor;
};
Scenario withFramesScaled(const JobModel& model, std::span<const ScaledFrames> changes);

// The most that a scenario of factors can gain: what it saves on the critical path.
double mostGainOf(const JobModel& model, const Scenario& scenario);

}  // namespace mpitap::analysis
