// Whether late ranks have more work or slower cores, in words.
#pragma once

#include <string>

#include "analysis/results.h"
#include "report/vocabulary.h"

namespace mpitap::report {

// Sentences that follow those of an imbalance, with a space before them; or nothing.
std::string slownessWords(const Results& report, const RootCause& cause);
// For a slow core, or a host that may be slow.
std::string slownessAdvice(const RootCause& cause);

}  // namespace mpitap::report
