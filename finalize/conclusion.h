// What becomes of a job's trace once the job is over: its summary, and what the site's policy keeps.
#pragma once

#include <filesystem>
#include <string>

#include "finalize/summarize.h"
#include "recorder/settings.h"
#include "trace/job.h"

namespace mpitap::finalize {

enum class Kept : std::uint8_t { Trace, Summary, Nothing };

Kept whatToKeep(const trace::Job& job, const recorder::SitePolicy& policy);

struct Conclusion {
  Kept kept = Kept::Trace;
  std::string answer;     // the summary, if the job has a cause
  std::string complaint;  // if the collection did not get it
};

// Writes the summary into the trace's folder, and into `collection` unless that is empty. A trace whose
// folder cannot take it is kept.
Conclusion conclude(const trace::Job& job, Kept kept, const std::string& collection, Affordable affordable);

// Call it when no process needs the trace any more.
void keepOnly(Kept kept, const std::filesystem::path& traceFolder);

}  // namespace mpitap::finalize
