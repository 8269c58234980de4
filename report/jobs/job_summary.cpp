#include "report/jobs/job_summary.h"

#include <set>
#include <stdexcept>

#include "analysis/hang/standstill.h"
#include "report/cause_words.h"
#include "report/json.h"
#include "report/opening.h"

namespace mpitap::report {
namespace {

constexpr int kSummaryVersion = 1;
constexpr std::size_t kMostCausesInSummary = 3;
constexpr std::size_t kMostListed = 64;  // hosts or ranks
constexpr std::size_t kLongestName = 64;
constexpr std::size_t kLongestText = 500;

void shorten(Json& value) {
  if (value.is_string() && value.get_ref<const std::string&>().size() > kLongestText)
    value = printable(value.get<std::string>(), kLongestText);
  if (value.is_array() && value.size() > kMostListed) value.erase(value.begin() + kMostListed, value.end());
  if (!value.is_structured()) return;
  for (Json& part : value) shorten(part);
}

std::set<std::string> hostsOf(const trace::Job& job) {
  std::set<std::string> hosts;
  for (const trace::Process& process : job.processes) hosts.insert(process.host);
  hosts.erase("");
  return hosts;
}

// Those of the ranks that are late throughout, unless that is most of the job's hosts.
std::set<std::string> slowHostsOf(const Results& report) {
  std::set<std::string> slow;
  for (const RootCause& cause : report.diagnosis.causes) {
    if ((cause.kind != CauseKind::Imbalance && cause.kind != CauseKind::NoCore) || cause.lateChanges)
      continue;
    for (const Rank rank : cause.ranks) slow.insert(report.scope.job.processes[rank].host);
  }
  if (2 * slow.size() > hostsOf(report.scope.job).size()) slow.clear();
  return slow;
}

// A rank has one core, and one more for each further thread that works and may have one.
std::int64_t coresOf(const Results& report) {
  std::int64_t cores = report.scope.job.ranks();
  for (const SystemProfile& rank : report.sampled.ranks)
    cores += std::max<std::int64_t>(std::min(rank.team, rank.cores), 1) - 1;
  return cores;
}

Json undiagnosedJson(const trace::Job& job, const JobLabel& label, Time elapsed, std::int64_t cores) {
  const std::set<std::string> hosts = hostsOf(job);
  const auto finalized = std::ranges::count(job.processes, trace::Ending::Finalized, &trace::Process::ending);
  return {{"mpitap_summary", kSummaryVersion},
          {"summary", ""},
          {"program", label.program},
          {"user", label.user},
          {"job_id", label.jobId.empty() ? Json() : Json(label.jobId)},
          {"trace", std::filesystem::absolute(job.folder).lexically_normal().string()},
          {"started_s", seconds(job.origin())},
          {"finished", finalized == job.ranks()},
          {"ranks", job.ranks()},
          {"elapsed_s", seconds(elapsed)},
          {"core_s", seconds(elapsed) * static_cast<double>(cores)},
          {"lost_core_s", 0.0},
          {"kind", nullptr},
          {"healthy", nullptr},
          {"causes", Json::array()},
          {"host_count", hosts.size()},
          {"hosts", hosts},
          {"slow_hosts", Json::array()}};
}

std::string fileOf(Json summary) {
  shorten(summary);
  return dump(summary) + '\n';
}

// Json copies an object's values as it grows, which takes long for many and overflows the stack for deep
// ones.
Json parseSmall(std::string_view text) {
  constexpr int kDeepest = 8;
  constexpr int kMostParts = 2000;
  return Json::parse(text, [parts = 0](int depth, Json::parse_event_t, const Json&) mutable {
    if (depth > kDeepest || ++parts > kMostParts) throw std::length_error("no summary is so large");
    return true;
  });
}

std::string textAt(const Json& summary, const char* key, std::size_t longest) {
  const Json& value = summary.at(key);
  return value.is_null() ? "" : printable(value.get_ref<const std::string&>(), longest);
}

std::vector<std::string> hostsAt(const Json& summary, const char* key) {
  std::set<std::string> hosts;
  for (const Json& host : summary.at(key)) {
    if (hosts.size() < kMostListed) hosts.insert(printable(host.get_ref<const std::string&>(), kLongestName));
  }
  return {hosts.begin(), hosts.end()};
}

bool isPossible(const JobSummary& job) {
  constexpr double kLongestJob = 366 * 86'400;
  constexpr double kMostCores = 1e8;
  const auto isWithin = [](double value, double most) { return value >= 0 && value <= most; };
  return job.ranks > 0 && isWithin(static_cast<double>(job.ranks), kMostCores) &&
         isWithin(job.elapsed, kLongestJob) && isWithin(job.coreTime, job.elapsed * kMostCores) &&
         isWithin(job.lostCoreTime, job.coreTime);
}

}  // namespace

std::string summaryFile(const Results& report, const JobLabel& label) {
  const Diagnosis& diagnosis = report.diagnosis;
  const std::int64_t cores = coresOf(report);
  // A rank that is stuck outside MPI lives on after the last call.
  const Time elapsed =
      std::max(report.elapsed(), report.hang.threads.empty() ? 0 : report.hang.lastSeen - report.run.begin);
  const Time gain = diagnosis.causes.empty() ? 0 : diagnosis.causes.front().gain;
  const Time standstill =
      hasFailed(report) ? std::max<Time>(report.hang.lastSeen - report.hang.reachedByAll, 0) : 0;

  Json summary = undiagnosedJson(report.scope.job, label, elapsed, cores);
  summary["summary"] = summaryWords(report);
  summary["lost_core_s"] =
      seconds(std::clamp<Time>(gain + standstill, 0, elapsed)) * static_cast<double>(cores);
  if (gain > 0) summary["kind"] = kindOf(diagnosis.causes.front());
  if (standstill > gain) summary["kind"] = "standstill";
  if (!diagnosis.unknown) summary["healthy"] = diagnosis.causes.empty();
  for (const RootCause& cause : diagnosis.causes) {
    if (summary["causes"].size() < kMostCausesInSummary)
      summary["causes"].push_back(causeJson(report, cause));
  }
  summary["slow_hosts"] = slowHostsOf(report);
  return fileOf(std::move(summary));
}

std::string undiagnosedSummaryFile(const trace::Job& job, const JobLabel& label, const std::string& why) {
  Json summary = undiagnosedJson(job, label, job.lifetime(), job.ranks());
  summary["summary"] = "Causes were not looked for: " + why + '.';
  return fileOf(std::move(summary));
}

std::optional<JobSummary> parseSummary(std::string_view text) {
  try {
    const Json file = parseSmall(text);
    if (file.at("mpitap_summary") != kSummaryVersion) return std::nullopt;
    JobSummary job{.label = {textAt(file, "user", kLongestName), textAt(file, "job_id", kLongestName),
                             textAt(file, "program", kLongestName)},
                   .trace = textAt(file, "trace", kLongestText),
                   .summary = textAt(file, "summary", kLongestText),
                   .kind = textAt(file, "kind", kLongestName),
                   .hasCause = !file.at("causes").empty(),
                   .finished = file.at("finished"),
                   .ranks = file.at("ranks").is_number_integer() ? file.at("ranks").get<std::int64_t>() : 0,
                   .started = file.at("started_s"),
                   .elapsed = file.at("elapsed_s"),
                   .coreTime = file.at("core_s"),
                   .lostCoreTime = file.at("lost_core_s"),
                   .hosts = hostsAt(file, "hosts"),
                   .slowHosts = hostsAt(file, "slow_hosts")};
    if (file.at("host_count") != job.hosts.size()) job.hosts.clear();
    return isPossible(job) ? std::optional(std::move(job)) : std::nullopt;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

}  // namespace mpitap::report
