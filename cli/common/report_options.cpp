#include "cli/common/report_options.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>
#include <unistd.h>

#include <absl/strings/match.h>
#include <sys/ioctl.h>
#include <cstdlib>
#include <stdexcept>

#include "cli/common/filters.h"
#include "cli/common/installation.h"
#include "cli/common/progress.h"
#include "report/words.h"
#include "support/outside_job/words.h"

namespace mpitap::cli {
namespace {

std::uint32_t findPhase(const trace::Job& job, const std::string& name) {
  constexpr std::size_t kMostListed = 10;
  auto found = std::ranges::find(job.phases, name);
  const auto alike = [&](const std::string& known) { return absl::EqualsIgnoreCase(known, name); };
  if (found == job.phases.end() && std::ranges::count_if(job.phases, alike) == 1)
    found = std::ranges::find_if(job.phases, alike);
  if (found != job.phases.end()) return static_cast<std::uint32_t>(found - job.phases.begin());
  std::vector<std::string> known;
  for (const std::string& one : std::span(job.phases).first(std::min(job.phases.size(), kMostListed)))
    known.push_back("'" + support::printable(one) + "'");
  throw std::invalid_argument(
      fmt::format("--phase '{}' is not in this trace, which has {}{}", support::printable(name),
                  known.empty() ? "no phases" : fmt::to_string(fmt::join(known, ", ")),
                  job.phases.size() > kMostListed ? " and more" : ""));
}

// An operator's name may have a = of its own.
analysis::Supposition parseSupposition(const std::string& text) {
  using Of = analysis::Supposition::Of;
  const std::size_t sign = text.rfind('=');
  const std::string name(absl::StripAsciiWhitespace(absl::string_view(text).substr(0, sign)));
  analysis::Supposition parsed{Of::Routine, name};
  if (absl::EqualsIgnoreCase(name, "latency")) parsed.of = Of::Latency;
  if (absl::EqualsIgnoreCase(name, "bandwidth")) parsed.of = Of::Bandwidth;
  constexpr double kMostFactor = 1e6;
  if (sign == std::string::npos || name.empty() ||
      !absl::SimpleAtod(absl::StripSuffix(absl::string_view(text).substr(sign + 1), "x"), &parsed.factor) ||
      !(parsed.factor >= (parsed.of == Of::Bandwidth ? 1 / kMostFactor : 0) && parsed.factor <= kMostFactor))
    throw std::invalid_argument(
        fmt::format("--what-if takes a name and a factor of up to a million, as in solve=0.5, latency=0 or "
                    "bandwidth=2; not '{}'",
                    support::printable(text)));
  return parsed;
}

std::size_t terminalWidth() {
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : SIZE_MAX;
}

}  // namespace

std::vector<Option> ReportOptions::after(std::vector<Option> own) {
  return filtersAfter(printingAfter(std::move(own)));
}

std::vector<Option> ReportOptions::printingAfter(std::vector<Option> own) {
  own.insert(own.end(), {{"--json", &json, "Print JSON, with every row"},
                         {"--top", &top, "Rows of each table; 0 for all (default 10)", "N"}});
  return own;
}

std::vector<Option> ReportOptions::filtersAfter(std::vector<Option> own) {
  own.insert(own.end(),
             {{"--ranks", &ranks, "Only these ranks, as in 0-3,7", "LIST"},
              {"--from", &from, "Only from this time after MPI_Init, as in 1.5s or 20ms", "TIME"},
              {"--until", &until, "Only until this time after MPI_Init", "TIME"},
              {"--phase", &phase, "Only the time in this phase of the program", "NAME"},
              {"--skip", &skip, "Name sites by the code that called this library, source file or function",
               "NAME"}});
  return own;
}

analysis::Results ReportOptions::analyse(const trace::Job& job, bool forPage) const {
  const TimeFilter times = parseTimes(from, until);
  analysis::Options options{parseRanks(ranks, job.ranks()), times.from, times.until, {}, forPage};
  options.forPage = forPage;
  std::ranges::transform(whatIf, std::back_inserter(options.whatIf), parseSupposition);
  if (phase) options.phase = findPhase(job, *phase);
  for (const std::string& list : skip) {
    for (const absl::string_view name : absl::StrSplit(list, ',', absl::SkipWhitespace())) {
      const std::string& word = options.skip.emplace_back(absl::StripAsciiWhitespace(name));
      if (job.processGroup().leads() && std::ranges::none_of(job.frames, [&](const trace::Frame& frame) {
            return analysis::FrameFilter::names(word, frame);
          }))
        say(fmt::format("--skip '{}' names no library, source file or function in this trace",
                        support::printable(word)));
    }
  }
  const Progress bar(job, "analysing");
  return {job, std::move(options)};
}

report::TextStyle ReportOptions::style() const {
  constexpr std::int64_t kUsualRows = 10;
  const std::int64_t rows = top.value_or(kUsualRows);
  if (rows < 0) throw std::invalid_argument("--top takes a number of rows, or 0 for all");
  // A launcher may give its ranks a terminal of its own, wherever the output goes.
  const bool terminal = isatty(STDOUT_FILENO) == 1 && !isOneOfMany();
  return {.rows = rows == 0 ? SIZE_MAX : static_cast<std::size_t>(rows),
          .color = terminal && std::getenv("NO_COLOR") == nullptr,
          .width = terminal ? terminalWidth() : SIZE_MAX};
}

}  // namespace mpitap::cli
