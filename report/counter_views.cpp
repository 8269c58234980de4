#include "report/counter_views.h"

#include <fmt/format.h>

#include <cmath>

#include "report/sampled_views.h"
#include "report/words.h"

namespace mpitap::report {
namespace {

bool hasCounts(const Results& report, const RoutineProfile& routine) {
  for (std::size_t counter = 0; counter < report.code.counters.size(); ++counter) {
    if (routine.counts.of(counter)) return true;
  }
  return false;
}

Json numberOrNull(std::optional<double> number) { return number ? Json(*number) : Json(); }

}  // namespace

std::vector<CounterTotal> counterTotals(const Results& report) {
  const std::vector<std::string>& atCalls = report.scope.job.counters;
  const std::vector<std::string>& atSamples = report.code.counters;
  std::vector<CounterTotal> totals;
  for (const RankBreakdown& rank : report.ranks) {
    const std::vector<CounterSum>& sums = report.profile.ranks[rank.rank].counters;
    for (const CounterSum& sum : sums)
      totals.push_back({atCalls[sum.counter], rank.rank, sum.inMpi, sum.computing});
    const SystemProfile* const system = report.sampled.systemOf(rank.rank);
    for (std::size_t counter = 0; counter < atSamples.size() && system != nullptr && sums.empty();
         ++counter) {
      const auto inMpi = system->counts.inMpi.of(counter);
      const auto computing = system->counts.computing.of(counter);
      if (inMpi || computing)
        totals.push_back({atSamples[counter], rank.rank, inMpi.value_or(0), computing.value_or(0)});
    }
  }
  return totals;
}

Cell counterCell(std::int64_t value) {
  return {(value < 0 ? "-" : "") + countWords(std::llabs(value)), static_cast<double>(value)};
}

Cell ratioCell(std::optional<double> ratio) {
  return {ratio ? fmt::format("{:.3g}", *ratio) : "-", ratio.value_or(0)};
}

Table counterTotalsTable(const Results& report) {
  Table table{"Counters, summed over ranks", {"computing", "in MPI", "counter"}};
  table.order.reset();
  std::vector<CounterTotal> sums;
  for (const CounterTotal& own : counterTotals(report)) {
    auto sum = std::ranges::find(sums, own.name, &CounterTotal::name);
    if (sum == sums.end()) sum = sums.insert(sum, {own.name, kNoRank, 0, 0});
    __builtin_add_overflow(sum->computing, own.computing, &sum->computing);
    __builtin_add_overflow(sum->inMpi, own.inMpi, &sum->inMpi);
  }
  for (const CounterTotal& sum : sums)
    table.rows.push_back({counterCell(sum.computing), counterCell(sum.inMpi), textCell(sum.name)});
  return table;
}

Table routineCountsTable(const Results& report, std::size_t most) {
  Table table{"Counters by routine, in its own code, summed over ranks and threads", {"own"}};
  const std::vector<std::string>& counters = report.code.counters;
  const std::vector<Ratio> ratios = ratiosAmong(counters);
  for (const std::string& counter : counters) table.columns.push_back(textCell(counter).text);
  for (const Ratio& ratio : ratios) table.columns.emplace_back(ratio.name);
  table.columns.emplace_back("routine");
  std::vector<const RoutineProfile*> counted;
  for (const RoutineProfile& routine : report.sampled.routines) {
    if (hasCounts(report, routine)) counted.push_back(&routine);
  }
  const auto subjectOf = [](const RoutineProfile* routine) { return Subject::routine(routine->frame); };
  table.fill(counted, most, subjectOf, [&](const RoutineProfile* routine) {
    std::vector<Cell> row{timeCell(routine->self.total)};
    const auto add = [&](Cell cell, bool isKnown) {
      if (isKnown && routine->counts.isMixed()) cell.text.insert(0, "~");
      row.push_back(isKnown ? std::move(cell) : Cell{"-", 0});
    };
    for (std::size_t counter = 0; counter < counters.size(); ++counter) {
      Cell cell = counterCell(routine->counts.of(counter).value_or(0));
      if (!routine->counts.isWhole(counter)) cell.text.insert(0, ">");
      add(std::move(cell), routine->counts.of(counter).has_value());
    }
    for (const Ratio& ratio : ratios)
      add(ratioCell(routine->counts.of(ratio)), routine->counts.of(ratio).has_value());
    row.push_back(textCell(routineWords(routine->frame)));
    return row;
  });
  return table;
}

std::vector<std::string> counterCaveats(const Results& report) {
  std::vector<std::string> lines;
  if (std::ranges::any_of(report.sampled.routines, [&](const RoutineProfile& routine) {
        return hasCounts(report, routine) && routine.counts.isMixed();
      }))
    lines.emplace_back(
        "counts with a ~ are mixed with those of other code, as the routine runs for only a few samples at a "
        "time; a higher --sample parts them better");
  const auto lacksCounts = [&](const RoutineProfile& routine) {
    for (std::size_t counter = 0; counter < report.code.counters.size(); ++counter) {
      if (routine.counts.of(counter) && !routine.counts.isWhole(counter)) return true;
    }
    return false;
  };
  if (std::ranges::any_of(report.sampled.routines, lacksCounts))
    lines.emplace_back("counts with a > lack over a tenth of their routine's time");
  Counts all;
  for (const SystemProfile& rank : report.sampled.ranks) all.add(rank.counts.computing);
  for (std::size_t counter = 0; counter < all.byCounter.size(); ++counter) {
    const std::string name = printable(report.code.counters[counter]);
    if (!all.isWhole(counter)) {
      lines.push_back(fmt::format(
          "{} was read for only {} of the routines' time on a core, so their counts are too low: it stopped, "
          "or some threads were short-lived or could not have it",
          name, percentWords(share(all.byCounter[counter].time, all.time))));
    } else if (all.byCounter[counter].value == 0 && name.starts_with("PAPI_")) {
      lines.push_back(name +
                      " stayed at 0; a virtual or emulated processor may accept an event and not count it");
    }
  }
  return lines;
}

Json routineCountsJson(const Results& report, const RoutineProfile& routine) {
  Json json{{"counters", Json::object()},
            {"ratios", Json::object()},
            {"counters_mixed", routine.counts.isMixed()},
            {"counters_too_low", Json::array()}};
  for (std::size_t counter = 0; counter < report.code.counters.size(); ++counter) {
    const std::optional<std::int64_t> count = routine.counts.of(counter);
    if (!count) continue;
    json["counters"][report.code.counters[counter]] = *count;
    if (!routine.counts.isWhole(counter)) json["counters_too_low"].push_back(report.code.counters[counter]);
  }
  if (json["counters"].empty()) return json;
  for (const Ratio& ratio : ratiosAmong(report.code.counters)) {
    if (const auto value = routine.counts.of(ratio)) json["ratios"][ratio.name] = *value;
  }
  return json;
}

Json factorsJson(const std::optional<Factors>& factors) {
  if (!factors) return nullptr;
  return {{"instructions", numberOrNull(factors->instructions)},
          {"ipc", numberOrNull(factors->perCycle)},
          {"frequency", factors->frequency}};
}

Json slownessJson(const Slowness& slowness) {
  const bool blamesHosts = slowness.isSlowCore || slowness.mayBeHost;
  return {{"factors", factorsJson(slowness.factors)},
          {"hosts", blamesHosts ? slowness.hosts : std::vector<std::string>()},
          {"whole_hosts", blamesHosts && slowness.isWholeHosts}};
}

}  // namespace mpitap::report
