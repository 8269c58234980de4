// A job's root causes and its steps, in sentences. They may hold the user's text as it is: see printable().
#pragma once

#include <string>
#include <vector>

#include "analysis/results.h"
#include "report/vocabulary.h"

namespace mpitap::report {

const char* kindOf(const RootCause& cause);  // "thread_imbalance"

// Who, where, and what mending it would gain.
std::string causeText(const Results& report, const RootCause& cause);
std::string adviceFor(const Results& report, const RootCause& cause);
// Both, for each cause.
std::vector<std::string> causeLines(const Results& report);
// One cause's finding, gain and advice, without its details.
std::string briefCauseWords(const Results& report, const RootCause& cause);
// In their place: that there is none, or why nobody can tell.
std::string noCauseWords(const Results& report);

// Empty unless the user asked.
std::string whatIfWords(const Results& report);

// The steps' count and lengths, then a change and the steps that stand out. Empty if none was found.
std::vector<std::string> stepWords(const Results& report);

}  // namespace mpitap::report
