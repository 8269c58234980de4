#include "trace/run_start.h"

#include <algorithm>

#include "model/functions.h"
#include "trace/slices.h"

namespace mpitap::trace {
namespace {

RunStart startOf(const Job& job, const auto& starts, Rank rank) {
  const bool initialises =
      std::ranges::any_of(job.sources().ranks[rank]->sites, [&](SiteId site) { return starts(site); });
  RunStart first{kForever, job.processes[rank].locations.front()};
  RankReader reader(job, rank,
                    {.operations = false, .countsAsProgress = false, .readSize = journal::kBlockSize});
  Time entered = 0;
  for (std::size_t calls = 1; !reader.exhausted() && (initialises || first.time == kForever);
       calls = std::min<std::size_t>(2 * calls, 1024)) {
    reader.read(kForever, calls);
    reader.cut(kForever);
    for (const Call& call : reader.tables().calls()) {
      if (!call.has(Call::kJournalEnds)) first.time = std::min(first.time, call.enter);
      if (!call.has(Call::kBegins | Call::kEnds) || !starts(call.site)) continue;
      if (call.has(Call::kBegins)) entered = call.enter;
      if (call.has(Call::kEnds)) return {call.has(Call::kUnfinished) ? entered : call.leave, call.location};
    }
  }
  return first;
}

// By calls and not by time, since a thread that only listens for a request to stop is in MPI all the time.
LocationId ownerOf(const Job& job, const std::vector<bool>& communicates, LocationId starter) {
  const std::vector<LocationId>& locations = job.processes[job.locations[starter].rank].locations;
  if (locations.size() == 1) return starter;
  std::vector<std::uint64_t> calls(locations.size());
  RankReader reader(job, job.locations[starter].rank, {.operations = false, .countsAsProgress = false});
  while (!reader.exhausted()) {
    reader.read(kForever, 1024);
    reader.cut(kForever);
    for (const Call& call : reader.tables().calls()) {
      if (call.has(Call::kEnds) && communicates[call.site]) ++calls[call.location - locations.front()];
    }
  }
  for (const Total& total : reader.remainder().totals)
    calls[total.location - locations.front()] += communicates[total.site] ? total.calls : 0;
  const auto busiest = std::ranges::max_element(calls);
  return *busiest > 2 * calls[starter - locations.front()] ? locations[busiest - calls.begin()] : starter;
}

}  // namespace

std::vector<RunStart> findRunStarts(const Job& job) {
  std::vector<bool> startsMpi;
  std::vector<bool> communicates;
  for (SiteId site = 0; site < job.sites.size(); ++site) {
    const model::FunctionInfo& function = model::functionInfo(job.functionOf(site));
    startsMpi.push_back(function.role == model::Role::Start);
    communicates.push_back(function.family != model::Family::Other && function.role != model::Role::Poll);
  }
  std::vector<std::pair<Rank, RunStart>> own;
  std::vector<RunStart> starts;
  for (Rank rank = 0; rank < job.ranks(); ++rank) {
    starts.push_back({kForever, job.processes[rank].locations.front()});
    if (job.hasJournal(rank) && job.isLocal(rank)) own.emplace_back(rank, RunStart{});
  }
  support::onAllCores(own.size(), [&](std::size_t index) {
    auto& [rank, start] = own[index];
    start = startOf(
        job, [&](SiteId site) -> bool { return startsMpi[site]; }, rank);
    const LocationId owner = ownerOf(job, communicates, start.location);
    start = {start.time, owner, owner == start.location};
  });
  for (const auto& part : support::allGather(job.processGroup(), std::move(own))) {
    for (const auto& [rank, start] : part) starts[rank] = start;
  }
  const Time earliest = std::ranges::min(starts, {}, &RunStart::time).time;
  for (RunStart& start : starts) {
    if (start.time == kForever) start.time = earliest == kForever ? 0 : earliest;
  }
  return starts;
}

LocationId starterOf(const Job& job, Rank rank) {
  const std::vector<LocationId>& locations = job.processes[rank].locations;
  if (locations.size() == 1) return locations.front();
  const auto starts = [&](SiteId site) {
    return model::functionInfo(job.functionOf(site)).role == model::Role::Start;
  };
  return startOf(job, starts, rank).location;
}

}  // namespace mpitap::trace
