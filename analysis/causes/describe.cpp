#include "analysis/causes/describe.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "analysis/causes/chief_routines.h"
#include "analysis/causes/slow_core.h"
#include "analysis/launch/cores.h"

namespace mpitap::analysis {
namespace {

using WaitFilter = std::function<bool(const Wait&)>;

// The few calls in which the waits that `counts` are longest.
std::vector<CallSiteId> waitSites(const Results& results, const WaitFilter& counts) {
  constexpr std::size_t kMostSites = 2;
  std::map<CallSiteId, Time> times;
  for (const Wait& wait : results.waits) {
    if (counts(wait)) times[wait.site] += wait.time;
  }
  std::vector<std::pair<CallSiteId, Time>> longest(times.begin(), times.end());
  std::ranges::stable_sort(longest, std::greater(), [](const auto& entry) { return entry.second; });
  std::vector<CallSiteId> sites;
  for (const auto& [site, time] : longest) {
    if (sites.size() < kMostSites && time >= kPartOfWorst * longest.front().second) sites.push_back(site);
  }
  return sites;
}

// The late ranks also wait for each other now and then. Those waits count only if the late one changes.
void addWaitSites(const Results& results, RootCause& cause) {
  cause.waitSites = waitSites(results, [&](const Wait& wait) {
    return cause.has(wait.causeRank) && (cause.lateChanges || !cause.has(wait.rank));
  });
}

void nameCall(const Results& results, CallSiteId site, RootCause& cause) {
  if (const trace::Frame& frame = results[site].frame; !frame.module.empty()) cause.code = frame;
}

void nameRoutines(std::vector<ChiefRoutine> routines, RootCause& cause) {
  cause.routines = std::move(routines);
  if (!cause.routines.empty()) cause.code = cause.routines.front().frame;
}

// Of files that are sorted longest first. Empty unless one has most of the time.
std::string mainFile(const auto& files, const auto& timeOf) {
  Time all = 0;
  for (const auto& file : files) all += std::invoke(timeOf, file);
  return all > 0 && 2 * std::invoke(timeOf, files.front()) > all ? files.front().path : "";
}

double meanOf(const std::vector<Rank>& ranks, const std::function<double(Rank)>& timeOf) {
  double sum = 0;
  for (const Rank rank : ranks) sum += timeOf(rank);
  return share(sum, ranks.size());
}

std::vector<Rank> ranksWithMuchOf(const Candidate& candidate) {
  std::vector<double> times;
  for (const Spent& rank : candidate.byRank) times.push_back(rank.all);
  return ranksWithMuch(times);
}

RootCause causeOfTime(const Results& results, const Candidate& candidate, std::vector<Rank> ranks) {
  RootCause cause{candidate.kind, std::move(ranks)};
  cause.time = std::llround(meanOf(cause.ranks, [&](Rank rank) { return candidate.byRank[rank].all; }));
  addWaitSites(results, cause);
  return cause;
}

// The steps and the timeline do not show what came and went in a gap.
void addOnset(const Results& results, const Series& series, RootCause& cause) {
  cause.since = series.onset(results.run);
  const std::optional<Span> episode = series.episode(results.run);
  if (!results.diagnosis.isEstimate() || !episode ||
      2 * results.scope.gaps.overlap(*episode) < episode->length())
    return;
  // Samples may end before the run does, and the cause need not end with them.
  for (const SystemProfile& rank : results.sampled.ranks) {
    if (rank.lastSample - episode->end <= Series::binLength(results.run)) return;
  }
  cause.since = episode->begin;
  cause.until = episode->end;
}

void describeUse(const JobModel& model, Use use, RootCause& cause) {
  const Workload& workload = model.workload;
  std::vector<ComparedSample> samples;
  Series series;
  for (const JoinedSample& sample : workload.samples) {
    if (!sample.ofMain || !cause.has(workload.classes[sample.passClass].rank)) continue;
    const double length = share(sample.length, cause.ranks.size());
    samples.push_back({model.results.routines.chargedIn(sample.stack), sample.use == use ? length : 0, 0,
                       sample.use == use ? 0 : length, sample.looks});
    if (sample.use == use)
      series.add(model.results.run, {sample.time - std::llround(sample.length), sample.time}, length);
  }
  const double time = meanOf(cause.ranks, [&](Rank rank) { return workload.ranks[rank].uses[use].all; });
  nameRoutines(findChiefRoutines(model.results.routines, samples, time, 0), cause);
  // The rest of pickling lies in the calls of the same lines.
  for (ChiefRoutine& routine : cause.routines)
    routine.share *= use == Use::Pickling ? 1 : share(time, cause.time);
  addOnset(model.results, series, cause);
}

// The program's line from which the samples in a library's call mostly come.
std::optional<trace::Frame> callerOfSite(const JobModel& model, CallSiteId site) {
  const Routines& routines = model.results.routines;
  if (model.results[site].frame.line > 0 && !model.results[site].frame.isInScript()) return std::nullopt;
  std::map<SourceLine, std::pair<double, StackId>> lines;
  for (const JoinedSample& sample : model.workload.samplesInMpi) {
    const StackId stack = sample.passClass == site ? routines.lineIn(sample.stack) : trace::kNoStack;
    if (stack == trace::kNoStack) continue;
    auto& [time, any] = lines[routines.sourceLineIn(stack)];
    time += sample.length;
    any = stack;
  }
  if (lines.empty()) return std::nullopt;
  const trace::Frame& frame = routines.frameOf(
      std::ranges::max_element(lines, {}, [](const auto& line) { return line.second.first; })->second.second);
  return frame.file == model.results[site].frame.file ? std::nullopt : std::optional(frame);
}

// By Little's law, the messages that wait at a time are their rate times their age.
double searchedQueue(const JobModel& model, CallSiteId site, double time) {
  const Results& results = model.results;
  const SiteProfile& profile = *std::ranges::find(results.profile.sites, site, &SiteProfile::site);
  if (!results[site].info.blockingReceive || share(time, profile.calls) < kLeastSearch) return 0;
  const double queued =
      share(profile.calls, profile.time.ranks()) * share(model.network.meanAge(), results.elapsed());
  return queued >= kManyCalls ? queued : 0;
}

// A datatype of large blocks is packed as fast as memory is copied, so only a slow pace tells of small ones.
bool isPacked(const Results& results, const SiteProfile& site) {
  double withGaps = 0;
  for (const trace::Process& process : results.scope.job.processes)
    withGaps += static_cast<double>(process.launch.bytesWithGaps);
  double all = 0;
  for (const SiteProfile& other : results.profile.sites) all += static_cast<double>(other.bytes);
  return withGaps > kPartOfWorst * all &&
         share(site.time.total - site.waiting, site.messages.bytes) > kSlowestCopy;
}

// Returns whether much of the cause lies in calls.
bool describeCalls(const JobModel& model, const Candidate& candidate, RootCause& cause) {
  std::map<CallSiteId, double> bySite;
  double all = 0;
  for (const Rank rank : cause.ranks) {
    for (const auto& [site, spent] : model.workload.ranks[rank].transfers) {
      if (candidate.mended.sites[site] != 0) continue;
      bySite[site] += share(spent.all, cause.ranks.size());
      all += share(spent.all, cause.ranks.size());
    }
  }
  if (all <= kPartOfWorst * cause.time) return false;
  const auto queueAt = [&](const auto& entry) {
    return cause.kind == CauseKind::SmallMessages && entry.second >= kPartOfWorst * all
               ? searchedQueue(model, entry.first, entry.second * cause.ranks.size())
               : 0;
  };
  // A receiver that searches also holds up its senders.
  const auto chief = std::ranges::max_element(
      bySite, {}, [&](const auto& entry) { return std::pair(queueAt(entry), entry.second); });
  const auto [site, time] = *chief;
  cause.queued = queueAt(*chief);
  const SiteProfile& profile = *std::ranges::find(model.results.profile.sites, site, &SiteProfile::site);
  cause.site = site;
  cause.shareOfSite = share(time, cause.time);
  cause.calls = profile.calls / std::max(profile.time.ranks(), 1U);
  cause.bytes = profile.fileAccesses > 0 ? share(profile.bytes, profile.calls) : model.messageBytes[site];
  cause.packed = cause.kind == CauseKind::LargeMessages && isPacked(model.results, profile);
  cause.caller = callerOfSite(model, site);
  nameCall(model.results, site, cause);
  return true;
}

void describeFiles(const Results& results, RootCause& cause) {
  cause.file = mainFile(results.sampled.files, [](const SampledFile& file) { return file.time.total; });
  if (results.sampled.files.empty()) cause.file = mainFile(results.profile.files, &FileProfile::time);
  ActivityTimes all;
  for (const SystemProfile& rank : results.sampled.ranks) all.add(rank.main);
  cause.shareOfFormatting = share(all[Activity::Formatting], all.sum(Activity::Formatting, Activity::FileIo));
}

RootCause causeOfLostTime(const JobModel& model, const Candidate& candidate) {
  const Results& results = model.results;
  RootCause cause = causeOfTime(results, candidate, ranksWithMuchOf(candidate));
  if (cause.kind != CauseKind::Pickling && describeCalls(model, candidate, cause)) {
    if (cause.kind == CauseKind::Io) cause.file = mainFile(results.profile.files, &FileProfile::time);
  } else if (const std::optional<Use> use = useOf(cause.kind)) {
    describeUse(model, *use, cause);
    if (use == Use::Io) describeFiles(results, cause);
  }
  return cause;
}

RootCause causeOfNoCore(const Results& results, const Candidate& candidate) {
  const CoreShortage shortage = explainShortage(results, candidate.worstRank());
  std::vector<Rank> ranks = ranksWithMuchOf(candidate);
  // Where the job's own threads crowd each other, the scheduler chooses which of them queue.
  if (shortage.reason != CoreShortage::OtherProcess) {
    std::vector<Rank> crowded;
    std::ranges::set_union(ranks, shortage.ranks, std::back_inserter(crowded));
    ranks = std::move(crowded);
  }
  RootCause cause = causeOfTime(results, candidate, std::move(ranks));
  cause.shortage = shortage;
  return cause;
}

// What the routine called, such as rand; or the routine itself where Python takes its own lock.
trace::Frame lockIn(const Routines& routines, StackId stack) {
  const StackId routine = routines.chargedIn(stack);
  if (routines.isDoing(stack, Meaning::ScriptLock)) return routines.frameOf(routine);
  StackId named = stack;
  for (; stack != routine; stack = routines.callerOf(stack)) {
    if (!routines.frameOf(stack).symbol.empty()) named = stack;
  }
  return routines.frameOf(named);
}

RootCause causeOfIdleThreads(const Results& results, const Candidate& candidate) {
  RootCause cause = causeOfTime(results, candidate, ranksWithMuchOf(candidate));
  const Rank worst = candidate.worstRank();
  const SystemProfile* const system = results.sampled.systemOf(worst);
  if (system == nullptr) return cause;
  StackId stack = system->unevenStack;
  const double lost = candidate.byRank[worst].all * std::min(system->team, std::max(system->cores, 2U));
  if (system->all.atLocks() > kPartOfWorst * lost) {
    stack = results.routines.chargedIn(system->lockStack);
    cause.lock = lockIn(results.routines, system->lockStack);
  }
  if (stack != trace::kNoStack) nameRoutines({{results.routines.frameOf(stack), cause.time, 0, 1}}, cause);
  return cause;
}

RootCause causeOfWaits(const Results& results, CauseKind kind, const WaitFilter& counts) {
  std::vector<double> waited(results.ranks.size());
  std::vector<double> caused(results.ranks.size());
  std::map<CallSiteId, Time> causeSites{{kNoSite, 0}};
  for (const Wait& wait : results.waits) {
    if (!counts(wait)) continue;
    waited[wait.rank] += static_cast<double>(wait.time);
    if (wait.causeRank == kNoRank) continue;
    caused[wait.causeRank] += static_cast<double>(wait.time);
    causeSites[wait.causeSite] += wait.time;
  }
  RootCause cause{kind, ranksWithMuch(caused), 0, std::llround(std::ranges::max(waited))};
  cause.waitSites = waitSites(results, counts);
  if (kind >= CauseKind::Barrier) {
    // Those who take turns are all at its root.
    std::vector<Rank> all;
    std::ranges::set_union(cause.ranks, ranksWithMuch(waited), std::back_inserter(all));
    cause.awaited = std::exchange(cause.ranks, std::move(all));
  } else if (!cause.waitSites.empty()) {
    cause.site =
        std::ranges::max_element(causeSites, {}, [](const auto& entry) { return entry.second; })->first;
    nameCall(results, cause.waitSites.front(), cause);
  }
  return cause;
}

RootCause causeOfImbalance(const JobModel& model) {
  const Results& results = model.results;
  const Balance& balance = *model.balance;
  RootCause cause{CauseKind::Imbalance, balance.late, 0, std::llround(balance.lateWork)};
  cause.othersTime = std::llround(balance.othersWork);
  cause.lateChanges = balance.lateChanges;
  std::tie(cause.from, cause.site) = balance.worstRegion;
  cause.shareOfSite = balance.shareOfWorst;
  cause.inCommonCode = balance.worstIsCommon;
  cause.liesInSteps =
      results.steps && balance.excessInRegionsPassed(kMostAlike * results.steps->lengths.count) >=
                           kNearlyAll * (balance.lateWork - balance.othersWork);
  std::vector<ComparedSample> samples;
  double excess = 0;
  double excessOnDevice = 0;
  for (const JoinedSample& sample : model.workload.samples) {
    if (sample.use != Use::Work) continue;
    const auto [late, others] = balance.weightsOf(sample);
    excess += (late - others) * sample.length;
    if (results.routines.isDoing(sample.stack, Meaning::Device))
      excessOnDevice += (late - others) * sample.length;
    const double elsewhere = late + others > 0 ? 0 : share(sample.length, results.ranks.size());
    samples.push_back({results.routines.chargedIn(sample.stack), late * sample.length, others * sample.length,
                       elsewhere, sample.looks});
  }
  nameRoutines(findChiefRoutines(results.routines, samples, balance.lateWork, balance.othersWork), cause);
  cause.onDevice = excess > 0 && 2 * excessOnDevice > excess;
  cause.slowness = explainSlowness(results, cause);
  addOnset(results, balance.excess, cause);
  addWaitSites(results, cause);
  return cause;
}

RootCause causeOf(const JobModel& model, const Candidate& candidate) {
  const Results& results = model.results;
  const auto ofWaits = [&](const WaitFilter& counts) {
    return causeOfWaits(results, candidate.kind, counts);
  };
  switch (candidate.kind) {
    case CauseKind::NoCore: return causeOfNoCore(results, candidate);
    case CauseKind::ThreadImbalance: return causeOfIdleThreads(results, candidate);
    case CauseKind::LockContention:
      return ofWaits([](const Wait& wait) { return wait.kind == WaitKind::LockContention; });
    case CauseKind::NoProgress:
      return ofWaits([](const Wait& wait) { return wait.kind == WaitKind::NoProgress; });
    case CauseKind::Barrier: return ofWaits([&](const Wait& wait) { return wait.site == model.barrier; });
    case CauseKind::Imbalance: return causeOfImbalance(model);
    case CauseKind::Serialisation:
      return ofWaits([&](const Wait& wait) { return isWaitInTurn(results, wait); });
    default: return causeOfLostTime(model, candidate);
  }
}

}  // namespace

RootCause describe(const JobModel& model, const Candidate& candidate) {
  const Results& results = model.results;
  RootCause cause = causeOf(model, candidate);
  if (results.inPhase) cause.since.reset();  // it may only be when the phase began
  if (cause.since && results.steps && results.diagnosis.inGaps == 0)
    cause.since = results.steps->nearestStart(*cause.since, results.run);
  return cause;
}

}  // namespace mpitap::analysis
