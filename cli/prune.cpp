#include <fmt/core.h>
#include <unistd.h>

#include <iostream>

#include "cli/common/subcommand.h"
#include "finalize/trace_removal.h"
#include "support/in_job/text.h"
#include "support/outside_job/words.h"

namespace mpitap::cli::prune_command {
namespace {

using support::OpenFolder;

struct {
  std::vector<std::string> folders;
  std::string age;
  finalize::RemovalOptions options{.mayBeOfEarlierRelease = true};
} pruning;

class Pruner {
 public:
  explicit Pruner(std::time_t before) : before_(before) {}

  // Returns whether it has removed a trace from this very folder.
  bool search(const OpenFolder& folder, int depth = 0) {
    constexpr int kDeepest = 64;  // each level holds a descriptor
    if (const auto age = finalize::ageOfTrace(folder)) return isOld(*age) && remove(folder);
    const auto own = folder.statusOf(".");
    if (!own || depth == kDeepest) return false;
    for (const std::string& name : folder.names()) {
      const auto status = folder.statusOf(name);
      if (status && S_ISDIR(status->st_mode) && status->st_dev == own->st_dev &&
          search(OpenFolder(folder, name), depth + 1))
        folder.removeFolder(name);
    }
    return false;
  }

  int finish() const {
    say(fmt::format("{} {}, of {}", pruning.options.onlyMeasures ? "would remove" : "removed",
                    support::countWords(traces_, "trace"), support::bytesWords(static_cast<double>(bytes_))));
    return failed_ ? 1 : 0;
  }

 private:
  // A job that is suspended or stuck may leave its journal alone for long.
  bool isOld(finalize::TraceAge age) const {
    constexpr std::time_t kWeek = std::time_t{7} * 86'400;
    return age.changed < before_ && (age.hasEnded || age.changed < std::time(nullptr) - kWeek);
  }

  bool remove(const OpenFolder& folder) {
    const finalize::Removed removed = finalize::removeTrace(folder, pruning.options);
    const std::string name = support::printable(folder.path().string());
    bytes_ += removed.bytes;
    if (removed.error) {
      say(fmt::format("cannot remove all of {}: {}", name, removed.error.message()));
      failed_ = true;
      return false;
    }
    std::cout << name << '\n';
    ++traces_;
    return !pruning.options.onlyMeasures;
  }

  std::time_t before_;
  std::uint64_t traces_ = 0;
  std::uint64_t bytes_ = 0;
  bool failed_ = false;
};

int prune() {
  const std::optional<std::int64_t> age = support::parseDuration(pruning.age);
  // Elsewhere 30 means seconds and 6m minutes, but whoever types those here means days and months.
  if (!age || pruning.age.find_first_of("dhDH") == std::string::npos ||
      pruning.age.find_first_of("mM") != std::string::npos)
    throw std::invalid_argument(fmt::format("--older-than takes days or hours, such as 30d or 12h; not '{}'",
                                            support::printable(pruning.age)));
  for (const std::string& path : pruning.folders) {
    if (const std::error_code error = OpenFolder(path).error())
      throw std::runtime_error(fmt::format("cannot read {}: {}", support::printable(path), error.message()));
  }
  Pruner pruner(std::time(nullptr) - *age / 1'000'000'000);
  for (const std::string& path : pruning.folders) {
    if (pruner.search(OpenFolder(path))) rmdir(path.c_str());
  }
  return pruner.finish();
}

const Registration kPrune({
    .name = "prune",
    .summary = "Remove old traces, and nothing else",
    .example = "mpitap prune /scratch --older-than 30d --keep-summary",
    .options = {{"DIR", &pruning.folders, "Folders to search, with all that lies below them", "", true},
                {"--older-than", &pruning.age, "How long ago a trace must have last changed, as in 30d",
                 "TIME", true},
                {"--keep-summary", &pruning.options.keepsSummary, "Leave each trace's summary.json"},
                {"--dry-run", &pruning.options.onlyMeasures, "Only list what would go"}},
    .run = prune,
});

}  // namespace
}  // namespace mpitap::cli::prune_command
