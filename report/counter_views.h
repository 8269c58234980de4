// What the counters tell, for the report's forms.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/results.h"
#include "report/json.h"
#include "report/table.h"

namespace mpitap::report {

// From the readings at calls, or else from those at samples.
struct CounterTotal {
  std::string name;
  Rank rank;
  std::int64_t inMpi;
  std::int64_t computing;
};
std::vector<CounterTotal> counterTotals(const Results& report);

Cell counterCell(std::int64_t value);
Cell ratioCell(std::optional<double> ratio);
Table counterTotalsTable(const Results& report);
Table routineCountsTable(const Results& report, std::size_t most);
std::vector<std::string> counterCaveats(const Results& report);

// The first two are keys to add to a row.
Json routineCountsJson(const Results& report, const RoutineProfile& routine);
Json slownessJson(const Slowness& slowness);
Json factorsJson(const std::optional<Factors>& factors);

}  // namespace mpitap::report
