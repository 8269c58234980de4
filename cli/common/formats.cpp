#include "cli/common/formats.h"

#include <array>
#include <csignal>
#include <stdexcept>

#include "analysis/waits/critical_path.h"
#include "recorder/output/formats.h"
#include "report/database/database.h"
#include "support/in_job/descriptors.h"
#include "writers/otf2/otf2.h"
#include "writers/paje/paje.h"
#include "writers/perfetto/perfetto.h"

namespace mpitap::cli {
namespace fs = std::filesystem;
namespace {

Converted toOtf2(const trace::Job& job, const fs::path& anchor, const FormatOptions& options) {
  return {writers::writeOtf2(job, anchor, options.samples, options.otf2Form)};
}

Converted toPaje(const trace::Job& job, const fs::path& file, const FormatOptions& options) {
  return {writers::writePaje(job, file, options.selection)};
}

Converted toPerfetto(const trace::Job& job, const fs::path& file, const FormatOptions& options) {
  return {writers::writePerfetto(job, file, options.samples, options.selection)};
}

Converted toTi(const trace::Job& job, const fs::path& folder, const FormatOptions& options) {
  return {job.problems, replay::writeTi(job, folder, options.ti)};
}

Converted toDot(const trace::Job& job, const fs::path& file, const FormatOptions& options) {
  writers::writeDot(job, file, {options.selection, options.mostDotCalls},
                    [&](trace::Time begin, trace::Time end) {
                      std::vector<writers::PathSegment> path;
                      for (const analysis::Segment& segment : analysis::criticalPath(job, begin, end)) {
                        path.push_back({segment.location, segment.begin, segment.end});
                      }
                      return path;
                    });
  return {job.problems};
}

Converted toSqlite(const trace::Job& job, const fs::path& file, const FormatOptions& options) {
  report::requireDatabaseOrAbsent(file);
  const auto& [ranks, from, until] = options.selection;
  const analysis::Results results(job, {.ranks = ranks, .from = from, .until = until, .detail = true});
  report::writeDatabase(results, file, options.samples != nullptr);
  return {results.problems};
}

// In the order of recorder::kFormats.
constexpr std::array kWriters{toOtf2, toPaje, toTi, toDot, toPerfetto, toSqlite};
static_assert(kWriters.size() == recorder::kFormats.size());

}  // namespace

Format formatNamed(const std::string& name) {
  for (std::size_t index = 0; index < kWriters.size(); ++index) {
    if (recorder::kFormats[index].name == name)
      return {name, recorder::kFormats[index].output, kWriters[index]};
  }
  throw std::runtime_error("there is no format '" + name + "'");
}

void prepareToWrite() {
  std::signal(SIGXFSZ, SIG_IGN);
  support::raiseDescriptorLimit();
}

}  // namespace mpitap::cli
