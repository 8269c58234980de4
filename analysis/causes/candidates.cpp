#include "analysis/causes/candidates.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/launch/cores.h"

namespace mpitap::analysis {
namespace {

std::optional<CauseKind> kindOfTransfer(const JobModel& model, const SiteProfile& site) {
  if (movesFileData(model.results, site)) return CauseKind::Io;
  if (model.results[site.site].info.makesOrFrees)
    return site.calls >= kLeastSteps * site.time.ranks() ? std::optional(CauseKind::Creation) : std::nullopt;
  const double bytes = model.messageBytes[site.site];
  if (bytes < 0) return std::nullopt;
  if (2 * model.network.shareOfLatency(bytes) < 1) return CauseKind::LargeMessages;
  if (site.calls >= kManyCalls * site.time.ranks() || site.messages.count >= kManyCalls * site.time.ranks())
    return CauseKind::SmallMessages;
  return std::nullopt;
}

// A pickle also travels more slowly than its buffer would: in fresh memory, and a reduction as several
// messages. So the calls of a line that spends much in mpi4py go with it.
std::vector<CallSiteId> sitesThatPickle(const JobModel& model) {
  const Results& results = model.results;
  std::map<SourceLine, double> pickling;
  for (const JoinedSample& sample : model.workload.samples) {
    if (sample.use == Use::Pickling) pickling[results.routines.sourceLineIn(sample.stack)] += sample.length;
  }
  pickling.erase(SourceLine());
  std::vector<CallSiteId> sites;
  for (const SiteProfile& site : results.profile.sites) {
    const auto line = pickling.find({results[site.site].frame.file, results[site.site].frame.line});
    if (line != pickling.end() && line->second > kPartOfWorst * (site.time.total - site.waiting))
      sites.push_back(site.site);
  }
  return sites;
}

// The time that a kind takes in calls and between them goes away.
Candidate withoutTime(const JobModel& model, CauseKind kind) {
  Candidate candidate{kind, {.sites = std::vector<double>(model.messageBytes.size(), 1)}};
  for (const SiteProfile& site : model.results.profile.sites) {
    if (kindOfTransfer(model, site) == kind) candidate.mended.sites[site.site] = 0;
  }
  if (kind == CauseKind::Pickling) {
    for (const CallSiteId site : sitesThatPickle(model)) candidate.mended.sites[site] = 0;
  }
  const std::optional<Use> use = useOf(kind);
  if (use) candidate.mended.removedUses.set(static_cast<std::size_t>(*use));
  for (const Workload::RankLoad& rank : model.workload.ranks) {
    Spent& spent = candidate.byRank.emplace_back(use ? rank.uses[*use] : Spent{});
    for (const auto& [site, transfer] : rank.transfers) spent.add(transfer, 1 - candidate.mended.sites[site]);
  }
  return candidate;
}

Candidate withEnoughCores(const Workload& workload) {
  Candidate candidate{CauseKind::NoCore, {.enoughCores = true}};
  for (const Workload::RankLoad& rank : workload.ranks) candidate.byRank.push_back(rank.noCore);
  return candidate;
}

Candidate withEvenThreads(const Workload& workload) {
  Candidate candidate{CauseKind::ThreadImbalance, {.evenThreads = true}};
  for (const Workload::RankLoad& rank : workload.ranks)
    candidate.byRank.emplace_back().add(rank.work(), 1 - rank.busyThreads);
  return candidate;
}

// The most that mending it can gain.
double boundOf(const JobModel& model, const Candidate& candidate) {
  const Results& results = model.results;
  const GapLoad& gaps = model.workload.gaps;
  double onPath = 0;
  double most = 0;
  for (const Spent& rank : candidate.byRank) {
    onPath += rank.onPath;
    most = std::max(most, rank.all);
  }
  if (!candidate.byRank.empty()) return std::max(onPath, most);
  // The others can only turn waiting into work.
  double waited = 0;
  for (const Wait& wait : results.waits) {
    const bool mendable = candidate.kind == CauseKind::LockContention ? wait.kind == WaitKind::LockContention
                          : candidate.kind == CauseKind::NoProgress
                              ? wait.kind == WaitKind::NoProgress
                              : wait.kind != WaitKind::NoCore && wait.causeRank != wait.rank;
    waited += mendable ? static_cast<double>(wait.time) : 0;
  }
  waited *= 1 + gaps.timesRecorded;
  if (candidate.kind == CauseKind::Imbalance)
    waited += std::ssize(results.ranks) * std::min<double>(gaps.stretches.total(), results.mean.transfer);
  return candidate.kind < CauseKind::Barrier ? waited
                                             : waited / std::ssize(results.ranks) + results.mean.unknown;
}

}  // namespace

Rank Candidate::worstRank() const {
  return static_cast<Rank>(std::ranges::max_element(byRank, {}, &Spent::all) - byRank.begin());
}

Time leastGainOf(const Results& results) {
  return std::max<Time>(std::llround(kLeastGain * results.elapsed()), kLeastPeriods * results.sampled.period);
}

// Where a launch has more threads than cores, their lack is no matter of chance, however short the run.
Time leastGainOf(const Results& results, const Candidate& candidate) {
  if (candidate.kind != CauseKind::NoCore) return leastGainOf(results);
  const bool isCertain =
      explainShortage(results, candidate.worstRank()).reason == CoreShortage::TooManyThreads;
  return isCertain ? std::llround(kLeastGain * results.elapsed()) : leastGainOf(results);
}

std::optional<Use> useOf(CauseKind kind) {
  switch (kind) {
    case CauseKind::Io: return Use::Io;
    case CauseKind::Pickling: return Use::Pickling;
    case CauseKind::Blocked: return Use::Blocked;
    case CauseKind::PageFaults: return Use::PageFaults;
    default: return std::nullopt;
  }
}

std::vector<Candidate> findCandidates(const JobModel& model) {
  using enum CauseKind;
  std::vector<Candidate> all{withoutTime(model, Io),
                             withoutTime(model, Pickling),
                             withoutTime(model, Blocked),
                             withoutTime(model, PageFaults),
                             withEnoughCores(model.workload),
                             withEvenThreads(model.workload),
                             {LockContention, Scenario().drop(DependencyKind::Lock)},
                             {NoProgress, Scenario().drop(DependencyKind::Progress)},
                             withoutTime(model, Creation),
                             withoutTime(model, SmallMessages),
                             withoutTime(model, LargeMessages),
                             {Barrier, Scenario().drop(DependencyKind::Barrier)},
                             {Imbalance, {.shareWork = true}},
                             {Serialisation, Scenario()
                                                 .drop(DependencyKind::Message)
                                                 .drop(DependencyKind::HandOver)
                                                 .drop(DependencyKind::Rendezvous)}};
  const bool anyMessages = std::ranges::any_of(
      model.results.waits, [&](const Wait& wait) { return isWaitInTurn(model.results, wait); });
  std::erase_if(all, [&](const Candidate& candidate) {
    return boundOf(model, candidate) <= leastGainOf(model.results, candidate) ||
           (candidate.kind == Barrier && model.barrier == kNoSite) ||
           (candidate.kind == Serialisation && !anyMessages);
  });
  return all;
}

bool isWaitInTurn(const Results& results, const Wait& wait) {
  using enum model::Family;
  const model::Family family = results[wait.site].info.family;
  if (wait.causeRank == wait.rank) return false;
  if (wait.kind == WaitKind::Collective) return family != Barrier && family != AllToAll && family != Other;
  return wait.kind < WaitKind::LockContention && wait.kind != WaitKind::Creation;
}

// Without a loop's only meeting, ranks would drift apart for the whole run. That would hide an imbalance that
// moves.
CallSiteId findSpareBarrier(const Results& results) {
  const SiteProfile* barrier = nullptr;
  for (const SiteProfile& site : results.profile.sites) {
    if (results[site.site].info.family == model::Family::Barrier &&
        (barrier == nullptr || site.waiting > barrier->waiting))
      barrier = &site;
  }
  if (barrier == nullptr) return kNoSite;
  const bool meetsElsewhere = std::ranges::any_of(results.profile.sites, [&](const SiteProfile& site) {
    const model::Family family = results[site.site].info.family;
    return &site != barrier && site.calls >= barrier->calls &&
           (family == model::Family::Barrier || family == model::Family::AllToAll);
  });
  return meetsElsewhere && barrier->calls >= kLeastSteps * results.ranks.size() ? barrier->site : kNoSite;
}

}  // namespace mpitap::analysis
