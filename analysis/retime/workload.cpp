#include "analysis/retime/workload.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "analysis/retime/network.h"
#include "analysis/retime/share_estimates.h"

namespace mpitap::analysis {
namespace {

constexpr std::size_t kMostRegions = 256;
constexpr double kMostQueued = 0.99;  // so that something is left to divide by

using TimeByRankAndSite = absl::flat_hash_map<std::pair<Rank, CallSiteId>, Time>;

TimeByRankAndSite waitsBySite(const std::vector<Wait>& waits) {
  TimeByRankAndSite times;
  for (const Wait& wait : waits) times[{wait.rank, wait.site}] += wait.time;
  return times;
}

Time transferOf(const TimeByRankAndSite& waits, Rank rank, const SiteTime& site) {
  const auto waited = waits.find({rank, site.site});
  return std::max<Time>(site.time - (waited != waits.end() ? waited->second : 0), 0);
}

// The shares of the main thread's time in which it queued for a core.
struct Queued {
  double computing = 0;
  double inMpi = 0;
};

// The kernel counts only the sum. Its part outside MPI is the computing that no other sample explains. As far
// as chance allows, that is taken to be the same share as of the whole run.
Queued queuedOf(const Results& results, const RankBreakdown& rank) {
  const SystemProfile* const system = results.sampled.systemOf(rank.rank);
  if (system == nullptr) return {};
  const ActivityTimes& main = system->main;
  const Time all = main[Activity::NoCore];
  const Time explained = main.useful() + main.idle() + main.delegated();
  const Time inMpi = rank.parts.waiting + rank.parts.transfer;
  const auto period = static_cast<double>(results.sampled.period);
  const double chance = period * std::sqrt(1 + share(std::min(explained, inMpi), period));
  const auto unexplained = static_cast<double>(rank.parts.computing - explained);
  const double even = all * share(rank.parts.computing, rank.parts.computing + inMpi);
  const double outside =
      std::clamp<double>(std::clamp(even, unexplained - chance, unexplained + chance), 0, all);
  return {std::min(share(outside, rank.parts.computing), kMostQueued),
          std::min(share(all - outside, inMpi), kMostQueued)};
}

std::set<CallSiteId> sitesWithoutPeer(const Results& results) {
  std::set<CallSiteId> sites;
  for (const SiteProfile& site : results.profile.sites) {
    const std::string& function = results[site.site].function;
    if (model::isLocal(function) || model::isIndependentIo(function)) sites.insert(site.site);
  }
  return sites;
}

// For one rank. Only a call that is known to move messages has such a bound.
std::vector<double> fairTransfersBySite(const Results& results) {
  std::vector<double> times(results.scope.sites.size(), kForever);
  for (const SiteProfile& site : results.profile.sites) {
    if (site.messages.count > 0 && !movesFileData(results, site) && !results[site.site].info.makesOrFrees)
      times[site.site] =
          share(fairTransfer(site.calls, std::max(site.bytes, site.messages.bytes)), site.time.ranks());
  }
  return times;
}

// A main thread that blocks while its other threads work is waiting for them.
bool waitsForThreads(const SystemProfile* system) {
  if (system == nullptr || system->threads <= 1) return false;
  const Time othersAtLocks = (system->all.atLocks() - system->main.atLocks()) / (system->threads - 1);
  return 2 * (system->mostUsefulOfOthers + othersAtLocks) >= system->main.blocked();
}

// The share of the main thread's waiting for its threads that their lack of cores explains. In a pool it
// waits for the thread that queued longest. But where the team has enough cores, uneven work explains the
// wait first.
double heldUpOf(const SystemProfile& system) {
  if (system.cores == 0 || system.team <= 1) return 0;
  // The mean counts where threads come and go, or are too many to be listed.
  Time queued = (system.all[Activity::NoCore] - system.main[Activity::NoCore]) / (system.team - 1);
  for (const ThreadProfile& thread : system.byThread)
    queued = std::max(queued, thread.isMain ? 0 : thread.times[Activity::NoCore]);
  const Time inPool = system.main.inPool();
  const Time uneven = std::clamp<Time>(system.mostUsefulOfOthers - system.main.useful(), 0, inPool);
  const Time waited = system.main.idle() - (waitsForThreads(&system) ? 0 : system.main.blocked());
  return share(std::min(queued, inPool - (system.team <= system.cores ? uneven : 0)), waited);
}

double busyThreadsOf(const SystemProfile* system, double work) {
  if (system == nullptr || work <= 0) return 1;
  const double threads = system->cores > 0 ? std::min(system->team, system->cores) : system->team;
  return threads <= 1
             ? 1
             : std::min(share(system->all.computing() / threads + system->main.delegated(), work), 1.0);
}

// A line that unpickles an array also frees the one from its last pass, which happens outside mpi4py. So its
// page faults count as pickling, if that outweighs them.
void chargeMemoryToPickling(const Routines& routines, std::span<JoinedSample> samples) {
  const auto lineOf = [&](const JoinedSample& sample) { return routines.sourceLineIn(sample.stack); };
  std::map<SourceLine, double> leads;  // of pickling over page faults
  for (const JoinedSample& sample : samples) {
    if (sample.use == Use::Pickling) leads[lineOf(sample)] += sample.length;
    if (sample.use == Use::PageFaults) leads[lineOf(sample)] -= sample.length;
  }
  leads.erase(SourceLine());  // samples without a line need not be of one place
  for (JoinedSample& sample : samples) {
    if (sample.use == Use::PageFaults && leads[lineOf(sample)] > 0) sample.use = Use::Pickling;
  }
}

}  // namespace

// A transfer stalls as often as the rank queues. But a rank that queues when its message comes also turns
// what would have been a wait into transfer. So the queueing first explains what a fair network does not.
void addCoreWaits(Results& results, const std::vector<RankPasses>& passes) {
  std::vector<double> queued;
  for (const RankBreakdown& rank : results.ranks) queued.push_back(queuedOf(results, rank).inMpi);
  const double sum = std::accumulate(queued.begin(), queued.end(), 0.0);
  if (sum < kLeastQueued) return;
  std::vector<double> inWaits;
  for (std::size_t index = 0; index < queued.size(); ++index)
    inWaits.push_back(queued[index] * static_cast<double>(results.ranks[index].parts.waiting));
  const double inAllWaits = std::accumulate(inWaits.begin(), inWaits.end(), 0.0);
  const std::set<CallSiteId> withoutPeer = sitesWithoutPeer(results);
  const TimeByRankAndSite waits = waitsBySite(results.waits);
  const std::vector<double> fair = fairTransfersBySite(results);
  for (std::size_t index = 0; index < queued.size(); ++index) {
    auto& [rank, parts] = results.ranks[index];
    const double ofPeer = share(sum - queued[index], static_cast<double>(queued.size() - 1));
    // Ranks that share a core lack it in turn, so their shares add up in a call that needs both.
    const double stalled = std::min(queued[index] + ofPeer, 1.0);
    // What passes for transfer in calls that were only counted may be any wait.
    if (stalled < kLeastQueued || results.profile.ranks[rank].counted > kLeastGain * results.elapsed())
      continue;
    const auto stallOf = [&](const SiteTime& site, double ofUnfair) {
      const auto transfer = static_cast<double>(transferOf(waits, results.ranks[index].rank, site));
      if (withoutPeer.contains(site.site)) return queued[index] * transfer;
      return stalled * transfer + ofUnfair * std::max((1 - stalled) * transfer - fair[site.site], 0.0);
    };
    double unfair = 0;
    for (const SiteTime& site : passes[rank].sites) unfair += stallOf(site, 1) - stallOf(site, 0);
    const double inPeersWaits = share(inAllWaits - inWaits[index], static_cast<double>(queued.size() - 1));
    const double ofUnfair = std::min(share(inWaits[index] + inPeersWaits, unfair), 1.0);
    for (const SiteTime& site : passes[rank].sites) {
      const Time time = std::min<Time>(std::llround(stallOf(site, ofUnfair)), parts.transfer);
      if (time < results.sampled.period) continue;
      results.waits.push_back({WaitKind::NoCore, rank, site.site, kNoRank, kNoSite, time});
      parts.waiting += time;
      parts.transfer -= time;
    }
  }
  sortLongestFirst(results.waits);
}

Spent Workload::RankLoad::work() const {
  Spent sum = uses[Use::Work];
  sum.add(uses[Use::WaitingForThreads]);
  return sum;
}

Workload::Workload(const Results& results, std::vector<RankPasses> passes)
    : gaps(results, passes), classes(1), ranks(passes.size()), withoutPeer_(sitesWithoutPeer(results)) {
  for (const RankBreakdown& rank : results.ranks) {
    const Queued queued = queuedOf(results, rank);
    ranks[rank.rank].queued = queued.computing;
    ranks[rank.rank].queuedInRest = queued.inMpi * gaps.rest;
  }
  chooseRegions(passes);
  rows_.resize(ranks.size() * regions.size());
  for (Rank rank = 0; rank < std::ssize(passes); ++rank) {
    addClasses(results, rank, passes[rank]);
    passes[rank].samples = {};
  }
  chargeMemoryToPickling(results.routines, samples);
  findUses();
  addTransfers(results, passes);
  sumRanks(results);
}

void Workload::chooseRegions(const std::vector<RankPasses>& passes) {
  std::map<RegionKey, Time> longest;  // on any rank
  if (!gaps.empty()) longest[kRegionOfGaps] = kForever;
  for (const RankPasses& rank : passes) {
    for (std::size_t index = 1; index < rank.classes.size(); ++index) {
      Time& time = longest[rank.classes[index].region()];
      time = std::max(time, rank.classes[index].time);
    }
  }
  for (const auto& [key, time] : longest) regions.push_back(key);
  std::ranges::stable_sort(regions, std::greater(), [&](RegionKey key) { return longest[key]; });
  regions.resize(std::min(regions.size(), kMostRegions));
  for (const RegionKey& key : regions) regionIds_.try_emplace(key, regionIds_.size());
}

std::uint32_t Workload::regionOf(RegionKey key) const {
  const auto found = regionIds_.find(key);
  return found == regionIds_.end() ? kOtherRegions : found->second;
}

void Workload::addClasses(const Results& results, Rank rank, const RankPasses& passes) {
  const auto first = ranks[rank].firstClass = static_cast<std::uint32_t>(classes.size());
  classes.push_back({rank});
  // Workers meet the regions in orders of their own, which must not reach the sums.
  std::vector<std::uint32_t> order(passes.classes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::uint32_t index) { return passes.classes[index].region(); });
  std::vector<std::uint32_t> ids(order.size(), first);
  for (const std::uint32_t index : order) {
    const PassClass& given = passes.classes[index];
    if (const std::uint32_t region = regionOf(given.region()); index > 0 && region != kOtherRegions) {
      ids[index] = static_cast<std::uint32_t>(classes.size());
      classes.push_back({rank, region, given.length});
      Row& row = rows_[rank * regions.size() + region];
      if (row.lengths == 0) row.firstClass = ids[index];
      row.lengths |= 1U << given.length;
    }
    classes[ids[index]].spent.add({static_cast<double>(given.time), static_cast<double>(given.onPath)});
  }
  if (!gaps.empty()) addClassesOfGaps(rank);
  const bool blocksForThreads = waitsForThreads(results.sampled.systemOf(rank));
  for (JoinedSample sample : passes.samples) {
    if (blocksForThreads && sample.use == Use::Blocked) sample.use = Use::WaitingForThreads;
    if (sample.passClass == JoinedSample::kInGaps) {
      if (gaps.empty()) continue;
      sample.passClass = gaps.cells[rank][sample.pass].passClass;
    } else if (!sample.inMpi) {
      sample.passClass = ids[sample.passClass];
    }
    (sample.inMpi ? samplesInMpi : samples).push_back(sample);
  }
}

// Stretches in which the rank has as much to do are of one class. Any of them may lie on the critical path.
void Workload::addClassesOfGaps(Rank rank) {
  for (unsigned stretch = 0; stretch < Stretches::kCount; ++stretch) {
    GapLoad::Cell& cell = gaps.cells[rank][stretch];
    if (cell.changes) classes.push_back({rank, regionOf(kRegionOfGaps), stretch});
    classes.back().spent.add({cell.computing, cell.computing});
    cell.passClass = static_cast<std::uint32_t>(classes.size() - 1);
  }
}

std::vector<float> Workload::sharesOf(const std::function<double(const JoinedSample&)>& so,
                                      double withoutSamples) const {
  std::vector<SampledShare> counts(classes.size());
  for (const JoinedSample& sample : samples) {
    if (sample.ofMain) counts[sample.passClass].add(sample.length, so(sample));
  }
  return estimateShares(classes, counts, withoutSamples);
}

// The sampler knows how long a thread was blocked far better than when. So the classes' shares are scaled
// until they give the rank's total, which the report's tables have too.
void Workload::calibrate(Use use, std::vector<float>& shares) const {
  std::vector<SampledShare> sampled(ranks.size());
  for (const JoinedSample& sample : samples) {
    if (sample.ofMain) sampled[classes[sample.passClass].rank].add(sample.length, sample.use == use ? 1 : 0);
  }
  std::vector<double> estimated(ranks.size());
  std::vector<double> computing(ranks.size());
  for (std::size_t index = 1; index < classes.size(); ++index) {
    estimated[classes[index].rank] += shares[index] * classes[index].spent.all;
    computing[classes[index].rank] += classes[index].spent.all;
  }
  for (std::size_t index = 1; index < classes.size(); ++index) {
    const Rank rank = classes[index].rank;
    const double estimate = share(estimated[rank], computing[rank]);
    if (estimate > 0 && !sampled[rank].isChanceFrom(estimate))
      shares[index] = static_cast<float>(std::min(shares[index] * sampled[rank].share() / estimate, 1.0));
  }
}

void Workload::findUses() {
  for (Class& passes : classes) passes.uses[Use::Work] = 1;
  for (std::size_t number = 1; number < kUses && !samples.empty(); ++number) {
    const auto use = static_cast<Use>(number);
    std::vector<float> shares =
        sharesOf([&](const JoinedSample& sample) { return sample.use == use ? 1 : 0; });
    calibrate(use, shares);
    for (std::size_t index = 1; index < classes.size(); ++index) {
      ByUse<float>& uses = classes[index].uses;
      uses[Use::Work] -= uses[use] = std::min(shares[index], uses[Use::Work]);
    }
  }
}

// The path's time in MPI is shared out as all of the rank's transfer is.
void Workload::addTransfers(const Results& results, const std::vector<RankPasses>& passes) {
  TimeByRankAndSite waits = waitsBySite(results.waits);
  for (Rank rank = 0; rank < std::ssize(ranks); ++rank) {
    for (const GapLoad::Site& site : gaps.sites[rank])
      waits[{rank, site.site}] += std::llround(site.counted - site.transfer);
  }
  std::vector<ByCompany<Time>> coreWaits(ranks.size());
  for (const Wait& wait : results.waits) {
    if (wait.kind == WaitKind::NoCore) coreWaits[wait.rank][companyOf(wait.site)] += wait.time;
  }
  for (const auto& [rank, parts] : results.ranks) {
    const ByCompany<Time>& stalled = coreWaits[rank];
    const Time all = parts.transfer + stalled[kWithPeer] + stalled[kAlone];
    const Spent each{1, std::min(share(passes[rank].onPath - results.profile.ranks[rank].onPath, all), 1.0)};
    ranks[rank].noCore.add(each, static_cast<double>(all - parts.transfer) + ranks[rank].queuedInRest);
    Time alone = stalled[kAlone];
    for (const SiteTime& site : passes[rank].sites) {
      const Time transfer = transferOf(waits, rank, site);
      ranks[rank].transfers.emplace_back(site.site, Spent{}).second.add(each, transfer);
      alone += companyOf(site.site) == kAlone ? transfer : 0;
    }
    ranks[rank].stalled[kAlone] = share(stalled[kAlone], alone);
    ranks[rank].stalled[kWithPeer] = share(stalled[kWithPeer], std::max(all - alone, stalled[kWithPeer]));
  }
}

// The samples of a pass show how much of it did not queue, if it is far longer than their period. A shorter
// one gets too many of them, since the same tick of the clock takes both the sample and the core.
std::vector<double> Workload::mostQueuedByClass(Time period) const {
  std::vector<double> sampled(classes.size());
  std::vector<double> looks(classes.size(), 1);
  for (const JoinedSample& sample : samples) {
    if (!sample.ofMain) continue;
    sampled[sample.passClass] += sample.length;
    looks[sample.passClass] += sample.looks;
  }
  std::vector<double> most(classes.size(), 1);
  for (std::size_t index = 0; index < classes.size(); ++index) {
    if (hasLength(classes[index]) && longestInClass(classes[index].length) > kLeastPeriods * period)
      most[index] = std::clamp(
          1 - share(sampled[index], classes[index].spent.all) + kBeyondChance / std::sqrt(looks[index]), 0.0,
          1.0);
  }
  return most;
}

// A class queues in proportion to the time in which it can lose its core, at the rate that gives the rank's
// sum.
void Workload::shareOutQueueing(const RankLoad& rank, std::span<Class> own,
                                std::span<const double> mostQueued) const {
  const auto chanceOf = [&](const Class& passes) {
    const bool isShort = hasLength(passes) && longestInClass(passes.length) <= kLeastTimeSlice;
    return isShort ? kChanceOfRareQueueing : exposedToQueueing(1, passes.uses[Use::Blocked]);
  };
  double all = 0;
  for (const Class& passes : own) all += passes.spent.all;
  // The rate is the odds of this share.
  double least = 0;
  double most = 1;
  for (int halving = 0; halving < 24 && rank.queued > 0; ++halving) {
    const double middle = std::midpoint(least, most);
    double queued = 0;
    for (std::size_t index = 0; index < own.size(); ++index) {
      Class& passes = own[index];
      const double odds = chanceOf(passes) * middle / (1 - middle);
      passes.queued = static_cast<float>(std::min({odds / (1 + odds), mostQueued[index], kMostQueued}));
      queued += passes.queued * passes.spent.all;
    }
    (queued < rank.queued * all ? least : most) = middle;
  }
}

void Workload::sumRanks(const Results& results) {
  const std::vector<double> mostQueued = mostQueuedByClass(results.sampled.period);
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    const std::size_t end = rank + 1 < ranks.size() ? ranks[rank + 1].firstClass : classes.size();
    shareOutQueueing(ranks[rank], std::span(classes).first(end).subspan(ranks[rank].firstClass),
                     std::span(mostQueued).subspan(ranks[rank].firstClass));
  }
  std::vector<double> heldUp(ranks.size());
  for (const SystemProfile& system : results.sampled.ranks) heldUp[system.rank] = heldUpOf(system);
  for (Class& passes : std::span(classes).subspan(1)) {
    RankLoad& rank = ranks[passes.rank];
    passes.heldUp = static_cast<float>(heldUp[passes.rank] * passes.uses[Use::WaitingForThreads]);
    passes.uses[Use::WaitingForThreads] -= passes.heldUp;
    rank.noCore.add(passes.spent, passes.queued + (1 - passes.queued) * passes.heldUp);
    for (std::size_t use = 0; use < kUses; ++use)
      rank.uses.values[use].add(passes.spent, (1 - passes.queued) * passes.uses.values[use]);
    passes.work = static_cast<float>((1 - passes.queued) *
                                     (passes.uses[Use::Work] + passes.uses[Use::WaitingForThreads]));
  }
  for (Rank rank = 0; rank < std::ssize(ranks); ++rank)
    ranks[rank].busyThreads = busyThreadsOf(results.sampled.systemOf(rank), ranks[rank].work().all);
}

}  // namespace mpitap::analysis
