// Makes a job's summary, in a time that the job can afford.
#pragma once

#include <string>

#include "trace/job.h"

namespace mpitap::finalize {

struct Affordable {
  trace::Time inAll = INT64_MAX;
  trace::Time forCalls = INT64_MAX;  // of that time
};

// A second, or a hundredth of the run. The calls get only a twentieth of a short run, or a fifth of a second,
// since `report` can read them later; unless the summary is wanted for itself, in a collection or in place of
// the trace.
Affordable timeThatJobAffords(const trace::Job& job, bool isWantedForItself);

// The text of summary.json. To take no more than about `affordable`, it passes over the calls if they are too
// many, and looks for no causes if the samples are too. `job` need not have its clocks aligned.
std::string summarize(const trace::Job& job, const std::string& jobId, Affordable affordable);

}  // namespace mpitap::finalize
