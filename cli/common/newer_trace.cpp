#include "cli/common/newer_trace.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "cli/common/subcommand.h"
#include "journal/format/format.h"
#include "support/in_job/escape.h"
#include "support/outside_job/words.h"
#include "trace/job.h"

namespace mpitap::cli {
namespace fs = std::filesystem;
namespace {

// By the journal, since a copy gives the files new times.
std::optional<std::int64_t> beginOfJob(const std::string& folder) {
  try {
    return trace::Job(folder, {.symbols = false, .alignClocks = false, .onlyRank = 0}).origin();
  } catch (const std::exception&) {
    return std::nullopt;  // whoever reads it says what is wrong
  }
}

fs::path plainPath(const std::string& folder) {
  fs::path path = fs::path(folder).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  std::error_code ignored;
  return path.filename() == "." || path.filename() == ".." ? fs::canonical(path, ignored) : path;
}

// The newest of STEM, STEM.1 and so on, if that is newer than the folder. It tries the names, as the folder
// around them may hold a million files.
std::optional<std::string> newerTrace(const fs::path& folder, const fs::path& stem) {
  constexpr int kMostDeletedInARow = 100;
  std::optional<std::int64_t> newest;
  std::optional<std::string> found;
  for (int number = 0, last = 0; number <= last + kMostDeletedInARow; ++number) {
    const std::string other = number == 0 ? stem.string() : fmt::format("{}.{}", stem.string(), number);
    if (std::error_code ignored; other == folder || !fs::exists(journal::journalFolder(other), ignored))
      continue;
    last = number;
    if (!newest) newest = beginOfJob(folder);
    const std::optional<std::int64_t> begin = beginOfJob(other);
    if (!newest || !begin || *begin <= *newest) continue;
    newest = begin;
    found = other;
  }
  return found;
}

}  // namespace

bool isLatestTrace(const std::string& folder) {
  const fs::path path = plainPath(folder);
  const std::string ending = path.extension();
  const bool numbered = ending.size() > 1 && ending.find_first_not_of("0123456789", 1) == std::string::npos;
  return !newerTrace(path, path) && !(numbered && newerTrace(path, fs::path(path).replace_extension()));
}

void sayIfStale(const std::vector<std::string>& folders) {
  for (auto folder = folders.begin(); folder != folders.end(); ++folder) {
    const std::optional<std::string> newer = newerTrace(plainPath(*folder), plainPath(*folder));
    const auto isNewer = [&](const std::string& given) {
      std::error_code ignored;
      return fs::equivalent(given, *newer, ignored);
    };
    if (!newer || std::ranges::any_of(folders, isNewer) ||
        std::find(folders.begin(), folder, *folder) != folder)
      continue;
    say(support::printable(fmt::format("{} is not the latest trace of that name: a newer one is in {}",
                                       support::shellWord(*folder), support::shellWord(*newer))));
  }
}

}  // namespace mpitap::cli
