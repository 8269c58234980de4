#include "analysis/scope.h"

#include "trace/stream.h"

namespace mpitap::analysis {
namespace {

// The end of the rank's MPI_Init. Without one among its first events, the time of the first.
Time startOf(const trace::Job& job, const CallSites& sites, Rank rank) {
  constexpr int kEventsBeforeInit = 1000;
  trace::RankStream stream(job, rank, {.lookahead = trace::Lookahead::Off});
  Time first = kForever;
  for (int seen = 0; seen < kEventsBeforeInit; ++seen) {
    const trace::Event* const event = stream.next();
    if (event == nullptr) break;
    first = std::min(first, event->time);
    const auto* const leave = std::get_if<trace::Leave>(&event->what);
    if (leave != nullptr && sites[sites.of(leave->site)].role == Role::Start)
      return leave->unfinished ? leave->entered : event->time;
  }
  return first;
}

}  // namespace

Scope::Scope(const trace::Job& traced, Options asked)
    : job(traced), options(std::move(asked)), sites(job, options.skip) {
  for (Rank rank = 0; rank < job.ranks(); ++rank) starts.push_back(startOf(job, sites, rank));
  if (const Time earliest = std::ranges::min(starts); earliest != kForever) start = earliest;
  std::ranges::replace(starts, kForever, start);
  if (options.from) window.begin = start + *options.from;
  if (options.until) window.end = start + *options.until;
}

}  // namespace mpitap::analysis
