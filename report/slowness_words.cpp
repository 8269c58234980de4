#include "report/slowness_words.h"

#include <fmt/format.h>

#include <cmath>

#include "report/words.h"

namespace mpitap::report {
namespace {

constexpr double kLeastShown = 0.02;

std::string lateHostWords(const Slowness& slowness) {
  constexpr std::size_t kMostNamed = 2;
  constexpr std::size_t kLongestName = 40;
  std::vector<std::string> names;
  for (const std::string& host : slowness.hosts) {
    if (names.size() < kMostNamed) names.push_back(printable(host, kLongestName));
  }
  if (slowness.hosts.size() > kMostNamed)
    names.push_back(countWords(slowness.hosts.size() - kMostNamed, "other host"));
  return listWords(names);
}

// Those that make a difference.
std::vector<std::string> factorParts(const Factors& factors) {
  std::vector<std::string> parts;
  const auto add = [&](double ratio, const char* form, const char* above, const char* below) {
    if (std::abs(ratio - 1) >= kLeastShown)
      parts.push_back(
          fmt::format(fmt::runtime(form), percentWords(std::abs(ratio - 1)), ratio > 1 ? above : below));
  };
  if (factors.instructions) add(1 / *factors.instructions, "{} {} instructions", "more", "fewer");
  if (factors.perCycle) add(*factors.perCycle, "{} {} instructions per cycle", "more", "fewer");
  add(factors.frequency, "a {} {} frequency", "higher", "lower");
  return parts;
}

bool isMostlyFrequency(const Factors& factors) { return factors.frequency <= factors.perCycle.value_or(1); }

}  // namespace

std::string slownessWords(const Results& report, const RootCause& cause) {
  const Slowness& slowness = cause.slowness;
  const bool one = cause.ranks.size() == 1;
  if (slowness.mayBeHost)
    return fmt::format(" Every routine is slower alike, and only on {}, so that host may be the cause.",
                       lateHostWords(slowness));
  if (!slowness.factors) return "";
  const std::string parts = listWords(factorParts(*slowness.factors));
  if (!slowness.isSlowCore) {
    if (!slowness.factors->instructions && report.scope.job.counters.empty())
      return " The samples cannot tell the program's instructions from MPI's here; --counters-at calls can.";
    if (!slowness.factors->instructions) return " The counters cannot tell work from spinning here.";
    const bool mayPause = report.sampled.ranks.empty() && slowness.factors->frequency < 1 - kLeastShown;
    return parts.empty() ? ""
                         : fmt::format(" {} {}{}.", one ? "It has" : "They have", parts,
                                       mayPause ? ", or pauses that samples would show" : "");
  }
  const std::string who =
      slowness.isWholeHosts && !one
          ? fmt::format("All ranks of {} are slow: they do", lateHostWords(slowness))
          : fmt::format("{} on {} {} slow: {}", one ? "Its core" : "Their cores", lateHostWords(slowness),
                        one ? "is" : "are", one ? "it does" : "they do");
  return fmt::format(" {} the same work with {}.", who, parts);
}

std::string slownessAdvice(const RootCause& cause) {
  const Slowness& slowness = cause.slowness;
  if (!slowness.isSlowCore || !slowness.factors)
    return "Trace with --counters ipc to tell a slow host from more work.";
  const std::string what = isMostlyFrequency(*slowness.factors)
                               ? "throttling, power limits and slower kinds of core"
                               : "shared cores, distant or crowded memory and data that miss the caches";
  return fmt::format("Check for {}, or run {}.", what,
                     slowness.isWholeHosts ? "on other hosts" : "on other cores");
}

}  // namespace mpitap::report
