// The hidden subcommand that a site's epilog starts on each of a job's hosts, as the job's user.
#include <fcntl.h>
#include <unistd.h>

#include "cli/common/subcommand.h"
#include "finalize/conclusion.h"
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

int concludeKilledSteps() {
  std::vector<std::string> complaints;
  const recorder::Settings site = recorder::fromEnvironment(complaints);
  recorder::sweepSpoolsPatiently(site.spool.empty() ? recorder::localTemporaryFolders()
                                                    : std::vector{site.spool});
  // A step that the site's policy has removed leaves a hole among the numbers.
  const fs::path first = site.output;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(first.parent_path(), ignored)) {
    const fs::path& folder = entry.path();
    if (folder.filename() != first.filename() && folder.stem() != first.filename()) continue;
    if (fs::exists(folder / recorder::kSummaryName, ignored) || !claimSummary(folder)) continue;
    try {
      const trace::Job job(folder, {.alignClocks = false});
      const auto conclusion = finalize::conclude(job, finalize::whatToKeep(job, site.policy), site.summaries);
      if (!conclusion.complaint.empty()) complaints.push_back(conclusion.complaint);
      finalize::keepOnly(conclusion.kept, folder);
    } catch (const std::exception& error) {
      complaints.emplace_back(error.what());
    }
  }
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
