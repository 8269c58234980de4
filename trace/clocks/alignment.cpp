#include "trace/clocks/alignment.h"

#include <fmt/core.h>

#include <cmath>

#include "support/outside_job/mail.h"
#include "support/outside_job/words.h"
#include "trace/clocks/fit.h"
#include "trace/clocks/stored_fit.h"
#include "trace/open/sources.h"
#include "trace/problems.h"

namespace mpitap::trace {
namespace {

constexpr const char* kNotAligned =
    "the hosts' clocks are not aligned; their uncertainty is that of the wall clocks";

std::vector<ClockCorrection> findCorrections(const Job& job,
                                             const std::function<std::vector<ClockLink>()>& findBounds) {
  support::WorkerGroup& processes = job.processGroup();
  std::vector<ClockCorrection> corrections;
  if (processes.leads()) corrections = loadFit(job).value_or(corrections);
  support::broadcast(processes, corrections);
  if (!corrections.empty()) return corrections;
  const std::vector<ClockLink> links = findBounds();
  if (processes.leads()) storeFit(job, corrections = fitClocks(job.sources().clocks.size(), links));
  support::broadcast(processes, corrections);
  return corrections;
}

void describeAlignment(Job& job, const Job::Sources& sources) {
  ClockCorrection most{.uncertainty = 0};
  std::vector<std::string> unbounded;
  for (std::size_t clock = 0; clock < sources.clocks.size(); ++clock) {
    const ClockCorrection& own = sources.corrections[clock];
    most = {std::max(most.offset, std::abs(own.offset)), std::max(most.drift, std::abs(own.drift)),
            std::max(most.uncertainty, own.uncertainty)};
    if (own.uncertainty < 0) unbounded.push_back(sources.clocks[clock].host);
  }
  const std::string reference = support::printable(sources.clocks[0].host);
  if (const std::size_t aligned = sources.clocks.size() - 1 - unbounded.size(); aligned != 0) {
    job.problems.push_back(
        {fmt::format("aligned {} to that of {} by the job's messages, moving by up to {:.6f} s and "
                     "{:.1f} ppm; the remaining uncertainty is {:.1f} us",
                     support::counted(aligned, "clock"), reference, most.offset / 1e9, most.drift * 1e6,
                     most.uncertainty / 1e3),
         false});
  }
  if (unbounded.empty()) return;
  job.problems.push_back(
      {fmt::format("messages do not go both ways between {} and {}, such as {}; the uncertainty "
                   "there is that of the wall clocks",
                   reference, support::counted(unbounded.size(), "host"), support::printable(unbounded[0])),
       false});
}

}  // namespace

void placeByWallClocks(Job& job) {
  Job::Sources& sources = job.sources();
  sources.corrections.resize(sources.clocks.size());
  sources.origin = placeClocks(sources.clocks, sources.corrections);
  if (sources.clocks.size() > 1) job.problems.push_back({kNotAligned, false});
}

void alignClocks(Job& job, const std::function<std::vector<ClockLink>()>& findBounds) {
  Job::Sources& sources = job.sources();
  if (sources.clocks.size() == 1) return;
  sources.corrections = findCorrections(job, findBounds);
  std::erase_if(job.problems, [](const Problem& problem) { return problem.text == kNotAligned; });
  sources.bytesRead = 0;
  sources.origin = placeClocks(sources.clocks, sources.corrections);
  describeAlignment(job, sources);
}

}  // namespace mpitap::trace
