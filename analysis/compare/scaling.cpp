#include "analysis/compare/scaling.h"

#include <cmath>

#include "support/in_job/command_line.h"

namespace mpitap::analysis {
namespace {

bool isOfCores(const RootCause& cause) {
  return cause.kind == CauseKind::NoCore || std::ranges::any_of(cause.hidden, isOfCores);
}

}  // namespace

ScalingRun::ScalingRun(const Results& results, std::string summaryWords)
    : folder(results.scope.job.folder),
      summary(std::move(summaryWords)),
      ranks(results.scope.job.ranks()),
      elapsed(results.elapsed()),
      mean(results.mean),
      parts(results.efficiency),
      complete(results.complete()),
      sampled(!results.sampled.ranks.empty()),
      lacksCores(std::ranges::any_of(results.diagnosis.causes, isOfCores)) {
  for (const SystemProfile& rank : results.sampled.ranks)
    withoutCore += rank.main[Activity::NoCore] / std::ssize(results.sampled.ranks);
  effort = meanEffort(results, [](Rank) { return true; });
  program = support::programName(results.scope.job.processes.front().command);
  const auto add = [&](const CodeKey& key, std::uint64_t line, const trace::Frame& frame, Time time) {
    code.try_emplace({key, line}, Code{std::get<0>(key), frame}).first->second.time += time;
  };
  for (const SiteProfile& profile : results.profile.sites) {
    const CallSite& site = results[profile.site];
    if (site.outsideRun()) continue;
    add(codeKeyOf(site.function, site.frame), site.frame.line > 0 ? site.frame.line : site.frame.address,
        site.frame, profile.time.mean(results.ranks.size()));
  }
  for (const RoutineProfile& routine : results.sampled.routines)
    add(routineKeyOf(routine.frame), 0, routine.frame, routine.self.mean(results.sampled.ranks.size()));
}

Scaling::Scaling(std::vector<ScalingRun> all, bool isWeak) : weak(isWeak), runs(std::move(all)) {
  std::ranges::stable_sort(runs, {}, &ScalingRun::ranks);
  const ScalingRun& smallest = runs.front();
  for (ScalingRun& run : runs) {
    run.efficiency = share(idealShare(run) * smallest.elapsed, run.elapsed);
    run.speedup = run.efficiency * run.ranks / smallest.ranks;
    run.computation = share(idealShare(run) * smallest.mean.computing, run.mean.computing);
    run.factors =
        factorsOf(smallest.effort.times(idealShare(run)), run.effort, kMostOfOtherCode * run.effort.time);
  }
  const bool sampled = std::ranges::all_of(runs, &ScalingRun::sampled);
  for (const auto& [key, inLargest] : runs.back().code) {
    ScalingCode code{inLargest.function, inLargest.frame};
    for (const ScalingRun& run : runs) {
      const auto found = run.code.find(key);
      code.times.push_back(found == run.code.end() ? 0 : found->second.time);
    }
    code.excess = code.times.back() - std::llround(idealShare(runs.back()) * code.times.front());
    if (code.excess > 0 && (sampled || !code.function.empty()))
      (code.function.empty() ? routines : calls).push_back(std::move(code));
  }
  std::ranges::stable_sort(routines, std::greater(), &ScalingCode::excess);
  std::ranges::stable_sort(calls, std::greater(), &ScalingCode::excess);
}

}  // namespace mpitap::analysis
