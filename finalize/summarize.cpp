#include "finalize/summarize.h"

#include <unistd.h>

#include <algorithm>

#include "analysis/mpi4py_helpers.h"
#include "journal/format/format.h"
#include "journal/read/read_file.h"
#include "report/jobs/job_summary.h"
#include "support/in_job/command_line.h"
#include "support/outside_job/user_name.h"

namespace mpitap::finalize {
namespace {

// Nanoseconds of the report's time on a slow core.
constexpr double kCostOfRank = 500'000;
constexpr double kCostOfEventByte = 40;
constexpr double kCostOfSampleByte = 100;
constexpr double kParallelShare = 0.9;  // of that time

struct Costs {
  double ofCalls = 0;
  double ofRest = 0;
};

Costs estimateCosts(const trace::Job& job) {
  Costs costs{kCostOfEventByte * static_cast<double>(job.journalBytes()), kCostOfRank * job.ranks()};
  for (trace::Rank rank = 0; rank < job.ranks(); ++rank) {
    const auto bytes = journal::fileSize(journal::samplesPath(job.journalFolderOf(rank), rank));
    costs.ofRest += kCostOfSampleByte * static_cast<double>(bytes.value_or(0));
  }
  // Aligning clocks reads the calls once more, and so does leaving out a standstill.
  costs.ofCalls *= 1 + (job.clocks().size() > 1 ? 0.5 : 0) +
                   (std::ranges::any_of(job.processes, &trace::Process::endedEarly) ? 1 : 0);
  const double workers = std::min<double>(static_cast<double>(job.threads), job.ranks());
  const double speedup = 1 / (1 - kParallelShare + kParallelShare / workers);
  return {costs.ofCalls / speedup, costs.ofRest / speedup};
}

std::string programOf(const trace::Job& job) {
  for (const trace::Process& process : job.processes) {
    if (!process.command.empty()) return support::programName(process.command);
  }
  return "";
}

std::string diagnose(const trace::Job& opened, const report::JobLabel& label, bool readsCalls) {
  trace::Job job(opened.folder, {.alignClocks = readsCalls, .outline = !readsCalls});
  analysis::mergeMpi4pyHelpers(job);
  return report::summaryFile(analysis::Results(job, {}), label);
}

}  // namespace

Affordable timeThatJobAffords(const trace::Job& job, bool isWantedForItself) {
  const trace::Time inAll = std::max<trace::Time>(1'000'000'000, job.lifetime() / 100);
  return {inAll, isWantedForItself ? inAll : std::max<trace::Time>(200'000'000, job.lifetime() / 20)};
}

std::string summarize(const trace::Job& job, const std::string& jobId, Affordable affordable) {
  const report::JobLabel label{support::userName(geteuid()), jobId, programOf(job)};
  try {
    const auto [ofCalls, ofRest] = estimateCosts(job);
    const auto most = static_cast<double>(affordable.inAll);
    const bool readsCalls = ofCalls <= std::min(most - ofRest, static_cast<double>(affordable.forCalls));
    if (ofRest <= most) return diagnose(job, label, readsCalls);
    return report::undiagnosedSummaryFile(job, label, "that would have held the job up");
  } catch (const std::exception& error) {
    return report::undiagnosedSummaryFile(job, label, error.what());
  }
}

}  // namespace mpitap::finalize
