#include <fmt/format.h>

#include "report/counter_views.h"
#include "report/page/page.h"
#include "report/sampled_views.h"
#include "report/views.h"
#include "report/words.h"

namespace mpitap::report {
namespace {

std::string codeWords(const ScalingCode& code) {
  return code.function.empty() ? routineWords(code.frame) : callWords({code.function, code.frame});
}

// Less is within what samples and the machine vary by.
std::vector<const ScalingCode*> notable(const Scaling& scaling, const std::vector<ScalingCode>& all) {
  constexpr double kLeastShare = 0.01;
  std::vector<const ScalingCode*> some;
  for (const ScalingCode& code : all) {
    if (share(code.excess, scaling.runs.back().elapsed) >= kLeastShare) some.push_back(&code);
  }
  return some;
}

std::string scalingHeadline(const Scaling& scaling) {
  const ScalingRun& largest = scaling.runs.back();
  return fmt::format("{} scaling from {} to {}: speed-up {:.3g}, efficiency {}",
                     scaling.weak ? "Weak" : "Strong", countWords(scaling.runs.front().ranks),
                     countWords(largest.ranks, "rank"), largest.speedup, percentWords(largest.efficiency));
}

std::string largestRunWords(const Scaling& scaling) {
  return fmt::format("On {}: {}", countWords(scaling.runs.back().ranks, "rank"), scaling.runs.back().summary);
}

std::vector<std::string> scalingCaveats(const Scaling& scaling) {
  std::vector<std::string> lines;
  for (const ScalingRun& run : scaling.runs) {
    if (run.program != scaling.runs.front().program)
      lines.push_back(printable(fmt::format("{} is a run of {}, and the smallest is one of {}", run.folder,
                                            run.program, scaling.runs.front().program)));
    if (run.lacksCores)
      lines.push_back(printable(run.folder) +
                      " lacks cores, so its calls wait for ranks that have none; it does not show how the "
                      "program scales");
    if (!run.complete) lines.push_back(printable(run.folder) + " is incomplete; see 'mpitap check'");
    if (!run.sampled)
      lines.push_back(printable(run.folder) + " has no samples, so routines are not compared");
  }
  return lines;
}

Table runTable(const Scaling& scaling) {
  Table table{"Runs",
              {"ranks", "elapsed", "speed-up", "efficiency", "computation", "parallel", "load balance",
               "serialisation", "transfer", "trace"}};
  table.order = {0, false};
  table.fill(scaling.runs, SIZE_MAX, [](const ScalingRun& run) {
    return std::vector<Cell>{countCell(run.ranks),
                             timeCell(run.elapsed),
                             {fmt::format("{:.2f}", run.speedup), run.speedup},
                             percentCell(run.efficiency),
                             percentCell(run.computation),
                             percentCell(run.parts.parallel),
                             percentCell(run.parts.loadBalance),
                             percentCell(run.parts.serialisation),
                             percentCell(run.parts.transfer),
                             textCell(run.folder)};
  });
  return table;
}

Table factorTable(const Scaling& scaling) {
  Table table{"Computation, by the counters",
              {"ranks", "computation", "instructions", "instructions per cycle", "frequency"}};
  table.order = {0, false};
  const auto cellOf = [](std::optional<double> factor) {
    return factor ? percentCell(*factor) : Cell{"-", 0};
  };
  for (const ScalingRun& run : scaling.runs) {
    if (!run.factors) continue;
    table.rows.push_back({countCell(run.ranks), percentCell(run.computation),
                          cellOf(run.factors->instructions), cellOf(run.factors->perCycle),
                          percentCell(run.factors->frequency)});
  }
  return table;
}

Table codeTable(const Scaling& scaling, const char* title, const char* what,
                const std::vector<ScalingCode>& all, std::size_t most) {
  Table table{fmt::format("{}: time of the mean rank, by the number of ranks", title),
              {"too much", "of elapsed"}};
  for (const ScalingRun& run : scaling.runs) table.columns.push_back(countWords(run.ranks));
  table.columns.emplace_back(what);
  table.fill(notable(scaling, all), most, [&](const ScalingCode* code) {
    std::vector<Cell> row{timeCell(code->excess),
                          percentCell(share(code->excess, scaling.runs.back().elapsed))};
    for (const Time time : code->times) row.push_back(timeCell(time));
    row.push_back(textCell(codeWords(*code)));
    return row;
  });
  return table;
}

std::vector<Table> scalingTables(const Scaling& scaling, std::size_t most) {
  const char* const calls =
      scaling.runs.back().lacksCores ? "Calls that the lack of cores holds up" : "Calls that do not scale";
  return {runTable(scaling), factorTable(scaling),
          codeTable(scaling, "Routines that do not scale", "routine", scaling.routines, most),
          codeTable(scaling, calls, "call", scaling.calls, most)};
}

Json scalingRunsJson(const Scaling& scaling) {
  Json runs = Json::array();
  for (const ScalingRun& run : scaling.runs) {
    runs.push_back({{"ranks", run.ranks},
                    {"elapsed_s", seconds(run.elapsed)},
                    {"speedup", run.speedup},
                    {"efficiency", run.efficiency},
                    {"computation", run.computation},
                    {"factors", factorsJson(run.factors)},
                    {"efficiencies", efficiencyJson(run.parts)},
                    {"complete", run.complete},
                    {"trace", run.folder}});
  }
  return runs;
}

Json scalingCodeJson(Json identity, const ScalingCode& code) {
  Json times = Json::array();
  for (const Time time : code.times) times.push_back(seconds(time));
  identity.update({{"excess_s", seconds(code.excess)}, {"time_s_by_run", times}});
  return identity;
}

}  // namespace

void writeText(std::ostream& out, const Scaling& scaling, const TextStyle& style) {
  out << scalingHeadline(scaling) << "\n\n";
  writeParagraph(out, "  ", largestRunWords(scaling), style);
  const std::vector<std::string> lines = scalingCaveats(scaling);
  if (!lines.empty()) writeHeading(out << '\n', "About these traces", style);
  for (const std::string& line : lines) writeParagraph(out, "  - ", line, style);
  for (const Table& table : scalingTables(scaling, style.rows)) writeTable(out, table, style);
}

void writeJson(std::ostream& out, const Scaling& scaling) {
  Json json{
      {"summary", largestRunWords(scaling)}, {"caveats", scalingCaveats(scaling)}, {"weak", scaling.weak},
      {"runs", scalingRunsJson(scaling)},    {"routines", Json::array()},          {"sites", Json::array()}};
  for (const ScalingCode& code : scaling.routines)
    json["routines"].push_back(scalingCodeJson({{"code", siteJson(code.frame)}}, code));
  for (const ScalingCode& code : scaling.calls)
    json["sites"].push_back(
        scalingCodeJson({{"function", code.function}, {"site", siteJson(code.frame)}}, code));
  out << dump(json, 1) << '\n';
}

std::string offlinePage(const Scaling& scaling) {
  constexpr std::size_t kRows = 100;
  constexpr std::size_t kLines = 6;
  Json tables = Json::array();
  for (const Table& table : scalingTables(scaling, kRows)) {
    if (!table.rows.empty()) tables.push_back(tableJson(table));
  }
  std::vector<const ScalingCode*> worst = notable(scaling, scaling.routines);
  Json code = Json::array();
  if (scaling.runs.back().lacksCores) {
    std::vector<Time> times(scaling.runs.size());
    std::ranges::transform(scaling.runs, times.begin(), &ScalingRun::withoutCore);
    code.push_back({{"name", "without a core, also while waiting"}, {"times", times}});
  } else {
    std::ranges::copy(notable(scaling, scaling.calls), std::back_inserter(worst));
  }
  std::ranges::stable_sort(worst, std::greater(), &ScalingCode::excess);
  for (const ScalingCode* const one : std::span(worst).first(std::min(worst.size(), kLines)))
    code.push_back({{"name", textCell(codeWords(*one)).text}, {"times", one->times}});
  return pageOf(kScalingMarkup, kScalingScript,
                {{"headline", scalingHeadline(scaling)},
                 {"summary", largestRunWords(scaling)},
                 {"runs", scalingRunsJson(scaling)},
                 {"code", code},
                 {"tables", tables},
                 {"caveats", scalingCaveats(scaling)}},
                Connects::Never);
}

}  // namespace mpitap::report
