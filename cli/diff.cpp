#include "analysis/compare/diff.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include <cmath>
#include <iostream>
#include <stdexcept>

#include "analysis/mpi4py_helpers.h"
#include "cli/common/newer_trace.h"
#include "cli/common/report_options.h"
#include "report/views.h"
#include "report/words.h"
#include "support/outside_job/words.h"

namespace mpitap::cli::diff_command {
namespace {

constexpr int kOverThreshold = 1;

std::string firstFolder;
std::string secondFolder;
std::optional<std::string> threshold;
std::vector<std::string> gateLists;
ReportOptions options;

double fractionOf(const char* option, const std::string& text) {
  double percent = 0;
  if (!absl::SimpleAtod(absl::StripSuffix(absl::StripAsciiWhitespace(text), "%"), &percent) ||
      !std::isfinite(percent) || percent < 0)
    throw std::invalid_argument(fmt::format("{} '{}' is not a percentage; write one such as 5 or 2.5%",
                                            option, support::printable(text)));
  return percent / 100;
}

std::string measureNames() {
  std::vector<const char*> names;
  for (const analysis::Measure& measure : analysis::measures()) names.push_back(measure.name);
  return fmt::to_string(fmt::join(names, ", "));
}

struct Gates {
  std::vector<analysis::Gate> limits;
  bool latest = false;
};

Gates parseGates() {
  Gates gates;
  for (const std::string& list : gateLists) {
    for (const absl::string_view item : absl::StrSplit(list, ',')) {
      const std::vector<std::string> parts = absl::StrSplit(item, absl::MaxSplits('=', 1));
      const std::string name =
          absl::StrReplaceAll(absl::AsciiStrToLower(absl::StripAsciiWhitespace(parts[0])),
                              {{"-", "_"}, {" ", "_"}, {"ization", "isation"}});
      const auto measure = std::ranges::find(analysis::measures(), name, &analysis::Measure::name);
      if (name == "latest" && parts.size() == 1) {
        gates.latest = true;
      } else if (measure != analysis::measures().end() && parts.size() == 2) {
        gates.limits.push_back({&*measure, fractionOf("--gate", parts[1])});
      } else {
        throw std::invalid_argument(
            fmt::format("--gate '{}' is neither 'latest' nor MEASURE=PERCENT, with one of: {}",
                        support::printable(std::string(item)), measureNames()));
      }
    }
  }
  const auto isTime = [](const analysis::Gate& gate) {
    return gate.measure->unit == analysis::Measure::Unit::Nanoseconds;
  };
  if (options.until && std::ranges::any_of(gates.limits, isTime))
    throw std::invalid_argument("--until gives both runs the same elapsed time; gate on a --phase instead");
  return gates;
}

// Why the gates' figures would mislead; or null.
const char* obstacleTo(const Gates& gates, const analysis::Diff& diff) {
  if (gates.limits.empty()) return nullptr;
  if (!diff.before.allFinished() || !diff.after.allFinished())
    return "--gate needs two runs that finished and have all their ranks; see 'mpitap check'";
  const auto isEfficiency = [](const analysis::Gate& gate) {
    return gate.measure->unit == analysis::Measure::Unit::Fraction;
  };
  const auto isWhole = [](const analysis::Results& run) {
    const auto isMuchCounted = [&](const analysis::RankProfile& rank) {
      return rank.counted > analysis::kLeastGain * run.elapsed();
    };
    return run.complete() && run.diagnosis.unknown != analysis::Undiagnosed::Unrecorded &&
           std::ranges::none_of(run.profile.ranks, isMuchCounted);
  };
  if (std::ranges::any_of(gates.limits, isEfficiency) && !(isWhole(diff.before) && isWhole(diff.after)))
    return "--gate on an efficiency needs two whole traces; see 'mpitap check'";
  return nullptr;
}

int run() {
  const report::TextStyle style = options.style();
  const double allowed = fractionOf("--threshold", threshold.value_or("0"));
  const Gates gates = parseGates();
  sayIfStale({firstFolder, secondFolder});
  trace::Job firstJob(firstFolder);
  trace::Job secondJob(secondFolder);
  analysis::mergeMpi4pyHelpers(firstJob);
  analysis::mergeMpi4pyHelpers(secondJob);
  const analysis::Results first = options.analyse(firstJob, false);
  const analysis::Results second = options.analyse(secondJob, false);

  const analysis::Diff diff(first, second);
  std::vector<std::string> failures;
  if (const auto worst = threshold ? diff.regression(allowed) : std::nullopt)
    failures = {report::regressionWords(diff, *worst)};
  // A run that died early would otherwise pass as a faster one.
  if (threshold && !second.hang.threads.empty())
    failures = {"the second run did not finish; see 'mpitap report'"};
  const bool overThreshold = !failures.empty();
  if (const char* const obstacle = obstacleTo(gates, diff)) failures.emplace_back(obstacle);
  if (gates.latest && !isLatestTrace(secondFolder))
    failures.emplace_back("the second trace is not the latest");
  std::vector<analysis::Verdict> verdicts;
  for (const analysis::Gate& gate : gates.limits) {
    if (!verdicts.emplace_back(analysis::judge(gate, first, second)).passed)
      failures.push_back(report::verdictWords(verdicts.back()));
  }
  if (options.json) {
    report::writeJson(std::cout, diff, overThreshold, verdicts, failures);
  } else {
    report::writeText(std::cout, diff, style);
  }
  std::cout.flush();
  for (const std::string& failure : failures) say(failure);
  return failures.empty() ? 0 : kOverThreshold;
}

const Registration kDiff({
    .name = "diff",
    .summary = "Compare two runs: efficiencies, causes, routines and calls",
    .example = "mpitap diff before after --gate elapsed=5%",
    .options = options.after({{"BEFORE", &firstFolder, "The first trace's folder", "", true},
                              {"AFTER", &secondFolder, "The second trace's folder", "", true},
                              {"--gate", &gateLists,
                               "Exit 1 if that got worse by more than PERCENT; one of " + measureNames() +
                                   ". Or 'latest': if a newer trace stands beside AFTER",
                               "MEASURE=PERCENT"},
                              {"--threshold", &threshold,
                               "Exit 1 if the elapsed time, a function or a site grew by more than this "
                               "share of the first run's elapsed time",
                               "PERCENT"}}),
    .run = run,
});

}  // namespace
}  // namespace mpitap::cli::diff_command
