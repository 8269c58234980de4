#include <iostream>

#include "analysis/mpi4py_helpers.h"
#include "cli/common/newer_trace.h"
#include "cli/common/page_file.h"
#include "cli/common/processes.h"
#include "cli/common/report_options.h"
#include "cli/common/trace_folders.h"
#include "report/views.h"

namespace mpitap::cli::report_command {
namespace {

TraceFolders folders;
std::optional<std::string> page;
std::optional<std::string> reportMpi;
std::vector<std::string> sourceFolders;
bool noSource = false;
ReportOptions options;

int run() {
  const report::TextStyle style = options.style();
  support::WorkerGroup& processes = joinProcesses(reportMpi);
  const report::SourceFolders sources =
      noSource ? report::SourceFolders() : report::sourceFolders(sourceFolders);
  std::optional<PageFile> file;
  if (page && processes.leads()) file.emplace(*page, options.json);
  if (processes.leads()) sayIfStale(folders.all);
  trace::Job job(folders.first(), folders.withOthers(), processes);
  analysis::mergeMpi4pyHelpers(job);
  const analysis::Results report = options.analyse(job, page.has_value());
  const report::MadePage html = page ? report::offlinePage(report, sources) : report::MadePage();
  if (!processes.leads()) return 0;
  for (const std::string& remark : html.remarks) say(remark);
  if (file) file->write(html.text);
  if (options.json) {
    report::writeJson(std::cout, report);
  } else if (!page) {
    report::writeText(std::cout, report, style);
  }
  return 0;
}

const Registration kReport({
    .name = "report",
    .summary = "Say what the job did, where it lost time, and whom a stuck rank waits for",
    .example = "mpitap report mpitap-trace --html report.html\n  mpirun -n 16 mpitap report mpitap-trace",
    .options = options.after(
        {folders.option(),
         {"--html", &page, "Write one page, with a timeline, that works offline; - is stdout", "FILE"},
         sourceOption(sourceFolders),
         {"--what-if", &options.whatIf,
          "Predict the run if a routine took FACTOR times as long, or latency or bandwidth were FACTOR times "
          "what it was",
          "NAME=FACTOR"},
         {"--no-source", &noSource, "Leave the program's source lines out of the page"},
         {"--mpi", &reportMpi, "Under mpirun: the back end, if not the launcher's", "NAME"}}),
    .run = run,
});

}  // namespace
}  // namespace mpitap::cli::report_command
