// The scenarios of one sweep, as the factors that it looks up on its way.
#pragma once

#include <span>
#include <vector>

#include "analysis/retime/retimer.h"
#include "analysis/retime/scenario_times.h"

namespace mpitap::analysis {

struct EditTables {
  struct Site {
    ScenarioTimes factors;
    Time hiddenFlight = 0;
    bool sendsBlock = false;
    Company company = kWithPeer;
  };

  // A call's time apart from waiting has two parts: while a rank lacks a core, and the transfer itself.
  struct CallParts {
    ScenarioTimes stalled{0};
    double transferring = 1;
  };

  // What a nanosecond of work that is given or taken does, apart from its queueing for a core and by that.
  struct MovedWork {
    [[gnu::always_inline]] void addTo(auto& clock, double work, double queuedPerWork) const {
      clock.add(work, onCore);
      if (queuedPerWork != 0) clock.add(work * queuedPerWork, queued);
    }

    ScenarioTimes onCore{0};
    ScenarioTimes queued{0};
  };

  struct OfRank {
    // Work that goes takes its pass's queueing along. Work that comes meets the rank's.
    [[gnu::always_inline]] void addChange(auto& clock, const Balance::Change& change,
                                          const Workload::Class& passes) const {
      const double ofPass = passes.queued / (1 - passes.queued);
      shared.addTo(clock, change.ifShared, change.ifShared < 0 ? ofPass : queuedPerWork);
      excessRemoved.addTo(clock, change.ifExcessRemoved, ofPass);
      if (change.noise != 0) noise.addTo(clock, change.noise, change.ifShared < 0 ? ofPass : queuedPerWork);
    }

    ByCompany<CallParts> calls;
    // For the parts of a Balance::Change.
    MovedWork shared;
    MovedWork excessRemoved;
    MovedWork noise;
    double queuedPerWork = 0;
  };

  EditTables(const JobModel& model, std::span<const Scenario> scenarios);

  std::vector<std::array<float, kScenariosAtOnce>> classes;
  std::vector<Site> sites;
  std::vector<OfRank> ranks;
  ScenarioTimes local{1};
  std::array<ScenarioTimes, kDependencyKinds>
      gates;  // added to a cause's time: far below zero if it is dropped
  bool usesBalance = false;

 private:
  void addComputing(const Workload& workload, const Scenario& scenario, std::size_t place);
  void addCalls(const Workload& workload, const Scenario& scenario, std::size_t place);
};

}  // namespace mpitap::analysis
