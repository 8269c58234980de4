#include <fmt/core.h>

#include <iostream>
#include <span>

#include "cli/common/page_file.h"
#include "cli/common/report_options.h"
#include "finalize/summarize.h"
#include "finalize/trace_removal.h"
#include "recorder/output/formats.h"
#include "report/jobs/census_views.h"
#include "support/outside_job/open_folder.h"
#include "support/outside_job/user_name.h"
#include "support/outside_job/workers.h"

namespace mpitap::cli::jobs_command {
namespace {

using support::OpenFolder;

struct {
  std::vector<std::string> folders;
  std::optional<std::string> page;
  ReportOptions options;
} listing;

struct Entry {
  bool isForeign = false;
  std::optional<report::JobSummary> job;  // nothing if it is damaged
  uid_t owner = 0;
};

Entry readSummary(const OpenFolder& folder, const std::string& name) {
  const auto file = folder.startOf(name, report::kLargestSummaryFile);
  return file ? Entry{false, report::parseSummary(file->bytes), file->owner} : Entry{};
}

bool holdsJournal(const OpenFolder& folder) {
  return OpenFolder(folder, "journal").statusOf("job").has_value();
}

bool isOpenToAll(const OpenFolder& folder) {
  const auto status = folder.statusOf(".");
  return !status || (status->st_mode & S_IWOTH) != 0;
}

// Whoever can write to a collection could otherwise make its reader analyse a trace of any size.
bool isSafeToRead(const OpenFolder& parent, const OpenFolder& folder) {
  const auto status = folder.statusOf(".");
  return status && (!isOpenToAll(parent) || status->st_uid == geteuid());
}

bool isTraceToRead(const OpenFolder& parent, const OpenFolder& folder) {
  return isSafeToRead(parent, folder) && (finalize::holdsSummary(folder) || holdsJournal(folder));
}

// A job that was killed or still runs has no summary yet.
Entry readTrace(const OpenFolder& folder) {
  if (finalize::holdsSummary(folder)) return readSummary(folder, recorder::kSummaryName);
  try {
    const trace::Job job(folder.path(), {.alignClocks = false});
    return {false, report::parseSummary(finalize::summarize(job, "", {})),
            folder.statusOf("journal").value().st_uid};
  } catch (const std::exception&) {
    return {};
  }
}

class Lister {
 public:
  void addFolder(const std::string& path) {
    const OpenFolder folder(path);
    if (folder.error())
      throw std::runtime_error(
          fmt::format("cannot read {}: {}", support::printable(path), folder.error().message()));
    if (holdsJournal(folder) && isSafeToRead(folder, OpenFolder(folder, "journal")))
      return add(readTrace(folder));
    std::vector<std::string> summaries;
    for (std::string& name : folder.names()) {
      if (name.ends_with(".json")) {
        summaries.push_back(std::move(name));
      } else {
        const OpenFolder inner(folder, name);
        add(isTraceToRead(folder, inner) ? readTrace(inner) : Entry{.isForeign = true});
      }
    }
    addSummaries(folder, summaries);
  }

  report::Census finish() && { return std::move(taker_).finish(); }

 private:
  void addSummaries(const OpenFolder& folder, std::span<const std::string> names) {
    constexpr std::size_t kAtOnce = 1024;
    for (std::size_t first = 0; first < names.size(); first += kAtOnce) {
      std::vector<Entry> entries(std::min(kAtOnce, names.size() - first));
      support::onAllCores(entries.size(), [&](std::size_t index) {
        entries[index] = readSummary(folder, names[first + index]);
      });
      for (Entry& entry : entries) add(std::move(entry));
    }
  }

  // The file's owner is the one thing about it that its writer cannot make up.
  void add(Entry entry) {
    if (entry.isForeign) return taker_.addForeign();
    if (!entry.job) return taker_.addDamaged();
    const auto [known, isNew] = users_.try_emplace(entry.owner);
    if (isNew) known->second = support::printable(support::userName(entry.owner));
    entry.job->label.user = known->second;
    taker_.add(std::move(*entry.job));
  }

  report::CensusTaker taker_;
  std::map<uid_t, std::string> users_;
};

int listJobs() {
  const report::TextStyle style = listing.options.style();
  std::optional<PageFile> file;
  if (listing.page) file.emplace(*listing.page, listing.options.json);
  Lister lister;
  for (const std::string& folder : listing.folders) lister.addFolder(folder);
  const report::Census census = std::move(lister).finish();
  if (file) file->write(report::offlinePage(census));
  if (listing.options.json) {
    report::writeJson(std::cout, census);
  } else if (!file) {
    report::writeText(std::cout, census, style);
  }
  return 0;
}

const Registration kJobs({
    .name = "jobs",
    .summary = "List many jobs by the core-hours that mending would save",
    .example = "mpitap jobs /var/spool/mpitap --html jobs.html\n  mpitap jobs mpitap-*",
    .options = listing.options.printingAfter(
        {{"DIR", &listing.folders, "A trace, or a folder of traces or summaries", "", true},
         {"--html", &listing.page, "Write one page that works offline; - is stdout", "FILE"}}),
    .run = listJobs,
});

}  // namespace
}  // namespace mpitap::cli::jobs_command
