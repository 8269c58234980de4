#include "analysis/timeline/sleepy_polls.h"

#include <algorithm>
#include <map>

#include "analysis/timeline/rank_rows.h"
#include "support/outside_job/workers.h"

namespace mpitap::analysis {
namespace {

// A sample of the main thread outside MPI.
struct Vote {
  Time time;
  Time asleep;  // negative if it was doing something else
};

// Sums the samples that fall between each site's unsuccessful polls.
struct PollVotes : IntervalVisitor {
  void betweenPolls(const Piece& piece) {
    for (; !votes.empty() && votes.front().time <= piece.span.end; votes = votes.subspan(1)) {
      if (votes.front().time >= piece.span.begin) asleep[piece.site] += votes.front().asleep;
    }
  }

  std::span<const Vote> votes;
  std::map<CallSiteId, Time> asleep = {};
};

std::vector<CallSiteId> findSleepyPolls(const Scope& scope, Rank rank, std::span<const Vote> votes) {
  const LocationId main = scope.mainThread(rank);
  Walker walker = scope.walkerOf(main);
  PollVotes sums{.votes = votes};
  RankRows rows(scope, rank, false);
  for (const trace::RankTables* tables = rows.next(); tables != nullptr && !sums.votes.empty();
       tables = rows.next())
    walker.take(*tables, main, sums);
  walker.end(walker.loopEnd(), sums);
  std::vector<CallSiteId> sleepy;
  for (const auto& [site, time] : sums.asleep) {
    if (time > 0) sleepy.push_back(site);
  }
  return sleepy;
}

}  // namespace

void surveySamples(Scope& scope, const trace::SampledCode& code, const Routines& routines) {
  constexpr std::size_t kMostVotes = 1 << 20;
  bool polls = false;
  for (CallSiteId site = 0; site < scope.sites.size(); ++site)
    polls |= scope.sites.role(site) == model::Role::Poll;
  support::onAllCores(scope.sampled.size(), [&](std::size_t index) {
    const auto rank = static_cast<Rank>(index);
    const bool unfinished = scope.job.processes[rank].endedEarly();
    if (!scope.job.isLocal(rank) || code.periods[rank] == 0 || (!polls && !unfinished)) return;
    SampledAhead& known = scope.sampled[rank];
    std::vector<Vote> votes;
    trace::RankSamples samples(scope.job, code, rank);
    samples.read({.sample = [&](const trace::Sample& sample) {
      if (unfinished) known.last = std::max(known.last, sample.time);
      const Activity activity = routines.activityOf(sample);
      if (polls && scope.isMain(rank, samples.threads[sample.thread]) && countsForRoutine(activity, true) &&
          scope.window.holds(sample.time) && votes.size() < kMostVotes)
        votes.push_back({sample.time, activity == Activity::Asleep ? sample.length : -sample.length});
    }});
    if (std::ranges::any_of(votes, [](const Vote& vote) { return vote.asleep > 0; }))
      known.sleepyPolls = findSleepyPolls(scope, rank, votes);
  });
}

}  // namespace mpitap::analysis
