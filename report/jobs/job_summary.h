// summary.json: what a centre needs to know of one job, in a few KB whatever its size.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/results.h"

namespace mpitap::report {

// What the analysis does not know of a job.
struct JobLabel {
  std::string user;
  std::string jobId;  // the batch system's; may be empty
  std::string program;
};

// Each gives the file's text.
std::string summaryFile(const analysis::Results& report, const JobLabel& label);
std::string undiagnosedSummaryFile(const trace::Job& job, const JobLabel& label, const std::string& why);

constexpr std::size_t kLargestSummaryFile = 256 << 10;

// A file as it is read back. All its text is fit to print.
struct JobSummary {
  JobLabel label;
  std::string trace;
  std::string summary;
  std::string kind;  // of the loss that is greatest; empty if there is none
  bool hasCause = false;
  bool finished = false;
  std::int64_t ranks = 0;
  double started = 0;  // all times are seconds, and this one since 1970
  double elapsed = 0;
  double coreTime = 0;
  double lostCoreTime = 0;
  std::vector<std::string> hosts;  // none if the file lists only some
  std::vector<std::string> slowHosts;
};

// Anyone may have written the text. Nothing unless it is a summary whose figures are possible.
std::optional<JobSummary> parseSummary(std::string_view text);

}  // namespace mpitap::report
