#include "finalize/trace_removal.h"

#include <fnmatch.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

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

// A file by a name that the program may use too.
struct Marked {
  std::string_view start;
  std::set<std::string> keysIfUnmarked = {};  // all that it has in the traces of earlier releases
};

bool isOfEarlierRelease(const OpenFolder& folder, const std::string& name, const Marked& kind) {
  constexpr std::size_t kLargestUnmarked = 64 << 20;
  const auto file = kind.keysIfUnmarked.empty() ? std::nullopt : folder.startOf(name, kLargestUnmarked);
  if (!file) return false;
  using Json = nlohmann::json;
  std::set<std::string> keys;
  const auto keepOnlyKeys = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth == 1 && event == Json::parse_event_t::key) keys.insert(parsed.get<std::string>());
    return depth == 0;
  };
  return Json::parse(file->bytes, keepOnlyKeys, false).is_object() && keys == kind.keysIfUnmarked;
}

class Remover {
 public:
  explicit Remover(RemovalOptions options) : options_(options) {}

  void removeFiles(const OpenFolder& folder, Patterns patterns, const std::optional<Marked>& kind = {}) {
    for (const std::string& name : folder.names()) {
      if (std::ranges::none_of(patterns, [&](const char* pattern) { return fits(name, pattern); })) continue;
      const auto status = folder.statusOf(name);
      if (!status || !S_ISREG(status->st_mode)) continue;
      if (kind && !isOurs(folder, name, *kind)) continue;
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
  bool isOurs(const OpenFolder& folder, const std::string& name, const Marked& kind) const {
    return startsWith(folder, name, kind.start) ||
           (options_.mayBeOfEarlierRelease && isOfEarlierRelease(folder, name, kind));
  }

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
  remover.removeFiles(folder, {"symbols?(.+([0-9])).json"},
                      Marked{trace::kStartOfSymbols, {"command", "modules", "mpi"}});
  remover.removeFiles(folder, {"clocks.json"}, Marked{trace::kStartOfFit, {"clocks", "journals"}});
  remover.removeFilesBelow(folder, "traces", {"+([0-9]).@(evt|def)"});
  if (!options.keepsSummary)
    remover.removeFiles(folder, {recorder::kSummaryName}, Marked{recorder::kStartOfSummary});
  remover.removeFiles(OpenFolder(folder, "journal"),
                      {"?(-)+([0-9]).+([0-9]).@(events|newest[01]|tail|copy)?(.unsent)",
                       "?(-)+([0-9]).@(samples|samples.thinning|index|defs.unsent)", "job?(.+([0-9]))",
                       "finished", "said.failure", "remark.+([-a-z])"});
  remover.removeFilesBelow(folder, "journal", {kDefinitions});
  return remover.removed;
}

}  // namespace mpitap::finalize
