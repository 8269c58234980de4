#include "analysis/report.h"

#include <fmt/core.h>

#include <iostream>
#include <sstream>

#include "analysis/views.h"
#include "analysis/words.h"
#include "cli/report_options.h"
#include "writers/colors.h"
#include "writers/output_file.h"
#include "writers/staging.h"

namespace mpitap::cli {
namespace {

std::string folder;
std::optional<std::string> page;
ReportOptions options;

void writePage(const analysis::Report& report, const writers::Staging& staging) {
  std::ostringstream html;
  analysis::writeHtml(html, report, [](const std::string& state) { return writers::colorOf(state).hex(); });
  writers::OutputFile file(staging.draft());
  file.write(html.view());
  file.close();
  staging.publish();
  say(fmt::format("wrote {}; open it in a browser", analysis::printable(*page)));
}

int run() {
  const analysis::TextStyle style = options.style();
  // A page that cannot be written is refused before the long part.
  std::optional<writers::Staging> staging;
  if (page) {
    analysis::requirePages();
    writers::requireOursOrAbsent(*page, analysis::kPageSignature);
    staging.emplace(*page);
  }
  const trace::Job job(folder);
  const analysis::Report report = options.analyse(job, page.has_value());
  if (staging) writePage(report, *staging);
  if (options.json) {
    analysis::writeJson(std::cout, report);
  } else if (!page) {
    analysis::writeText(std::cout, report, style);
  }
  return 0;
}

const Registration kReport({
    .name = "report",
    .summary = "Say what the job did, where it lost time, and whom a stuck rank waits for",
    .example = "mpitap report mpitap-trace --html report.html",
    .options = options.after({{"DIR", &folder, "The trace's folder", "", true},
                              {"--html", &page, "Write one page, with a timeline, that works offline",
                               "FILE"}}),
    .run = run,
});

}  // namespace
}  // namespace mpitap::cli
