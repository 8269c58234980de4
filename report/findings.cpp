#include "report/findings.h"

#include <fmt/format.h>

#include "analysis/waits/wait_groups.h"
#include "report/words.h"
#include "trace/problems.h"

namespace mpitap::report {
namespace {

constexpr std::size_t kMostFindings = 4;
constexpr double kLeastShare = 0.01;  // of all ranks' time

struct Finding {
  double cost;  // as a share of all ranks' time
  std::string text;
};

std::string amountWords(const Results& report, Time time) {
  return fmt::format("{} ({})", timeWords(time), percentWords(share(time, report.elapsed())));
}

std::string causeWords(const Results& report, const WaitGroup& group) {
  const Wait& wait = group.sum;
  if (wait.kind == WaitKind::NoCore) return "a core, or for a peer that had none";
  if (group.causes.empty()) return "various ranks";
  const bool mutual = group.causes.size() > 1 && group.causes == group.ranks;
  const bool one = group.causes.size() == 1 || mutual;
  const char* const deed = wait.kind == WaitKind::LateSender     ? "send"
                           : wait.kind == WaitKind::LateReceiver ? "receive"
                                                                 : report[wait.causeSite].function.c_str();
  CallSite call = report[wait.causeSite];
  call.function = fmt::format("{} {}", one ? "its" : "their", deed);
  const char* const was = one ? "was" : "were";
  std::string why = fmt::format("{} late for", was);
  if (2 * wait.causeComputing > wait.time) {
    why = fmt::format("{} computing before", was);
  } else if (2 * wait.causeHeld > wait.time) {
    why = fmt::format("{} held up in {} before", was, callWords(report[wait.heldAt]));
  }
  if (wait.kind == WaitKind::LockContention) why = "held the lock and " + why;
  if (wait.kind == WaitKind::NoProgress) why = "made no progress on a transfer until";
  if (mutual) return fmt::format("each other: the late one {} {}", why, callWords(call));
  return fmt::format("{}, which {} {}", trace::rankList(group.causes), why, callWords(call));
}

void findWaits(const Results& report, std::vector<Finding>& found) {
  for (const WaitGroup& group : groupWaits(report.waits)) {
    const double cost = report.shareOfAll(group.sum.time);
    // Among thousands, one rank that waits all the time is a small share, and worth knowing of.
    if (cost < kLeastShare && share(group.meanOfRanks, report.elapsed()) < 10 * kLeastShare) continue;
    found.push_back({cost, fmt::format("{} waited {} in {} for {}", trace::rankList(group.ranks),
                                       amountWords(report, group.meanOfRanks),
                                       callWords(report[group.sum.site]), causeWords(report, group))});
  }
}

void findTransfers(const Results& report, std::vector<Finding>& found) {
  for (const SiteProfile& site : report.profile.sites) {
    const Time transfer = site.time.total - site.waiting;
    if (report[site.site].outsideRun() || report.shareOfAll(transfer) < kLeastShare) continue;
    std::string calls = countWords(site.calls, "call");
    if (site.messages.bytes > 0) {
      calls +=
          fmt::format(", with {} a message", bytesWords(share(site.messages.bytes, site.messages.count)));
    } else if (site.bytes > 0) {
      calls += " of " + bytesWords(share(site.bytes, site.calls));
    }
    found.push_back({report.shareOfAll(transfer),
                     fmt::format("{} took {} of the mean rank's time, apart from any known wait: {}",
                                 callWords(report[site.site]),
                                 amountWords(report, transfer / std::ssize(report.ranks)), calls)});
  }
}

// The elapsed time of a job that is stuck in MPI ends where its last call begins.
std::string standstillWords(const Results& report) {
  if (report.hang.threads.empty() || report.scope.filtersTime()) return "";
  const Time still = report.hang.lastSeen - report.run.end;
  const bool lasts = still > kLeastGain * report.elapsed();
  if (!report.hang.deadlocks.empty())
    return lasts ? ", then deadlocked for " + timeWords(still) : ", deadlocked";
  return lasts ? fmt::format(", then {} in calls that have not returned", timeWords(still)) : "";
}

}  // namespace

std::string headline(const Results& report) {
  const trace::Job& job = report.scope.job;
  const auto named = std::ranges::find_if(
      job.processes, [](const trace::Process& process) { return !process.command.empty(); });
  std::string words = named == job.processes.end() ? "" : fileName(named->command.front()) + ": ";
  if (std::ssize(report.ranks) < job.ranks()) words += countWords(report.ranks.size()) + " of ";
  words += fmt::format("{}, {} elapsed", countWords(job.ranks(), "rank"), timeWords(report.elapsed()));
  const Options& asked = report.scope.options;
  if (asked.phase) words += " in the phase " + job.phases[*asked.phase];
  if (asked.from || asked.until)
    words += fmt::format(" (from {} until {})", timeWords(report.run.begin - report.scope.start),
                         timeWords(report.run.end - report.scope.start));
  words += standstillWords(report);
  return report.complete() ? words : words + "; the trace is incomplete";
}

std::vector<std::string> findings(const Results& report) {
  if (report.ranks.empty()) return {};
  std::vector<Finding> found;
  findWaits(report, found);
  findTransfers(report, found);
  std::ranges::stable_sort(found, std::greater(), &Finding::cost);
  found.resize(std::min(found.size(), kMostFindings));
  std::vector<std::string> texts(found.size());
  std::ranges::transform(found, texts.begin(), &Finding::text);
  return texts;
}

std::string endWords(const Results& report, CallSiteId site, bool start) {
  if (site != kNoSite) return callWords(report[site]);
  return start ? "the start" : "the end";
}

}  // namespace mpitap::report
