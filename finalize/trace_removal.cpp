#include "finalize/trace_removal.h"

#include <fnmatch.h>

#include <algorithm>

#include "recorder/output/formats.h"
#include "support/in_job/system.h"
#include "trace/clocks/stored_fit.h"
#include "trace/symbols/symbol_file.h"

namespace mpitap::finalize {
namespace {

using Patterns = std::initializer_list<const char*>;

constexpr const char* kDefinitions = "+([0-9]).defs";
constexpr std::string_view kStartOfDefinitions = "MPITAP\r\n";

bool fits(const std::string& name, const char* pattern) {
  return fnmatch(pattern, name.c_str(), FNM_EXTMATCH) == 0;
}

bool startsWith(const OpenFolder& folder, const std::string& name, std::string_view start) {
  const auto found = folder.startOf(name, start.size());
  return found && found->bytes == start;
}

class Remover {
 public:
  explicit Remover(RemovalOptions options) : options_(options) {}

  // A name that the program may use too is ours only if the file has our `start`.
  void removeFiles(const OpenFolder& folder, Patterns patterns, std::string_view start = "") {
    for (const std::string& name : folder.names()) {
      if (std::ranges::none_of(patterns, [&](const char* pattern) { return fits(name, pattern); })) continue;
      const auto status = folder.statusOf(name);
      if (!status || !S_ISREG(status->st_mode)) continue;
      if (!start.empty() && !startsWith(folder, name, start)) continue;
      if (options_.onlyMeasures || folder.removeFile(name)) {
        removed.bytes += status->st_size;
      } else if (!removed.error) {
        removed.error = support::lastError();
      }
    }
  }

  // The folder too, if that empties it.
  void removeFilesBelow(const OpenFolder& parent, const char* name, Patterns patterns) {
    removeFiles(OpenFolder(parent, name), patterns);
    if (!options_.onlyMeasures) parent.removeFolder(name);
  }

  Removed removed;

 private:
  RemovalOptions options_;
};

}  // namespace

std::optional<TraceAge> ageOfTrace(const OpenFolder& folder) {
  const OpenFolder journal(folder, "journal");
  const std::vector<std::string> names = journal.names();
  const auto isDefinitions = [&](const std::string& name) {
    return fits(name, kDefinitions) && startsWith(journal, name, kStartOfDefinitions);
  };
  if (std::ranges::none_of(names, isDefinitions)) return std::nullopt;
  std::time_t last = 0;
  for (const std::string& name : names) {
    if (const auto status = journal.statusOf(name)) last = std::max(last, status->st_mtime);
  }
  return TraceAge{last, std::ranges::binary_search(names, "finished")};
}

bool holdsSummary(const OpenFolder& folder) {
  return startsWith(folder, recorder::kSummaryName, recorder::kStartOfSummary);
}

// The journal goes last, so that a removal that is cut short leaves something that is known as a trace.
Removed removeTrace(const OpenFolder& folder, RemovalOptions options) {
  Remover remover(options);
  remover.removeFiles(folder, {"traces.@(otf2|def)"});
  remover.removeFiles(folder, {"symbols?(.+([0-9])).json"}, trace::kStartOfSymbols);
  remover.removeFiles(folder, {"clocks.json"}, trace::kStartOfFit);
  remover.removeFilesBelow(folder, "traces", {"+([0-9]).@(evt|def)"});
  if (!options.keepsSummary) remover.removeFiles(folder, {recorder::kSummaryName}, recorder::kStartOfSummary);
  remover.removeFiles(OpenFolder(folder, "journal"),
                      {"?(-)+([0-9]).+([0-9]).@(events|newest[01]|tail|copy)?(.unsent)",
                       "?(-)+([0-9]).@(samples|samples.thinning|index|defs.unsent)", "job?(.+([0-9]))",
                       "finished", "said.failure", "remark.+([-a-z])"});
  remover.removeFilesBelow(folder, "journal", {kDefinitions});
  return remover.removed;
}

}  // namespace mpitap::finalize
