#include "finalize/conclusion.h"

#include <fmt/core.h>
#include <unistd.h>

#include "finalize/collection.h"
#include "finalize/summarize.h"
#include "finalize/trace_removal.h"
#include "recorder/output/formats.h"
#include "report/jobs/job_summary.h"
#include "support/in_job/escape.h"
#include "support/in_job/text.h"
#include "support/outside_job/replace_file.h"

namespace mpitap::finalize {
namespace {

std::string batchJobId() {
  for (const char* const name : {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"}) {
    if (std::string id = support::variable(name); !id.empty()) return id;
  }
  return "";
}

}  // namespace

Kept whatToKeep(const trace::Job& job, const recorder::SitePolicy& policy) {
  // The user needs the trace of a job that failed, however soon it did.
  if (std::ranges::any_of(job.processes, &trace::Process::endedEarly)) return Kept::Trace;
  if (job.lifetime() < policy.leastTime.count()) return Kept::Nothing;
  return policy.keepsOnlySummary ? Kept::Summary : Kept::Trace;
}

Conclusion conclude(const trace::Job& job, Kept kept, const std::string& collection, Affordable affordable) {
  Conclusion conclusion{kept};
  if (kept == Kept::Nothing) return conclusion;
  const std::string summary = summarize(job, batchJobId(), affordable);
  if (const auto parsed = report::parseSummary(summary); parsed && parsed->hasCause)
    conclusion.answer = parsed->summary;
  const OpenFolder folder(job.folder);
  if (!folder.statusOf(recorder::kSummaryName))
    support::replaceFile(job.folder / recorder::kSummaryName, summary);
  if (!holdsSummary(folder)) conclusion.kept = Kept::Trace;
  if (const std::error_code error =
          collection.empty() ? std::error_code() : addToCollection(collection, summary))
    conclusion.complaint =
        fmt::format("its summary did not reach {} ({})", support::shellWord(collection), error.message());
  return conclusion;
}

void keepOnly(Kept kept, const std::filesystem::path& traceFolder) {
  if (kept == Kept::Trace) return;
  removeTrace(OpenFolder(traceFolder), {.keepsSummary = kept == Kept::Summary});
  rmdir(traceFolder.c_str());
}

}  // namespace mpitap::finalize
