// A job's root causes and its steps, in sentences. They may hold the user's text as it is: see printable().
#pragma once

#include <string>
#include <vector>

#include "analysis/results.h"
#include "report/vocabulary.h"

namespace mpitap::report {

const char* nameOf(CauseKind kind);  // "thread_imbalance"

// Who, where, and what mending it would gain.
std::string causeText(const Results& report, const RootCause& cause);
std::string adviceFor(const Results& report, const RootCause& cause);
// Both, for each cause.
std::vector<std::string> causeLines(const Results& report);
// In their place: that the job is healthy, or why nobody can tell.
std::string noCauseWords(const Results& report);

// The step's count and lengths, then a change and the steps that stand out. Empty if none was found.
// Empty unless the user asked.
std::string whatIfWords(const Results& report);

std::vector<std::string> stepWords(const Results& report);

}  // namespace mpitap::report
