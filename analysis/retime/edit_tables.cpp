#include "analysis/retime/edit_tables.h"

#include <cmath>

namespace mpitap::analysis {
namespace {

// Work that changes rank meets what the job's work does on average.
struct MeanRank {
  explicit MeanRank(const Workload& workload) {
    double busy = 0;
    double queuedWork = 0;
    double all = 0;
    for (const Workload::RankLoad& rank : workload.ranks) {
      busy += rank.busyThreads * rank.work().all;
      queuedWork += rank.queued * rank.work().all;
      all += rank.work().all;
    }
    work = share(all, workload.ranks.size());
    busyThreads = all > 0 ? busy / all : 1;
    queued = share(queuedWork, all);
  }

  // A rank that hardly computes tells little of how it would fare with more work.
  double queuedOf(const Workload::RankLoad& rank) const {
    return std::lerp(queued, rank.queued, std::min(share(rank.work().all, work), 1.0));
  }

  double work;
  double busyThreads;
  double queued;
};

}  // namespace

EditTables::EditTables(const JobModel& model, std::span<const Scenario> scenarios)
    : classes(model.workload.classes.size()), ranks(model.workload.ranks.size()) {
  for (const double bytes : model.messageBytes) {
    sites.push_back({ScenarioTimes(1), bytes < 0 ? 0 : model.network.hiddenFlight(bytes),
                     bytes >= 0 && model.network.blocks(bytes),
                     model.workload.companyOf(static_cast<CallSiteId>(sites.size()))});
  }
  for (auto& factors : classes) factors.fill(1);
  gates.fill(ScenarioTimes(0));
  for (std::size_t place = 0; place < scenarios.size(); ++place) {
    addComputing(model.workload, scenarios[place], place);
    addCalls(model.workload, scenarios[place], place);
    usesBalance |= scenarios[place].shareWork || scenarios[place].removeExcess;
  }
}

void EditTables::addComputing(const Workload& workload, const Scenario& scenario, std::size_t place) {
  const MeanRank mean(workload);
  const auto factorOfWork = [&](const Workload::RankLoad& rank) {
    if (!scenario.evenThreads) return 1.0;
    return scenario.shareWork ? mean.busyThreads : rank.busyThreads;
  };
  for (std::size_t index = 1; index < classes.size(); ++index) {
    const Workload::Class& passes = workload.classes[index];
    const Workload::RankLoad& rank = workload.ranks[passes.rank];
    const auto removed = [&](Use use) {
      return scenario.removedUses[static_cast<std::size_t>(use)] ? passes.uses[use] : 0;
    };
    double factor =
        1 - (1 - factorOfWork(rank)) * (passes.uses[Use::Work] + passes.uses[Use::WaitingForThreads]);
    for (std::size_t use = 0; use < kUses; ++use) factor -= removed(static_cast<Use>(use));
    if (scenario.enoughCores) {
      factor = (factor - passes.heldUp) * (1 - passes.queued);
    } else {
      // The queueing shrinks with the time in which the pass can lose its core.
      const double blocked = passes.uses[Use::Blocked];
      const double stillExposed = exposedToQueueing(factor, blocked - removed(Use::Blocked));
      factor = std::lerp(factor, stillExposed / exposedToQueueing(1, blocked), double{passes.queued});
    }
    if (!scenario.classes.empty()) factor *= scenario.classes[index];
    classes[index][place] = static_cast<float>(std::max(factor, 0.0));
  }
  for (std::size_t index = 0; index < ranks.size(); ++index) {
    const Workload::RankLoad& rank = workload.ranks[index];
    const auto move = [&](MovedWork& work) {
      work.onCore.set(place, factorOfWork(rank));
      work.queued.set(place, scenario.enoughCores ? 0 : factorOfWork(rank));
    };
    if (scenario.shareWork) move(ranks[index].shared);
    if (scenario.keepNoise) move(ranks[index].noise);
    if (scenario.removeExcess) move(ranks[index].excessRemoved);
    ranks[index].queuedPerWork = mean.queuedOf(rank) / (1 - mean.queuedOf(rank));
  }
}

void EditTables::addCalls(const Workload& workload, const Scenario& scenario, std::size_t place) {
  constexpr double kNever = -1e300;
  local.set(place, scenario.calls);
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    for (const Company company : {kWithPeer, kAlone}) {
      const double stalled = workload.ranks[rank].stalled[company];
      ranks[rank].calls[company].stalled.set(place, scenario.enoughCores ? 0 : scenario.calls * stalled);
      ranks[rank].calls[company].transferring = 1 - stalled;
    }
  }
  for (std::size_t site = 0; site < sites.size(); ++site)
    sites[site].factors.set(place, scenario.calls * (scenario.sites.empty() ? 1 : scenario.sites[site]));
  for (std::size_t kind = 0; kind < kDependencyKinds; ++kind)
    gates[kind].set(place, scenario.dropped[kind] ? kNever : 0);
}

}  // namespace mpitap::analysis
