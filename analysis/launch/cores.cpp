#include "analysis/launch/cores.h"

#include <algorithm>
#include <set>

namespace mpitap::analysis {

CoreShortage explainShortage(const Results& results, Rank rank) {
  const trace::Job& job = results.scope.job;
  const trace::Process& own = job.processes[rank];
  if (own.launch.cores.empty()) return {};
  CoreShortage shortage{.hostCores = own.launch.hostCores};
  std::set<int> shared;
  for (Rank other = 0; other < job.ranks(); ++other) {
    const std::vector<int>& cores = job.processes[other].launch.cores;
    if (job.processes[other].host != own.host ||
        std::ranges::find_first_of(cores, own.launch.cores) == cores.end())
      continue;
    const SystemProfile* const system = results.sampled.systemOf(other);
    if (job.processes[other].launch.isFromStart && (system == nullptr || system->cores != cores.size()))
      return {};  // it has bound its threads anew since
    shortage.ranks.push_back(other);
    shortage.threads += system != nullptr ? static_cast<int>(system->threads) : 1;
    shared.insert(cores.begin(), cores.end());
  }
  shortage.cores.assign(shared.begin(), shared.end());
  if (const SystemProfile* const system = results.sampled.systemOf(rank);
      system != nullptr && system->underPool > 0)
    shortage.pool = &knownCode()[system->pool];
  if (shortage.threads <= std::ssize(shared)) {
    shortage.reason = CoreShortage::OtherProcess;
  } else if (shortage.threads <= std::ssize(shared) + unusedCores(job, rank)) {
    shortage.reason = CoreShortage::Binding;
  } else {
    shortage.reason = shortage.threads == std::ssize(shortage.ranks) ? CoreShortage::TooManyRanks
                                                                     : CoreShortage::TooManyThreads;
  }
  return shortage;
}

int unusedCores(const trace::Job& job, Rank rank) {
  std::set<int> used;
  for (const trace::Process& process : job.processes) {
    if (process.host != job.processes[rank].host) continue;
    if (process.launch.cores.empty()) return 0;  // it may have used any
    used.insert(process.launch.cores.begin(), process.launch.cores.end());
  }
  return std::max(job.processes[rank].launch.hostCores - static_cast<int>(used.size()), 0);
}

}  // namespace mpitap::analysis
