#include "report/jobs/census.h"

#include <algorithm>
#include <span>

namespace mpitap::report {
namespace {

// One program may overload the same rank in each run, so it takes two to blame a host.
constexpr std::uint64_t kLeastSlowJobs = 3;
constexpr std::size_t kLeastSlowPrograms = 2;

// A run is compared with the longest of those before it, so that runs of mixed inputs raise no alarm.
constexpr std::size_t kLeastEarlierRuns = 2;
constexpr std::size_t kMostEarlierRuns = 10;
constexpr double kLeastSlowdown = 1.2;

void addTo(Census::Sum& sum, const JobSummary& job) {
  ++sum.jobs;
  sum.coreTime += job.coreTime;
  sum.lostCoreTime += job.lostCoreTime;
}

// Jobs without such a name are left out.
std::vector<Census::Sum> sumsBy(const std::vector<JobSummary>& jobs, const auto& nameOf) {
  std::map<std::string, Census::Sum> byName;
  for (const JobSummary& job : jobs) addTo(byName[nameOf(job)], job);
  byName.erase("");
  std::vector<Census::Sum> sums;
  sums.reserve(byName.size());
  for (const auto& [name, sum] : byName) sums.push_back({name, sum.jobs, sum.coreTime, sum.lostCoreTime});
  std::ranges::stable_sort(sums, std::greater(), &Census::Sum::lostCoreTime);
  return sums;
}

std::vector<Census::Slowdown> findSlowdowns(const std::vector<JobSummary>& jobs) {
  std::map<std::tuple<std::string_view, std::string_view, std::int64_t>, std::vector<std::size_t>> series;
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    const JobSummary& job = jobs[index];
    if (job.finished) series[{job.label.user, job.label.program, job.ranks}].push_back(index);
  }
  std::vector<Census::Slowdown> slowdowns;
  for (auto& [key, runs] : series) {
    if (runs.size() <= kLeastEarlierRuns) continue;
    std::ranges::sort(runs, std::greater(), [&](std::size_t run) { return jobs[run].started; });
    const std::span earlier = std::span(runs).subspan(1, std::min(runs.size() - 1, kMostEarlierRuns));
    double longest = 0;
    for (const std::size_t run : earlier) longest = std::max(longest, jobs[run].elapsed);
    if (jobs[runs.front()].elapsed > kLeastSlowdown * longest)
      slowdowns.push_back({runs.front(), earlier.size(), longest});
  }
  std::ranges::stable_sort(slowdowns, std::greater(), [&](const Census::Slowdown& slowdown) {
    const JobSummary& job = jobs[slowdown.job];
    return job.coreTime * (1 - slowdown.earlierElapsed / job.elapsed);
  });
  return slowdowns;
}

}  // namespace

void CensusTaker::add(JobSummary job) {
  if (!seen_.emplace(job.label.user, job.started, job.hosts.empty() ? "" : job.hosts.front()).second) return;
  const std::vector<std::string> hosts = std::exchange(job.hosts, {});
  const std::vector<std::string> slow = std::exchange(job.slowHosts, {});
  for (const std::string& name : std::span(hosts).first(hosts.size() > 1 ? hosts.size() : 0)) {
    Census::Host& host = hosts_[name];
    ++host.jobs;
    if (!std::ranges::binary_search(slow, name)) continue;
    ++host.slowIn;
    host.programs.insert(job.label.program);
  }
  addTo(census_.all, job);
  census_.jobs.push_back(std::move(job));
}

Census CensusTaker::finish() && {
  std::vector<JobSummary>& jobs = census_.jobs;
  std::ranges::sort(jobs, std::greater(), [](const JobSummary& job) {
    return std::tie(job.lostCoreTime, job.coreTime, job.started);
  });
  census_.users = sumsBy(jobs, [](const JobSummary& job) { return job.label.user; });
  census_.programs = sumsBy(jobs, [](const JobSummary& job) { return job.label.program; });
  census_.kinds = sumsBy(jobs, [](const JobSummary& job) { return job.kind; });
  census_.slowdowns = findSlowdowns(jobs);
  for (auto& [name, host] : hosts_) {
    if (host.slowIn >= kLeastSlowJobs && host.programs.size() >= kLeastSlowPrograms &&
        2 * host.slowIn > host.jobs)
      census_.slowHosts.emplace_back(std::move(host)).name = name;
  }
  std::ranges::stable_sort(census_.slowHosts, std::greater(), &Census::Host::slowIn);
  return std::move(census_);
}

}  // namespace mpitap::report
