// What a report says in sentences. They may hold the user's text as it is: see printable().
#pragma once

#include <string>
#include <vector>

#include "analysis/report.h"

namespace mpitap::analysis {

// The program, its ranks and its time.
std::string headline(const Report& report);

// The few things that cost most, worst first.
std::vector<std::string> findings(const Report& report);
constexpr const char* kNoFindings = "nothing stands out: no wait or call site takes 1% of the time";

// Of a dead or stuck job: its deadlocks, then where its ranks stand. Each place gets `most` lines or so.
std::vector<std::string> standstillWords(const Report& report, std::size_t most);

// What tracing cost, and what the trace lacks or only approximates.
std::vector<std::string> caveats(const Report& report);

// Either end of a stretch of code.
std::string endWords(const Report& report, CallSiteId site, bool start);

}  // namespace mpitap::analysis
