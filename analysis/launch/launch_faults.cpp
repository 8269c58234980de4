#include "analysis/launch/launch_faults.h"

#include <algorithm>
#include <map>

#include "analysis/launch/cores.h"
#include "analysis/thresholds.h"

namespace mpitap::analysis {
namespace {

Time findSlowStart(const Results& results) {
  if (results.scope.filtersTime() || results.inPhase) return 0;
  Time longest = 0;
  for (const trace::Process& process : results.scope.job.processes)
    longest = std::max(longest, process.launch.age);
  return longest > kLongStart && longest > kPartOfWorst * results.elapsed() ? longest : 0;
}

// The program may have connections of its own, so the bytes must be about those of the host's messages.
std::uint64_t findLocalTcp(const Results& results) {
  const std::vector<trace::Process>& processes = results.scope.job.processes;
  if (share(results.mean.transfer, results.elapsed()) < kLeastGain) return 0;
  std::map<Rank, std::uint64_t> fromOwnHost;
  for (const Pair& pair : results.profile.pairs) {
    if (pair.from != pair.to && pair.from >= 0 && pair.to >= 0 &&
        processes[pair.from].host == processes[pair.to].host)
      fromOwnHost[pair.to] += pair.sent.bytes;
  }
  std::uint64_t sum = 0;
  for (const auto& [rank, bytes] : fromOwnHost) {
    const std::uint64_t byTcp = processes[rank].launch.localTcpBytes;
    if (byTcp >= kLeastTcpBytes && byTcp >= kNearlyAll * bytes) sum += byTcp;
  }
  return sum;
}

std::optional<LaunchFaults::ReferenceBlas> findReferenceBlas(const SampledProfile& sampled) {
  std::optional<LaunchFaults::ReferenceBlas> found;
  KnownCodeFinder finder;
  for (const RoutineProfile& routine : sampled.routines) {
    const KnownCode* const known = finder.find(routine.frame);
    if (known == nullptr || known->meaning != Meaning::ReferenceBlas) continue;
    if (!found) found = {routine.frame, 0};
    found->share += share(routine.self.total, sampled.total);
  }
  return found && found->share >= kLeastOfCause ? found : std::nullopt;
}

std::optional<LaunchFaults::UnusedCores> findUnusedCores(const Results& results) {
  const std::vector<SystemProfile>& ranks = results.sampled.ranks;
  const auto alone = std::ranges::find_if(ranks, [&](const SystemProfile& rank) {
    const trace::Launch& launch = results.scope.job.processes[rank.rank].launch;
    return (!launch.isFromStart || rank.cores == launch.cores.size()) && rank.threads == 1 &&
           rank.underPool > kPartOfWorst * results.elapsed();
  });
  const int unused = alone == ranks.end() ? 0 : unusedCores(results.scope.job, alone->rank);
  if (unused == 0) return std::nullopt;
  return LaunchFaults::UnusedCores{alone->rank, unused, &knownCode()[alone->pool]};
}

}  // namespace

LaunchFaults findLaunchFaults(const Results& results) {
  return {results.scope.job.processes.front().launch.announcedSize, findSlowStart(results),
          findLocalTcp(results), findReferenceBlas(results.sampled), findUnusedCores(results)};
}

}  // namespace mpitap::analysis
