#include "analysis/gaps/retime_gaps.h"

#include <algorithm>
#include <cmath>

#include "analysis/retime/edit_tables.h"

namespace mpitap::analysis {
namespace {

// A scenario may also lose time.
double largerChange(double one, double other) { return std::abs(one) >= std::abs(other) ? one : other; }

// How much sooner the busiest rank ends each stretch.
ScenarioTimes gainOfStretches(const JobModel& model, const EditTables& edits) {
  const Workload& workload = model.workload;
  std::optional<Balance::Cursor> balance;
  if (edits.usesBalance) balance.emplace(*model.balance);
  const std::uint32_t region = workload.regionOf(kRegionOfGaps);
  ScenarioTimes gain(0);
  for (std::size_t stretch = 0; stretch < Stretches::kCount; ++stretch) {
    double busiest = 0;
    ScenarioTimes edited(0);
    for (Rank rank = 0; rank < std::ssize(workload.ranks); ++rank) {
      const GapLoad::Cell& cell = workload.gaps.cells[rank][stretch];
      ScenarioTimes own(0);
      own.add(cell.computing, ScenarioTimes(edits.classes[cell.passClass]));
      if (balance) {
        const Balance::Change change = balance->ofPass(rank, region, {0, std::llround(cell.computing)}, 1,
                                                       workload.classes[cell.passClass].work);
        edits.ranks[rank].addChange(own, {change.ifShared, change.ifExcessRemoved},
                                    workload.classes[cell.passClass]);
      }
      busiest = std::max(busiest, cell.computing);
      edited.raiseTo(own);
    }
    gain.add(ScenarioTimes(busiest));
    gain.add(-1, edited);
  }
  return gain;
}

// What that method would give for the recorded time, taken as one stretch.
double gainOfRecordedStretch(const Workload& workload, const EditTables& edits, std::size_t place) {
  struct Sums {
    double computing = 0;
    double edited = 0;
    double work = 0;
  };
  std::vector<Sums> ranks(workload.ranks.size());
  const std::uint32_t ofGaps = workload.regionOf(kRegionOfGaps);
  double meanWork = 0;
  for (std::size_t index = 1; index < workload.classes.size(); ++index) {
    const Workload::Class& passes = workload.classes[index];
    if (passes.region == ofGaps) continue;
    ranks[passes.rank].computing += passes.spent.all;
    ranks[passes.rank].edited += passes.spent.all * edits.classes[index][place];
    ranks[passes.rank].work += passes.spent.all * passes.work;
    meanWork += share(passes.spent.all * passes.work, ranks.size());
  }
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    ScenarioTimes moved(0);
    edits.ranks[rank].shared.addTo(moved, meanWork - ranks[rank].work, edits.ranks[rank].queuedPerWork);
    ranks[rank].edited += moved[place];
  }
  return std::ranges::max(ranks, {}, &Sums::computing).computing -
         std::ranges::max(ranks, {}, &Sums::edited).edited;
}

// What the totals tell of the stretches' rest.
double gainOfCountedCalls(const Workload& workload, const EditTables& edits, const Scenario& scenario,
                          std::size_t place) {
  double most = 0;
  double queued = 0;
  for (std::size_t rank = 0; rank < workload.ranks.size(); ++rank) {
    double gain = 0;
    for (const GapLoad::Site& site : workload.gaps.sites[rank])
      gain += site.transfer * (1 - edits.sites[site.site].factors[place]);
    most = largerChange(most, gain);
    queued += share(workload.ranks[rank].queuedInRest, workload.gaps.rest * workload.ranks.size());
  }
  return scenario.enoughCores ? most + queued * (workload.gaps.rest - most) : most;
}

}  // namespace

void retimeGaps(const JobModel& model, std::span<const Scenario> scenarios, Time unchanged,
                std::span<Time> elapsed) {
  const Workload& workload = model.workload;
  const EditTables edits(model, scenarios);
  const ScenarioTimes ofStretches = gainOfStretches(model, edits);
  for (std::size_t place = 0; place < scenarios.size(); ++place) {
    // The graph may gain more than the busiest rank does, as where ranks take turns.
    const auto ofGraph = static_cast<double>(unchanged - elapsed[place]);
    const double beyond = ofGraph - gainOfRecordedStretch(workload, edits, place);
    const bool carriesOver = beyond * ofGraph > 0 && !scenarios[place].removeExcess;
    const double ofRest = largerChange(gainOfCountedCalls(workload, edits, scenarios[place], place),
                                       carriesOver ? beyond * workload.gaps.timesRecorded : 0);
    const double gain = ofStretches[place] + std::min(ofRest, workload.gaps.rest);
    elapsed[place] = std::llround(std::clamp(static_cast<double>(elapsed[place]) - gain, 0.0, kLongestRun));
  }
}

}  // namespace mpitap::analysis
