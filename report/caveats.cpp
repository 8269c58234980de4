#include <fmt/format.h>

#include "report/counter_views.h"
#include "report/findings.h"
#include "report/sampled_views.h"
#include "report/words.h"

namespace mpitap::report {
namespace {

void addReductions(const Results& report, std::vector<std::string>& lines) {
  const Reductions& reductions = report.profile.reductions;
  if (reductions.foldedPolls > 0)
    lines.push_back(
        fmt::format("folded: {}; the count is exact and the time is sampled (--polls keep records each)",
                    countWords(reductions.foldedPolls, "unsuccessful poll")));
  if (reductions.spinning > 0)
    lines.push_back(
        fmt::format("{} between the polls of loops that did nothing else counts as time in those polls",
                    timeWords(reductions.spinning)));
  if (reductions.betweenPolls > 0)
    lines.push_back(fmt::format("{} between the polls of loops that also worked or slept counts as computing",
                                timeWords(reductions.betweenPolls)));

  constexpr std::array kReasons{"by --exclude", "while recording was paused", "past --max-size",
                                "after writing had failed", "before MPI started"};
  for (std::size_t reason = 0; reason < kReasons.size(); ++reason) {
    if (reductions.unrecorded[reason] == 0) continue;
    const bool local = reason == static_cast<std::size_t>(journal::Unrecorded::Excluded) ||
                       reason == static_cast<std::size_t>(journal::Unrecorded::Early);
    lines.push_back(
        fmt::format("counted and not recorded {}: {}{}", kReasons[reason],
                    countWords(reductions.unrecorded[reason], "call"),
                    local ? "" : "; their time counts as transfer, and their waits and pairs are unknown"));
  }
  if (report.scope.job.hasGaps() && !report.scope.job.processes.front().mpiVersion.starts_with("Open MPI") &&
      std::ranges::any_of(report.functions, [](const FunctionProfile& function) {
        return function.name.starts_with("MPI_Isendrecv");
      }))
    lines.emplace_back(
        "MPICH does not tell what MPI_Isendrecv received, so one whose send was not recorded counts as "
        "having filled its buffer");
  if (report.scope.filtersTime() && report.scope.job.hasGaps())
    lines.emplace_back(
        "calls that were only counted have no time of their own, so the tables leave them out unless the "
        "time "
        "filter covers nearly all of them; the split of the time then takes them from the samples, if any");
}

void addHints(const Results& report, std::vector<std::string>& lines) {
  const trace::Job& job = report.scope.job;
  if (std::ssize(job.locations) > job.ranks())
    lines.emplace_back(
        "the split of time and the efficiencies are those of one thread in each rank: the one that started "
        "MPI, unless another communicates far more; all else covers every thread");
  if (report.scope.sites.somePassedOver())
    lines.emplace_back(
        "some sites lie in a wrapper or library that is to be passed over: trace with a deeper --stack to "
        "reach your own code");
  const auto lacksLine = [&](const SiteProfile& site) {
    const trace::Frame& frame = report[site.site].frame;
    return frame.file.empty() && !frame.module.empty() && !report[site.site].outsideRun();
  };
  if (std::ranges::any_of(report.profile.sites, lacksLine))
    lines.emplace_back(
        "some sites have no line: for a package, install its debug symbols; for your own code, build with "
        "-g");
}

}  // namespace

std::vector<std::string> caveats(const Results& report) {
  const TracingCost& cost = report.cost;
  std::vector<std::string> lines{
      fmt::format("tracing cost about {} ({}) on rank {}, the busiest: its {} at {} each, {}",
                  timeWords(cost.time), percentWords(share(cost.time, report.elapsed())), cost.rank,
                  countWords(report.profile.ranks[cost.rank].calls, "call"), timeWords(cost.perCall),
                  cost.measured ? "as measured there when MPI started"
                                : "a typical figure and not measured in this run")};
  if (cost.atEnd > 0)
    lines.front() += fmt::format("; the job then waited {} ({}) for its output", timeWords(cost.atEnd),
                                 percentWords(share(cost.atEnd, report.elapsed())));
  addReductions(report, lines);
  addHints(report, lines);
  for (std::string& line : sampledCaveats(report)) lines.push_back(std::move(line));
  for (std::string& line : counterCaveats(report)) lines.push_back(std::move(line));

  constexpr std::size_t kMostProblems = 10;
  std::vector<trace::Problem> problems = report.problems;
  std::ranges::stable_sort(problems, std::greater(), &trace::Problem::incomplete);
  for (std::size_t index = 0; index < std::min(problems.size(), kMostProblems); ++index)
    lines.push_back(problems[index].text);
  if (problems.size() > kMostProblems)
    lines.push_back(fmt::format("and {} more: see 'mpitap check'", problems.size() - kMostProblems));
  return lines;
}

}  // namespace mpitap::report
