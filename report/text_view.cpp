#include <absl/strings/match.h>
#include <fmt/format.h>

#include <cmath>

#include "analysis/hang/standstill.h"
#include "report/cause_words.h"
#include "report/error_words.h"
#include "report/findings.h"
#include "report/launch_words.h"
#include "report/opening.h"
#include "report/sampled_views.h"
#include "report/tables.h"
#include "report/views.h"
#include "report/words.h"

namespace mpitap::report {
namespace {

void writeList(std::ostream& out, const std::string& heading, const std::vector<std::string>& lines,
               const TextStyle& style) {
  if (lines.empty()) return;
  out << '\n';
  writeHeading(out, heading, style);
  for (const std::string& line : lines) writeParagraph(out, "  - ", printable(line), style);
}

void writeCauses(std::ostream& out, const Results& report, const std::string& summary,
                 const TextStyle& style) {
  const std::vector<std::string> lines = causeLines(report);
  if (lines.empty() && !report.hang.threads.empty() && !hasFailed(report))
    return writeList(out, "Causes", {noCauseWords(report)}, style);
  if (lines.empty() || (lines.size() == 1 && summary.starts_with(lines.front()))) return;
  out << '\n';
  writeHeading(out, "Causes", style);
  for (std::size_t index = 0; index < std::min(lines.size(), style.rows); ++index)
    writeParagraph(out, fmt::format("  {}. ", index + 1), printable(lines[index]), style);
}

// Those that the summary had no room for.
void writeLaunch(std::ostream& out, const Results& report, const std::string& summary,
                 const TextStyle& style) {
  std::vector<std::string> lines;
  for (const LaunchNote& note : launchNotes(report)) {
    if (!absl::StrContains(summary, note.text) || !absl::StrContains(summary, note.advice))
      lines.push_back(note.text + " " + note.advice);
  }
  writeList(out, "The launch", lines, style);
}

void writeCallTree(std::ostream& out, const Results& report, const TextStyle& style) {
  const std::vector<Branch>& tree = report.sampled.tree;
  if (tree.empty() || style.rows == 0) return;
  // The smallest branches go first. A branch is no larger than its caller, so the rest is still a tree.
  std::vector<Time> times(tree.size());
  std::ranges::transform(tree, times.begin(), &Branch::time);
  std::ranges::sort(times, std::greater());
  const Time least = times[std::min(style.rows, times.size()) - 1];
  out << '\n';
  writeHeading(out, "Call tree: shares of the sampled time, with callees and without MPI", style);
  for (const auto& [depth, frame, time] : tree) {
    if (time < least) continue;
    writeParagraph(
        out, fmt::format("  {:>5}  {:{}}", percentWords(share(time, report.sampled.total)), "", 2 * depth),
        textCell(routineWords(frame)).text, style);
  }
}

void writeSplit(std::ostream& out, const Results& report, const TextStyle& style) {
  out << '\n';
  writeHeading(out, "Time of the mean rank", style);
  const auto writePart = [&](const char* name, Time time, const char* meaning) {
    constexpr int kBarWidth = 20;
    const double part = std::clamp(share(time, report.elapsed()), 0.0, 1.0);
    writeParagraph(out,
                   fmt::format("  {:<10}{:>8}{:>6}  {:.<{}}  ", name, timeWords(time), percentWords(part),
                               std::string(std::lround(part * kBarWidth), '#'), kBarWidth),
                   meaning, style);
  };
  writePart("computing", report.mean.computing, "outside MPI");
  writePart("waiting", report.mean.waiting, "in MPI, for another rank");
  writePart("transfer", report.mean.transfer, "in MPI otherwise");
  if (std::ranges::any_of(report.profile.ranks, [](const RankProfile& rank) { return rank.unknown > 0; })) {
    writePart("unknown", report.mean.unknown, "not recorded call by call");
  } else if (report.mean.unknown > 0 && report.inPhase) {
    writePart("elsewhere", report.mean.unknown, "as it spent less in the phase");
  } else if (report.mean.unknown > 0) {
    writePart("unknown", report.mean.unknown, "after its records end");
  }

  if (!report.hasEfficiencies()) return;
  const Efficiency& of = report.efficiency;
  out << '\n';
  writeHeading(out, "Efficiency", style);
  out << fmt::format("  parallel {} = load balance {} x communication {}\n", percentWords(of.parallel),
                     percentWords(of.loadBalance), percentWords(of.communication))
      << fmt::format("  communication {} = serialisation {} x transfer {}\n", percentWords(of.communication),
                     percentWords(of.serialisation), percentWords(of.transfer));
  if (const HybridEfficiency* const hybrid = notableHybridEfficiency(report)) {
    writeParagraph(
        out, "  ",
        fmt::format("hybrid {} = parallel {} x threads {}, counting the time that threads lose outside MPI",
                    percentWords(hybrid->parallel), percentWords(of.parallel),
                    percentWords(hybrid->threadsParallel)),
        style);
  }
}

}  // namespace

void writeText(std::ostream& out, const Results& report, const TextStyle& style) {
  writeHeading(out, printable(headline(report)), style);
  const std::string summary = summaryWords(report);
  if (report.hang.threads.empty()) {
    writeParagraph(out << '\n', "  ", summary, style);
  } else if (!hasFailed(report) && !report.diagnosis.causes.empty()) {
    writeParagraph(out << '\n', "  ", printable(diagnosisWords(report)), style);
  }
  writeList(out, "The job did not finish, or has not yet", hangWords(report, style.rows), style);
  writeList(out, "Errors", errorWords(report, style.rows), style);
  if (report.whatIf) {
    out << '\n';
    writeHeading(out, "What if", style);
    writeParagraph(out, "  ", printable(whatIfWords(report)), style);
  }
  writeCauses(out, report, summary, style);
  writeLaunch(out, report, summary, style);
  writeCallTree(out, report, style);
  writeList(out, "Steps", stepWords(report), style);
  writeSplit(out, report, style);
  writeList(out, "What cost most", findings(report), style);
  for (const Table& table : reportTables(report, style.rows)) writeTable(out, table, style);
  writeList(out, "About this trace", caveats(report), style);
}

}  // namespace mpitap::report
