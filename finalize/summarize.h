// Makes a job's summary, in a time that the job can afford.
#pragma once

#include <string>

#include "trace/job.h"

namespace mpitap::finalize {

enum class Haste : bool {
  None,
  // It takes about a second, or a hundredth of the run. So it passes over the calls if they are too many,
  // and looks for no causes if the samples are too.
  HoldsJobUp,
};

// The text of summary.json. `job` need not have its clocks aligned.
std::string summarize(const trace::Job& job, const std::string& jobId, Haste haste);

}  // namespace mpitap::finalize
