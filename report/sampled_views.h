// What the samples tell, for the report's three forms.
#pragma once

#include <string>
#include <vector>

#include "analysis/results.h"
#include "report/json.h"
#include "report/table.h"

namespace mpitap::report {

std::string routineWords(const trace::Frame& frame);  // "chemistry (model.f90:88)"

std::vector<Table> sampledTables(const Results& report, std::size_t most);

std::vector<std::string> sampledCaveats(const Results& report);
// Null unless it tells more than MPI's efficiencies do.
const HybridEfficiency* notableHybridEfficiency(const Results& report);

// Of a thread outside MPI; both are empty if the samples do not tell.
std::string lastSeenWords(const Unfinished& thread);  // "; running, for the last 3 s within newton, at ..."
std::string lastSeenRoutine(const Unfinished& thread);
std::string crashWords(const Unfinished& thread);

Json routineJson(const Results& report, const RoutineProfile& routine);
Json branchJson(const Branch& branch);
Json systemJson(const Results& report, const SystemProfile& rank);
Json sampledFileJson(const Results& report, const SampledFile& file);
Json hybridJson(const Results& report);
Json stackJson(const std::vector<trace::Frame>& frames);

}  // namespace mpitap::report
