// Makes a job's summary, in a time that the job can afford.
#pragma once

#include <string>

#include "trace/job.h"

namespace mpitap::finalize {

// A second, or a hundredth of the run.
trace::Time timeThatJobAffords(const trace::Job& job);

// The text of summary.json. To take no more than about `affordable`, it passes over the calls if they are too
// many, and looks for no causes if the samples are too. `job` need not have its clocks aligned.
std::string summarize(const trace::Job& job, const std::string& jobId, trace::Time affordable);

}  // namespace mpitap::finalize
