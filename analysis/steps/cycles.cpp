#include "analysis/steps/cycles.h"

#include <map>

#include "analysis/timeline/rank_rows.h"

namespace mpitap::analysis {
namespace {

// The most that a pass of the class takes.
Time longestOf(const Workload::Class& passes) { return longestInClass(passes.length); }

double workIn(const Workload::Class& passes) { return passes.work * passes.spent.all; }

CallSiteId siteAfter(const Workload& workload, const Workload::Class& passes) {
  return workload.regions[passes.region].second;
}

bool canMark(const Results& results, const Workload& workload, const Workload::Class& passes) {
  if (passes.region == Workload::kOtherRegions) return false;
  const CallSiteId site = siteAfter(workload, passes);
  const bool repeats = 2 * passes.spent.all >= static_cast<double>((kLeastSteps - 1) * longestOf(passes));
  if (!repeats || site == kNoSite || results.scope.sites.role(site) == model::Role::Poll) return false;
  // What lies between two accesses at one site only goes through a file's pieces.
  return results[site].info.family != model::Family::FileData ||
         workload.regions[passes.region].first != site || 2 * passes.uses[Use::Io] < 1;
}

double passesIn(const Workload::Class& passes) {
  return passes.spent.all / static_cast<double>(longestOf(passes));
}

double cyclesOf(const Workload& workload, const Marker& marker) {
  double cycles = 0;
  for (const Workload::Class& passes : workload.classes) {
    if (passes.rank == marker.rank && passes.region != Workload::kOtherRegions &&
        siteAfter(workload, passes) == marker.site && longestOf(passes) > marker.leastPass())
      cycles += passesIn(passes);
  }
  return cycles;
}

// How often a program polls is a matter of timing, so polls have no bit.
std::vector<Signature> signaturesOfSites(const Results& results, double cycles) {
  std::vector<Time> calls(results.scope.sites.size());
  for (const ComputeRegion& region : results.profile.regions) calls[region.to] += region.mainPasses.most;
  std::vector<Signature> bits(calls.size());
  unsigned frequent = 0;
  unsigned rare = 0;
  for (CallSiteId site = 1; site < calls.size(); ++site) {
    if (calls[site] == 0 || results.scope.sites.role(site) == model::Role::Poll) continue;
    const bool isFrequent = static_cast<double>(calls[site] * (kLeastSteps - 1)) >= cycles;
    bits[site] = Signature{1} << (isFrequent ? frequent++ % 32 : 32 + rare++ % 31);
  }
  return bits;
}

Marker markerAt(const Results& results, const Workload& workload, const Workload::Class& usual) {
  const Workload::RankLoad& rank = workload.ranks[usual.rank];
  Marker marker{usual.rank, siteAfter(workload, usual), longestOf(usual) * 3 / 4};
  marker.leastNotableWork = kLeastWorkBesideLoop * results.elapsed() / 2 + rank.noCore.all;
  marker.signatures = signaturesOfSites(results, cyclesOf(workload, marker));
  marker.isShortFrom.resize(results.scope.sites.size());
  for (const ComputeRegion& region : results.profile.regions) {
    if (region.to == marker.site && region.from != workload.regions[usual.region].first)
      marker.isShortFrom[region.from] =
          region.time.most < marker.leastPass() * region.mainPasses.most ? 1 : 0;
  }
  for (const Workload::Class& passes : workload.classes) {
    if (passes.rank == marker.rank && passes.region != Workload::kOtherRegions &&
        2 * (passes.uses[Use::Io] + passes.uses[Use::Blocked]) > 1)
      marker.idleClasses.push_back(
          {workload.regions[passes.region].first, siteAfter(workload, passes), passes.length});
  }
  return marker;
}

class CycleCutter : public IntervalVisitor {
 public:
  CycleCutter(const Marker& marker, Span run, bool onlyLong)
      : marker_(marker), run_(run), leastPass_(onlyLong ? marker.leastPass() : 0) {}

  [[gnu::always_inline]] void pass(const Pass& pass) {
    if (!pass.counts) return;
    if (pass.to == marker_.site) {
      const bool begins =
          pass.computing >= leastPass_ && (leastPass_ == 0 || marker_.isShortFrom[pass.from] == 0);
      begins ? beginCycle(run_.clamp(pass.span.begin)) : void(++open_.shortPasses);
    }
    const bool isLong =
        pass.computing >= std::max(kTimesShorterThanStep * marker_.usualPass, kLeastWorkOfStep);
    const Signature signature = marker_.signatures[pass.to] | (isLong ? kLongPass : 0);
    open_.signature |= signature;
    if ((signature & ~kFrequentCalls) != 0) [[unlikely]]
      addExtra(pass);
  }

  [[gnu::always_inline]] void beginCycle(Time begin) {
    if (open_.begin != kForever)
      cycles.append() = {open_.begin, open_.signature, open_.extraWork, std::exchange(open_.shortPasses, 0)};
    open_ = {begin, 0, 0, open_.shortPasses};
  }

  support::Column<Cycle> cycles;

 private:
  void addExtra(const Pass& pass) {
    if (std::ranges::count(marker_.idleClasses,
                           Marker::IdleClass{pass.from, pass.to, lengthClassOf(pass.computing)}) == 0)
      open_.extraWork += pass.computing;
  }

  const Marker& marker_;
  Span run_;
  Time leastPass_;
  Cycle open_{kForever};
};

}  // namespace

Marker chooseMarker(const Results& results, const Workload& workload) {
  // Steps that were lost without a mark would make one long step. A phase has its visits instead.
  if (results.scope.job.hasUnmarkedGaps() || results.inPhase) return {};
  // A program that only sleeps has steps too.
  const auto weightOf = [](const Workload::Class& passes) {
    return workIn(passes) + kWeightOfSleep * passes.spent.all;
  };
  std::map<CallSiteId, double> bySite;
  for (const Workload::Class& passes : workload.classes) {
    if (canMark(results, workload, passes)) bySite[siteAfter(workload, passes)] += weightOf(passes);
  }
  if (bySite.empty()) return {};
  const CallSiteId site =
      std::ranges::max_element(bySite, {}, [](const auto& entry) { return entry.second; })->first;
  std::vector<const Workload::Class*> before;
  std::vector<double> byRank(workload.ranks.size());
  for (const Workload::Class& passes : workload.classes) {
    if (canMark(results, workload, passes) && siteAfter(workload, passes) == site)
      byRank[before.emplace_back(&passes)->rank] += weightOf(passes);
  }
  const auto rank = static_cast<Rank>(std::ranges::max_element(byRank) - byRank.begin());
  std::erase_if(before, [&](const Workload::Class* passes) { return passes->rank != rank; });
  // The usual pass is the one in which half of the work is reached.
  std::ranges::stable_sort(before, {}, &Workload::Class::length);
  double reached = 0;
  const Workload::Class* const usual = *std::ranges::find_if(
      before.begin(), before.end() - 1,
      [&](const Workload::Class* passes) { return 2 * (reached += weightOf(*passes)) >= byRank[rank]; });
  Marker marker = markerAt(results, workload, *usual);
  // In a loop that hardly computes, that may be one of the passes that were interrupted.
  if (byRank[rank] > 2 * marker.leastNotableWork) return marker;
  return markerAt(results, workload, *std::ranges::max(before, {}, [](const Workload::Class* passes) {
                    return passesIn(*passes);
                  }));
}

void forEachCycle(const Scope& scope, Span run, const Marker& marker, bool onlyLong,
                  const std::function<void(std::span<const Cycle>)>& visit) {
  const LocationId main = scope.mainThread(marker.rank);
  Walker walker = scope.walkerOf(main);
  walker.counted = run.clip(scope.counted(marker.rank));
  CycleCutter cutter(marker, run, onlyLong);
  RankRows rows(scope, marker.rank, false);
  for (const trace::RankTables* tables = rows.next(); tables != nullptr && walker.since() <= run.end;
       tables = rows.next()) {
    walker.take(*tables, main, cutter);
    visit(cutter.cycles.from(0));
    cutter.cycles.clear();
  }
  cutter.beginCycle(kForever);
  visit(cutter.cycles.from(0));
}

}  // namespace mpitap::analysis
