#include "analysis/compare/diff.h"

#include <map>
#include <set>
#include <tuple>

#include "analysis/compare/code_key.h"

namespace mpitap::analysis {
namespace {

struct Line {
  trace::Frame frame;
  Usage usage;
};

// The calls of one MPI function in one routine, in each run, by their lines or else their addresses.
struct Routine {
  std::map<std::uint64_t, Line> before;
  std::map<std::uint64_t, Line> after;
};

using SitesByRoutine = std::map<CodeKey, Routine>;

void add(Usage& sum, const Usage& usage) {
  sum = {sum.time + usage.time, sum.calls + usage.calls, sum.bytes + usage.bytes};
}

void collect(const Results& report, std::map<std::uint64_t, Line> Routine::*run, SitesByRoutine& routines) {
  const Time ranks = std::max<Time>(std::ssize(report.ranks), 1);
  for (const SiteProfile& profile : report.profile.sites) {
    const CallSite& site = report[profile.site];
    if (site.outsideRun()) continue;
    Routine& routine = routines[codeKeyOf(site.function, site.frame)];
    Line& line = (routine.*run)[site.frame.line > 0 ? site.frame.line : site.frame.address];
    line.frame = site.frame;
    add(line.usage, {profile.time.total / ranks, profile.calls, profile.bytes});
  }
}

// An edit moves the lines below it. So where a routine has as many sites as before, they pair in order.
void pairSites(const std::string& function, Routine routine, std::vector<Change>& changes) {
  const bool inOrder = routine.before.size() == routine.after.size();
  for (const auto& [number, line] : routine.after) {
    const auto earlier =
        inOrder ? routine.before.extract(routine.before.begin()) : routine.before.extract(number);
    changes.push_back({function, line.frame, earlier.empty() ? Usage{} : earlier.mapped().usage, line.usage});
  }
  for (const auto& [number, line] : routine.before) changes.push_back({function, line.frame, line.usage, {}});
}

void sortByChange(auto& changes) {
  std::ranges::stable_sort(changes, std::greater(),
                           [](const auto& change) { return std::abs(change.growth()); });
}

std::vector<RoutineChange> compareRoutines(const Results& before, const Results& after) {
  if (before.sampled.ranks.empty() || after.sampled.ranks.empty()) return {};
  std::map<CodeKey, std::pair<RoutineChange, std::map<Rank, Time>>> known;
  for (const Results* const run : {&before, &after}) {
    for (const RoutineProfile& routine : run->sampled.routines) {
      if (routine.self.total == 0) continue;
      auto& [change, byRank] = known[routineKeyOf(routine.frame)];
      change.frame = routine.frame;
      (run == &after ? change.after : change.before) += routine.self.mean(run->sampled.ranks.size());
      for (const auto& [rank, time] : routine.selfByRank) byRank[rank] += run == &after ? time : -time;
    }
  }
  std::vector<RoutineChange> changes;
  for (auto& [key, entry] : known) {
    RoutineChange& change = changes.emplace_back(std::move(entry.first));
    if (before.scope.job.ranks() != after.scope.job.ranks() || entry.second.empty()) continue;
    std::tie(change.mostRank, change.mostGrowth) = *std::ranges::max_element(
        entry.second, {}, [](const auto& ofRank) { return std::abs(ofRank.second); });
  }
  return changes;
}

// Two causes are the same if they are of one kind, and do not name different routines.
std::vector<CauseChange> compareCauses(const Results& before, const Results& after) {
  std::vector<CauseChange> changes;
  for (const RootCause& cause : before.diagnosis.causes) changes.push_back({&cause, nullptr});
  for (const RootCause& cause : after.diagnosis.causes) {
    const auto same = std::ranges::find_if(changes, [&](const CauseChange& change) {
      if (change.after != nullptr || change.before->kind != cause.kind) return false;
      return !cause.code || !change.before->code ||
             routineKeyOf(*cause.code) == routineKeyOf(*change.before->code);
    });
    (same == changes.end() ? changes.emplace_back() : *same).after = &cause;
  }
  return changes;
}

// Libraries go by their names without the version.
std::map<std::string, std::string> launchFacts(const trace::Job& job) {
  const trace::Process& process = job.processes.front();
  std::set<int> cores;
  for (const trace::Process& other : job.processes) {
    if (other.host == process.host) cores.insert(other.launch.cores.begin(), other.launch.cores.end());
  }
  std::map<std::string, std::string> facts{{"MPI", process.mpiVersion},
                                           {"cores of rank 0", std::to_string(process.launch.cores.size())},
                                           {"cores in use on rank 0's host", std::to_string(cores.size())}};
  for (const std::string& setting : process.launch.settings)
    facts[setting.substr(0, setting.find('='))] = setting.substr(setting.find('=') + 1);
  for (const std::string& path : process.launch.libraries) {
    const std::string name = fileName(path);
    if (name.starts_with("lib")) facts[name.substr(0, name.find(".so"))] += path;
  }
  return facts;
}

std::vector<LaunchChange> compareLaunches(const trace::Job& before, const trace::Job& after) {
  const trace::Launch& one = before.processes.front().launch;
  const trace::Launch& other = after.processes.front().launch;
  if (one.libraries.empty() || other.libraries.empty() || one.isFromStart != other.isFromStart) return {};
  std::map<std::string, LaunchChange> all;
  for (const auto& [what, value] : launchFacts(before)) all[what].before = value;
  for (const auto& [what, value] : launchFacts(after)) all[what].after = value;
  std::vector<LaunchChange> changes;
  for (const auto& [what, change] : all) {
    if (change.before != change.after) changes.push_back({what, change.before, change.after});
  }
  // Libraries that only one run has are many, and mostly come with another change.
  std::stable_partition(changes.begin(), changes.end(), [](const LaunchChange& change) {
    return !change.what.starts_with("lib") || (!change.before.empty() && !change.after.empty());
  });
  return changes;
}

}  // namespace

Diff::Diff(const Results& first, const Results& second)
    : before(first),
      after(second),
      routines(compareRoutines(first, second)),
      causes(compareCauses(first, second)),
      launch(compareLaunches(first.scope.job, second.scope.job)) {
  SitesByRoutine callers;
  collect(before, &Routine::before, callers);
  collect(after, &Routine::after, callers);
  for (const auto& [key, routine] : callers) pairSites(std::get<0>(key), routine, sites);
  for (const Change& site : sites) {
    if (functions.empty() || functions.back().function != site.function) functions.push_back({site.function});
    add(functions.back().before, site.before);
    add(functions.back().after, site.after);
  }
  sortByChange(functions);
  sortByChange(sites);
  sortByChange(routines);
  sortByChange(causes);
}

std::optional<Change> Diff::regression(double threshold) const {
  Change worst{"the elapsed time", {}, {before.elapsed()}, {after.elapsed()}};
  for (const auto* const changes : {&sites, &functions}) {
    for (const Change& change : *changes) {
      if (change.growth() > worst.growth()) worst = change;
    }
  }
  if (worst.growth() <= threshold * before.elapsed()) return std::nullopt;
  return worst;
}

}  // namespace mpitap::analysis
