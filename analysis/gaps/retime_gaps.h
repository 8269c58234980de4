// Estimates what scenarios gain in the job's gaps, which the graph leaves as they were.
#pragma once

#include <span>

#include "analysis/retime/retimer.h"

namespace mpitap::analysis {

// `elapsed` has what the graph gives for each of up to kScenariosAtOnce, and `unchanged` what it gives
// without an edit. The gains are taken off the former.
void retimeGaps(const JobModel& model, std::span<const Scenario> scenarios, Time unchanged,
                std::span<Time> elapsed);

}  // namespace mpitap::analysis
