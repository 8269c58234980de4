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

  struct OfRank {
    ByCompany<CallParts> calls;
    // For the parts of a Balance::Change.
    ScenarioTimes shared{0};
    ScenarioTimes excessRemoved{0};
    ScenarioTimes noise{0};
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
