#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "analysis/compare/diff.h"
#include "report/cause_words.h"
#include "report/findings.h"
#include "report/json.h"
#include "report/sampled_views.h"
#include "report/views.h"
#include "report/words.h"
#include "trace/problems.h"

namespace mpitap::report {
namespace {

std::vector<Cell> timeRow(const Diff& diff, Time before, Time after) {
  std::vector<Cell> row{timeCell(after - before), percentCell(share(after - before, diff.before.elapsed()))};
  for (Cell& cell : row) cell.text = std::string(after > before ? "+" : "") + cell.text;
  row.insert(row.end(), {timeCell(before), timeCell(after)});
  return row;
}

// The part of the mean rank's time that changed most in the direction of the whole.
std::string largestChangeWords(const Diff& diff, Time sign) {
  std::string name;
  Time most = 0;
  const auto offer = [&](Time growth, const std::string& words) {
    if (sign * growth <= most) return;
    most = sign * growth;
    name = words;
  };
  for (const RoutineChange& change : diff.routines) offer(change.growth(), routineWords(change.frame));
  if (diff.routines.empty()) offer(diff.after.mean.computing - diff.before.mean.computing, "computing");
  for (const Change& change : diff.sites) offer(change.growth(), callWords({change.function, change.frame}));
  if (most == 0) return "";
  return fmt::format(" The mean rank's time {} most in {}, by {}.", sign > 0 ? "grew" : "fell", name,
                     timeWords(most));
}

std::string diffSummary(const Diff& diff) {
  if (const bool first = !diff.before.hang.threads.empty(); first || !diff.after.hang.threads.empty())
    return fmt::format("The {} run did not finish, so the times do not tell which is faster.",
                       first ? "first" : "second");
  const Time growth = diff.after.elapsed() - diff.before.elapsed();
  const double part = std::abs(share(growth, diff.before.elapsed()));
  std::string words =
      fmt::format("The second run is {} {}", percentWords(part), growth > 0 ? "longer" : "shorter");
  words += part < kLeastGain ? ", and two runs of one job often differ by as much."
                             : "." + largestChangeWords(diff, growth > 0 ? 1 : -1);
  if (!diff.launch.empty())
    words += fmt::format(" The launches differ in {}{}.", diff.launch.front().what,
                         diff.launch.size() > 1 ? " and more" : "");
  return printable(words);
}

Table launchChanges(const Diff& diff, std::size_t most) {
  Table table{"Libraries and settings that differ", {"what", "before", "after"}};
  table.fill(diff.launch, most, [](const LaunchChange& change) {
    const auto cell = [](const std::string& value) { return textCell(value.empty() ? "none" : value); };
    return std::vector{textCell(change.what), cell(change.before), cell(change.after)};
  });
  return table;
}

Table splitTable(const Diff& diff) {
  Table table{"Time of the mean rank", {"change", "of elapsed", "before", "after", "part"}};
  const auto add = [&](const char* name, Time before, Time after) {
    table.rows.emplace_back(timeRow(diff, before, after)).push_back({name});
  };
  add("elapsed", diff.before.elapsed(), diff.after.elapsed());
  add("computing", diff.before.mean.computing, diff.after.mean.computing);
  add("waiting", diff.before.mean.waiting, diff.after.mean.waiting);
  add("transfer", diff.before.mean.transfer, diff.after.mean.transfer);
  return table;
}

Table changeTable(const Diff& diff, const std::string& title, const std::vector<Change>& changes,
                  std::size_t most) {
  Table table{title + ": time of the mean rank, calls of all",
              {"change", "of elapsed", "before", "after", "calls before", "calls after", "call"}};
  table.fill(changes, most, [&](const Change& change) {
    std::vector<Cell> row = timeRow(diff, change.before.time, change.after.time);
    row.insert(row.end(), {countCell(change.before.calls), countCell(change.after.calls),
                           textCell(callWords({change.function, change.frame}))});
    return row;
  });
  return table;
}

Table efficiencyChanges(const Diff& diff) {
  Table table{"Efficiency", {"points", "before", "after", "efficiency"}};
  if (!diff.before.hasEfficiencies() || !diff.after.hasEfficiencies()) return table;
  for (const Measure& measure : measures()) {
    if (measure.unit != Measure::Unit::Fraction) continue;
    const double before = measure.of(diff.before);
    const double after = measure.of(diff.after);
    table.rows.push_back({{fmt::format("{:+.1f}", 100 * (after - before)), after - before},
                          percentCell(before),
                          percentCell(after),
                          {absl::StrReplaceAll(measure.name, {{"_", " "}})}});
  }
  return table;
}

Table causeChanges(const Diff& diff) {
  Table table{"Causes, by what mending them would gain",
              {"change", "of elapsed", "before", "after", "kind", "ranks", "in"}};
  table.fill(diff.causes, SIZE_MAX, [&](const CauseChange& change) {
    const RootCause& cause = change.after != nullptr ? *change.after : *change.before;
    const Time before = change.before != nullptr ? change.before->gain : 0;
    std::vector<Cell> row = timeRow(diff, before, before + change.growth());
    if (change.before == nullptr) row[2].text = diff.before.diagnosis.unknown ? "unknown" : "none";
    if (change.after == nullptr) row[3].text = diff.after.diagnosis.unknown ? "unknown" : "none";
    row.insert(row.end(), {{kindOf(cause)},
                           {trace::rankList(cause.ranks)},
                           textCell(cause.code ? routineWords(*cause.code) : "")});
    return row;
  });
  return table;
}

Table routineChanges(const Diff& diff, std::size_t most) {
  Table table{"Routines outside MPI, by samples: own time of the mean rank",
              {"change", "of elapsed", "before", "after", "most change", "on rank", "routine"}};
  table.fill(diff.routines, most, [&](const RoutineChange& change) {
    std::vector<Cell> row = timeRow(diff, change.before, change.after);
    const bool byRank = change.mostRank != kNoRank;
    row.insert(row.end(), {byRank ? timeRow(diff, 0, change.mostGrowth).front() : Cell{"-", 0},
                           {byRank ? std::to_string(change.mostRank) : "-", change.mostRank},
                           textCell(routineWords(change.frame))});
    return row;
  });
  return table;
}

Json causeChangeJson(const Diff& diff, const CauseChange& change) {
  const auto side = [](const Results& run, const RootCause* cause) {
    return cause != nullptr ? causeJson(run, *cause) : Json();
  };
  return {{"kind", kindOf(change.after != nullptr ? *change.after : *change.before)},
          {"change_s", seconds(change.growth())},
          {"before", side(diff.before, change.before)},
          {"after", side(diff.after, change.after)}};
}

Json routineChangeJson(const RoutineChange& change) {
  const bool byRank = change.mostRank != kNoRank;
  return {{"code", siteJson(change.frame)},
          {"change_s", seconds(change.growth())},
          {"before_s", seconds(change.before)},
          {"after_s", seconds(change.after)},
          {"most_change_s", byRank ? Json(seconds(change.mostGrowth)) : Json()},
          {"most_rank", byRank ? Json(change.mostRank) : Json()}};
}

Json verdictJson(const Verdict& verdict) {
  const double unit = verdict.gate.measure->unit == Measure::Unit::Nanoseconds ? 1e9 : 1;
  return {{"measure", verdict.gate.measure->name},
          {"allowed", verdict.gate.allowed},
          {"before", verdict.before / unit},
          {"after", verdict.after / unit},
          {"passed", verdict.passed}};
}

Json runJson(const Results& report) {
  return {{"ranks", report.scope.job.ranks()},
          {"complete", report.complete()},
          {"elapsed_s", seconds(report.elapsed())},
          {"computing_s", seconds(report.mean.computing)},
          {"waiting_s", seconds(report.mean.waiting)},
          {"transfer_s", seconds(report.mean.transfer)},
          {"efficiency", report.hasEfficiencies() ? efficiencyJson(report.efficiency) : Json()}};
}

Json changeJson(Json identity, const Change& change) {
  const auto usageJson = [](const Usage& usage) {
    return Json{{"time_s", seconds(usage.time)}, {"calls", usage.calls}, {"bytes", usage.bytes}};
  };
  identity.update({{"change_s", seconds(change.growth())},
                   {"before", usageJson(change.before)},
                   {"after", usageJson(change.after)}});
  return identity;
}

}  // namespace

std::string regressionWords(const Diff& diff, const Change& worst) {
  const Time saved = diff.before.elapsed() - diff.after.elapsed();
  return printable(fmt::format(
      "{} grew by {}, which is {} of the first run's elapsed time and over the threshold{}",
      callWords({worst.function, worst.frame}), timeWords(worst.growth()),
      percentWords(share(worst.growth(), diff.before.elapsed())),
      saved <= 0
          ? ""
          : fmt::format("; the run itself is {} shorter, and --gate elapsed=5% would look at that alone",
                        percentWords(share(saved, diff.before.elapsed())))));
}

std::string verdictWords(const Verdict& verdict) {
  const Measure& measure = *verdict.gate.measure;
  const auto words = [&](double value) {
    switch (measure.unit) {
      case Measure::Unit::Nanoseconds: return timeWords(static_cast<Time>(value));
      case Measure::Unit::Fraction: return fmt::format("{:.1f}%", 100 * value);
      default: return countWords(static_cast<std::uint64_t>(value));
    }
  };
  const bool falls = measure.unit == Measure::Unit::Fraction;
  return fmt::format("{} {} from {} to {}, and --gate allows {}{:g}{}", measure.name, falls ? "fell" : "grew",
                     words(verdict.before), words(verdict.after), falls ? "a fall by " : "",
                     100 * verdict.gate.allowed, falls ? "" : "%");
}

void writeText(std::ostream& out, const Diff& diff, const TextStyle& style) {
  out << "before  " << printable(headline(diff.before)) << "\nafter   " << printable(headline(diff.after))
      << '\n';
  out << '\n';
  writeParagraph(out, "  ", diffSummary(diff), style);
  writeTable(out, launchChanges(diff, style.rows), style);
  writeTable(out, splitTable(diff), style);
  writeTable(out, efficiencyChanges(diff), style);
  writeTable(out, causeChanges(diff), style);
  writeTable(out, routineChanges(diff, style.rows), style);
  if (diff.before.sampled.ranks.empty() != diff.after.sampled.ranks.empty())
    out << "\nRoutines are not compared, as only one run has samples.\n";
  writeTable(out, changeTable(diff, "Functions", diff.functions, style.rows), style);
  writeTable(out, changeTable(diff, "Call sites", diff.sites, style.rows), style);
}

void writeJson(std::ostream& out, const Diff& diff, bool overThreshold, const std::vector<Verdict>& gates,
               const std::vector<std::string>& failures) {
  Json json{
      {"before", runJson(diff.before)}, {"after", runJson(diff.after)}, {"over_threshold", overThreshold},
      {"failures", failures},           {"functions", Json::array()},   {"sites", Json::array()},
      {"routines", Json::array()},      {"causes", Json::array()},      {"gates", Json::array()}};
  json.update({{"summary", diffSummary(diff)}, {"launch", Json::array()}});
  for (const auto& [what, before, after] : diff.launch)
    json["launch"].push_back({{"what", what}, {"before", before}, {"after", after}});
  for (const RoutineChange& change : diff.routines) json["routines"].push_back(routineChangeJson(change));
  for (const CauseChange& change : diff.causes) json["causes"].push_back(causeChangeJson(diff, change));
  for (const Verdict& verdict : gates) json["gates"].push_back(verdictJson(verdict));
  for (const Change& change : diff.functions)
    json["functions"].push_back(changeJson({{"name", change.function}}, change));
  for (const Change& change : diff.sites)
    json["sites"].push_back(
        changeJson({{"function", change.function}, {"site", siteJson(change.frame)}}, change));
  out << dump(json, 1) << '\n';
}

}  // namespace mpitap::report
