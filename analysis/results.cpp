#include "analysis/results.h"

#include <map>
#include <stdexcept>

#include "analysis/counters/short_visits.h"
#include "analysis/detail/collector.h"
#include "analysis/errors/error_finder.h"
#include "analysis/gaps/find_gaps.h"
#include "analysis/hang/open_operations.h"
#include "analysis/hang/standstill.h"
#include "analysis/predictions.h"
#include "analysis/profile/merge.h"
#include "analysis/profile/time_profiler.h"
#include "analysis/retime/workload.h"
#include "analysis/sampled/joining.h"
#include "analysis/steps/step_finder.h"
#include "analysis/timeline/sleepy_polls.h"
#include "analysis/waits/wait_analysis.h"
#include "support/outside_job/words.h"
#include "support/outside_job/workers.h"

namespace mpitap::analysis {
namespace {

// For a journal that does not say what a call cost: the low end of docs/performance.md. Counters add two
// reads.
constexpr Time kCostOfCall = 35;
constexpr Time kCostOfCounterRead = 250;

// The leader walks the path, and hands each worker the segments of its threads. Returns the path's length
// there. Nobody knows where it runs in the gaps, so they are left out.
Time sharePath(WaitAnalysis& analysis, Span run, const Gaps& gaps, PathStore& path) {
  constexpr std::size_t kSegmentsAtOnce = 1 << 14;
  support::WorkerGroup& workers = analysis.slices.group;
  support::Mailbox<Segment> segments(workers);
  const auto deliver = [&](char more) {
    segments.exchange();
    segments.forEach([&](const Segment& segment) { path.add(segment); });
    support::broadcast(workers, more);
    return more != 0;
  };
  Time length = 0;
  std::size_t count = 0;
  const auto handOut = [&](LocationId location, Span part) {
    if (part.length() <= 0) return;
    length += part.length();
    segments.to(analysis.slices.workerOf(analysis.slices.job.locations[location].rank)) = {
        location, part.begin, part.end};
    if (++count % kSegmentsAtOnce == 0) deliver(1);
  };
  analysis.walkCriticalPath([&](const Segment& segment) {
    const Span span = run.clip({segment.begin, segment.end});
    if (gaps.overlap(span) == 0) return handOut(segment.location, span);
    for (std::vector<Span> parts = gaps.outside(span); !parts.empty(); parts.pop_back())
      handOut(segment.location, parts.back());
  });
  while (deliver(0)) continue;
  return length;
}

// The leader gets all workers' parts.
Profile profileRanks(const Results& results, WaitAnalysis& analysis, PathStore& path, PageCollector* page,
                     PassTally& passes, VisitsByRank& visits) {
  const Scope& scope = results.scope;
  Profile part;
  std::vector<std::pair<Rank, RankProfile>> own;
  TimeProfiler profiler(scope, path, page, part, passes);
  for (const Rank rank : analysis.slices.ranks()) {
    own.emplace_back(rank, profiler.add(rank, analysis.runs[rank].end));
    visits.emplace_back(rank, profiler.takeVisits());
    const Time recordedUntil = std::max(analysis.runs[rank].end, analysis.runs[rank].finalize.span.end);
    if (page != nullptr) page->endRank(rank, recordedUntil, results.code, results.routines);
  }
  analysis.traffic.addTo(part);
  if (page != nullptr) page->finish();
  const std::vector<Profile> parts = support::gather(analysis.slices.group, std::move(part));
  Profile profile = parts.empty() ? Profile{} : mergeProfiles(scope, parts);
  profile.ranks.resize(parts.empty() ? 0 : scope.job.ranks());
  for (auto& ranks : support::gather(analysis.slices.group, std::move(own))) {
    for (auto& [rank, sums] : ranks) profile.ranks[rank] = std::move(sums);
  }
  return profile;
}

TimeBreakdown breakdownOf(const Results& results, Rank rank, const RankRun& run) {
  const RankProfile& profile = results.profile.ranks[rank];
  const Time starting = results.inPhase ? 0 : results.run.overlap({0, results.scope.starts[rank].time});
  const Time ended =
      results.inPhase ? *results.inPhase - run.counted() : results.run.overlap({run.end, kForever});
  return {.computing = profile.between - profile.counted - profile.unknown,
          .waiting = run.waiting + run.waitInFinalize,
          .transfer = starting + run.inMpi - run.waiting + profile.counted,
          .unknown = ended - run.waitInFinalize + profile.unknown};
}

void narrowToPhase(Results& results, const std::vector<RankRun>& runs,
                   const std::vector<RankPasses>& passes) {
  results.inPhase = results.criticalPath = 0;
  for (const RankRun& run : runs)
    results.inPhase = std::max(*results.inPhase, run.counted() + run.waitInFinalize);
  for (const RankPasses& rank : passes) results.criticalPath += rank.onPath;
}

void splitTime(Results& results, const std::vector<RankRun>& runs) {
  for (Rank rank = 0; rank < results.scope.job.ranks(); ++rank) {
    if (results.scope.includes(rank)) results.ranks.push_back({rank, breakdownOf(results, rank, runs[rank])});
  }
}

TimeBreakdown meanOf(const std::vector<RankBreakdown>& ranks) {
  TimeBreakdown sum;
  for (const auto& [rank, parts] : ranks) {
    sum = {sum.computing + parts.computing, sum.waiting + parts.waiting, sum.transfer + parts.transfer,
           sum.unknown + parts.unknown};
  }
  const Time count = std::max<Time>(std::ssize(ranks), 1);
  return {sum.computing / count, sum.waiting / count, sum.transfer / count, sum.unknown / count};
}

void sumFunctions(Results& results) {
  std::vector<Time> waiting(results.scope.sites.size());
  for (const Wait& wait : results.waits) waiting[wait.site] += wait.time;
  std::map<std::string, FunctionProfile> byName;
  for (SiteProfile& site : results.profile.sites) {
    site.waiting = waiting[site.site];
    FunctionProfile& function = byName[results[site.site].function];
    function.name = results[site.site].function;
    const trace::Site& path = results.scope.job.sites[results.scope.sites.anyPathOf(site.site)];
    function.byRank = results.profile.functions[path.function];
    function.calls += site.calls;
    function.bytes += site.bytes;
    function.time += site.time.total;
    function.waiting += site.waiting;
  }
  for (auto& [name, function] : byName) results.functions.push_back(std::move(function));
  std::ranges::stable_sort(results.functions, std::greater(), &FunctionProfile::time);
}

TracingCost estimateCost(const trace::Job& job, const std::vector<RankProfile>& ranks) {
  const auto busiest = std::ranges::max_element(ranks, {}, &RankProfile::calls);
  const auto rank = static_cast<Rank>(busiest - ranks.begin());
  const Time measured = job.processes[rank].callCost;
  const Time perCall =
      measured > 0 ? measured : kCostOfCall + (busiest->counters.empty() ? 0 : 2 * kCostOfCounterRead);
  return {perCall, perCall * static_cast<Time>(busiest->calls), rank, measured > 0, job.lengthOfEnd()};
}

// One worker's share. Only the leader writes the results.
void analyse(Results& results, support::WorkerGroup& workers) {
  const Scope& scope = results.scope;
  const trace::SampledCode& code = results.code;
  const Routines& routines = results.routines;
  Graph graph;
  WaitAnalysis analysis(scope, workers, &graph);
  std::optional<PageCollector> page;
  if (results.detail && scope.options.forPage) page.emplace(scope, *results.detail, analysis.slices);
  std::optional<DetailCollector> detail;
  if (results.detail) detail.emplace(scope, *results.detail, analysis.slices, page ? &*page : nullptr);
  std::optional<OpenOperationsTracker> tracker;
  if (std::ranges::any_of(scope.job.processes, &trace::Process::endedEarly))
    tracker.emplace(scope, analysis.slices);
  ErrorFinder errorFinder(scope, analysis.slices, analysis.matching);
  analysis.run([&] {
    errorFinder.addSlice();
    if (tracker) tracker->addSlice(analysis.matching.outcomes());
    if (detail) detail->addSlice(analysis.matching.outcomes(), analysis.singleWaits());
  });
  const Span run = scope.window.clip({scope.start, analysis.end()});
  if (scope.options.from && run.length() == 0)
    throw std::invalid_argument("--from is past the end of the run, which took " +
                                support::timeWords(analysis.end() - scope.start));
  trace::MatchSummary matched = analysis.matching.finish();
  Errors errors = errorFinder.gather(matched.counts, analysis.runs);
  std::optional<OpenOperations> open;
  if (tracker)
    open = tracker->gather([&](std::size_t index, std::uint32_t receive) {
      return analysis.matching.sendOf(index, receive) != nullptr;
    });
  analysis.slices.close();
  if (detail) detail->finish(run, analysis.singleWaits());
  detail.reset();

  PathStore path(scope.job.locations.size(),
                 support::SpillStacks::kMemory / std::min<std::size_t>(workers.size(), 16));
  const Time pathLength = sharePath(analysis, run, scope.gaps, path);
  VisitsByRank visits;
  PassTally tally(scope, code, routines, run);
  Profile profile = profileRanks(results, analysis, path, page ? &*page : nullptr, tally, visits);
  std::vector<RankPasses> passes = tally.gather(workers);
  SampledProfile sampled = profileSamples(scope, code, routines, workers, visits, run);
  if (!workers.leads()) return void(findSteps(scope, analysis.slices, run, {}));

  results.run = run;
  results.problems = std::move(matched.problems);
  results.criticalPath = pathLength;
  results.profile = std::move(profile);
  results.waits = std::move(analysis.waits);
  results.errors = std::move(errors);
  const Time lastSampled = std::ranges::max(analysis.runs, {}, &RankRun::lastSampled).lastSampled;
  if (open) results.hang = analyseHang(scope, *open, std::max(analysis.end(), lastSampled));
  if (!results.hang.threads.empty()) results.hang.reachedByAll = reachedByAll(scope, *open);
  if (scope.options.phase) narrowToPhase(results, analysis.runs, passes);
  splitTime(results, analysis.runs);
  results.sampled = std::move(sampled);
  markCountsOfShortPasses(results);
  addCoreWaits(results, passes);
  results.mean = meanOf(results.ranks);
  sumFunctions(results);
  results.cost = estimateCost(scope.job, results.profile.ranks);
  results.problems.insert(results.problems.end(), code.problems.begin(), code.problems.end());
  const Workload workload(results, std::move(passes));
  results.steps = findSteps(scope, analysis.slices, run, chooseMarker(results, workload));
  results.launch = findLaunchFaults(results);
  addPredictions(results, graph, analysis.transfers, workload);
  joinSamples(results);
  if (!results.knowsComputing()) results.sampled.efficiency.reset();
}

// A rank that stands still would seem to work or to be slow. So the run is analysed again without that.
void diagnoseBeforeStandstill(Results& results) {
  const Scope& scope = results.scope;
  Time reached = results.diagnosis.unknown == Undiagnosed::Unfinished ? results.hang.reachedByAll : 0;
  if (reached <= results.run.begin) reached = 0;
  support::broadcast(scope.job.processGroup(), reached);
  if (reached == 0) return;
  Options options = scope.options;
  options.until = reached - scope.start;
  options.detail = false;
  Results before(scope.job, std::move(options));
  results.diagnosis = std::move(before.diagnosis);
  results.diagnosis.until = reached;
  results.steps = std::move(before.steps);
  results.whatIf = before.whatIf;
  for (const RoutineProfile& timed : before.sampled.routines) {
    if (!timed.gainIfTwiceAsFast) break;
    for (RoutineProfile& routine : results.sampled.routines) {
      if (routineNameOf(routine.frame) == routineNameOf(timed.frame))
        routine.gainIfTwiceAsFast = timed.gainIfTwiceAsFast;
    }
  }
}

}  // namespace

Results::Results(const trace::Job& job, Options options)
    : scope(job, std::move(options)), code(job), routines(job, code, scope.filter) {
  surveySamples(scope, code, routines);
  scope.gaps = findGaps(scope);
  if (scope.options.detail) detail.emplace(job);
  trace::onWorkers(job, [&](support::WorkerGroup& workers) { analyse(*this, workers); });
  if (std::ranges::any_of(job.processes, &trace::Process::endedEarly)) diagnoseBeforeStandstill(*this);
  if (diagnosis.causes.empty() && !diagnosis.unknown && hasFailed(*this))
    diagnosis.unknown = Undiagnosed::Failed;
}

bool Results::knowsComputing() const {
  return std::ranges::none_of(profile.ranks,
                              [&](const RankProfile& rank) { return rank.unknown > kLeastGain * elapsed(); });
}

bool Results::endsInStandstill() const {
  return run.overlap({hang.reachedByAll, kForever}) > kMostIgnoredStandstill * elapsed();
}

bool Results::allFinished() const {
  return std::ranges::count(scope.job.processes, trace::Ending::Finalized, &trace::Process::ending) ==
         scope.job.ranks();
}

bool movesFileData(const Results& results, const SiteProfile& site) {
  const model::Family family = results[site.site].info.family;
  return family == model::Family::FileData || family == model::Family::FileMetadata ||
         site.fileAccesses > site.messages.count;
}

bool Results::complete() const { return std::ranges::none_of(problems, &trace::Problem::incomplete); }

}  // namespace mpitap::analysis
