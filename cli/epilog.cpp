// The hidden subcommand that a site's epilog starts on each of a job's hosts, as the job's user.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "cli/common/subcommand.h"
#include "finalize/conclusion.h"
#include "finalize/summarize.h"
#include "journal/format/format.h"
#include "recorder/output/formats.h"
#include "recorder/output/spool_folder.h"

namespace mpitap::cli::epilog_command {
namespace {

namespace fs = std::filesystem;

// Only one of the hosts succeeds.
bool claimSummary(const std::string& folder) {
  const std::string marker = journal::journalFolder(folder) + "/remark.summary";
  const int file = open(marker.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  return file >= 0 && close(file) == 0;
}

// FIRST, FIRST.1 and so on. A step that the site's policy has removed leaves a hole among the numbers.
std::vector<fs::path> foldersOfSteps(const fs::path& first) {
  std::vector<fs::path> folders;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(first.parent_path(), ignored)) {
    const fs::path& folder = entry.path();
    const bool isNumbered = folder.extension().string().find_first_not_of(".0123456789") == std::string::npos;
    if (folder.filename() == first.filename() || (isNumbered && folder.stem() == first.filename()))
      folders.push_back(folder);
  }
  return folders;
}

// It removes no trace, since the user needs that of a job that failed. Returns a complaint, or nothing.
std::string concludeStep(const fs::path& folder, const std::string& collection) {
  constexpr trace::Time kLongest = 20'000'000'000;  // the script allows a minute
  constexpr std::chrono::seconds kForOtherHostsSpools{2};
  std::optional<trace::Job> job(std::in_place, folder, trace::OpenOptions{.alignClocks = false});
  if (std::ranges::count(job->processes, trace::Lag::None, &trace::Process::lag) < job->ranks()) {
    std::this_thread::sleep_for(kForOtherHostsSpools);
    job.emplace(folder, trace::OpenOptions{.alignClocks = false});
  }
  const trace::Time affordable = std::min(finalize::timeThatJobAffords(*job, true).inAll, kLongest);
  return finalize::conclude(*job, finalize::Kept::Trace, collection, {affordable}).complaint;
}

int concludeKilledSteps() {
  std::vector<std::string> complaints;
  const recorder::Settings site = recorder::fromEnvironment(complaints);
  recorder::sweepSpoolsPatiently(site.spool.empty() ? recorder::localTemporaryFolders()
                                                    : std::vector{site.spool});
  for (const fs::path& folder : foldersOfSteps(site.output)) {
    if (std::error_code ignored;
        fs::exists(folder / recorder::kSummaryName, ignored) || !claimSummary(folder))
      continue;
    try {
      complaints.push_back(concludeStep(folder, site.summaries));
    } catch (const std::exception& error) {
      complaints.emplace_back(error.what());
    }
  }
  std::erase(complaints, "");
  for (const std::string& complaint : complaints) say(complaint);
  return 0;
}

const Registration kEpilog({
    .name = "epilog",
    .example = "MPITAP_SITE_OUTPUT=/scratch/mpitap-17 mpitap epilog",
    .run = concludeKilledSteps,
});

}  // namespace
}  // namespace mpitap::cli::epilog_command
