#include <fmt/core.h>

#include <iostream>

#include "analysis/mpi4py_helpers.h"
#include "cli/common/newer_trace.h"
#include "cli/common/page_file.h"
#include "cli/common/report_options.h"
#include "report/opening.h"
#include "report/views.h"
#include "support/in_job/escape.h"
#include "support/outside_job/words.h"

namespace mpitap::cli::scaling_command {
namespace {

struct {
  std::vector<std::string> folders;
  std::optional<std::string> page;
  bool weak = false;
  ReportOptions options;
} scaling;

analysis::ScalingRun runIn(const std::string& folder) {
  trace::Job job(folder);
  analysis::mergeMpi4pyHelpers(job);
  const analysis::Results results = scaling.options.analyse(job, false);
  // It would pass for a fast run.
  if (!results.allFinished())
    throw std::runtime_error(support::printable(
        fmt::format("{0} did not finish or lacks a rank, so its time tells nothing; see: mpitap report {0}",
                    support::shellWord(folder))));
  return {results, report::summaryWords(results)};
}

int compareSizes() {
  const report::TextStyle style = scaling.options.style();
  if (scaling.folders.size() < 2) throw std::invalid_argument("scaling needs the traces of two runs or more");
  std::optional<PageFile> file;
  if (scaling.page) file.emplace(*scaling.page, scaling.options.json);
  sayIfStale(scaling.folders);
  std::vector<analysis::ScalingRun> runs;
  std::ranges::transform(scaling.folders, std::back_inserter(runs), runIn);
  const analysis::Scaling compared(std::move(runs), scaling.weak);
  if (file) file->write(report::offlinePage(compared));
  if (scaling.options.json) {
    report::writeJson(std::cout, compared);
  } else if (!file) {
    report::writeText(std::cout, compared, style);
  }
  return 0;
}

std::vector<Option> scalingOptions() {
  std::vector<Option> all = scaling.options.after(
      {{"DIR", &scaling.folders, "The traces' folders, in any order", "", true},
       {"--weak", &scaling.weak,
        "Each rank has the same work in all runs; by default, all ranks together have"},
       {"--html", &scaling.page, "Write one page, with plots, that works offline; - is stdout", "FILE"}});
  // The same ranks or times would be different parts of each run.
  std::erase_if(all, [](const Option& option) {
    return option.names == "--ranks" || option.names == "--from" || option.names == "--until";
  });
  return all;
}

const Registration kScaling({
    .name = "scaling",
    .summary = "Compare runs of several sizes: speed-up, efficiencies, and what does not scale",
    .example = "mpitap scaling trace-4 trace-16 trace-64 --html scaling.html",
    .options = scalingOptions(),
    .run = compareSizes,
});

}  // namespace
}  // namespace mpitap::cli::scaling_command
