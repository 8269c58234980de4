// The few sentences that a report opens with. They may hold the user's text as it is: see printable().
#pragma once

#include <string>

#include "analysis/results.h"

namespace mpitap::report {

// The first cause and its advice, what is wrong with the launch, and where the time goes, as far as they fit
// into 500 characters. Of a job that did not finish, how it ended.
std::string summaryWords(const analysis::Results& report);
// The first cause in brief, or why there is none.
std::string diagnosisWords(const analysis::Results& report);

}  // namespace mpitap::report
