#include "analysis/sampled/joining.h"

#include <algorithm>
#include <csignal>
#include <map>
#include <set>

namespace mpitap::analysis {
namespace {

// With fewer samples of a rank, chance would decide the figures.
constexpr Time kLeastPeriods = 20;

std::optional<HybridEfficiency> hybridEfficiency(const Results& results) {
  const SampledProfile& sampled = results.sampled;
  if (sampled.ranks.size() != results.ranks.size() || sampled.ranks.empty() ||
      results.elapsed() < kLeastPeriods * sampled.period)
    return std::nullopt;
  double threads = 0;
  Time sum = 0;
  Time most = 0;
  for (std::size_t index = 0; index < sampled.ranks.size(); ++index) {
    const SystemProfile& rank = sampled.ranks[index];
    // The calls tell the main thread's time outside MPI exactly. Samples only tell what of it was lost.
    const Time computing = results.ranks[index].parts.computing;
    if (rank.lastSample - results.run.begin <
        0.9 * (results.elapsed() - results.ranks[index].parts.unknown - results.ranks[index].parts.waiting))
      return std::nullopt;  // its samples end early
    const Time lost = rank.main.idle() + rank.noCoreOutsideMpi;
    const Time main = std::max(computing - lost, std::min(rank.main.useful(), computing));
    const Time others = rank.threads > 1 ? rank.all.useful() - rank.main.useful() : 0;
    threads += rank.threads;
    sum += main + std::min<Time>(others, (rank.threads - 1) * results.elapsed());
    most = std::max({most, main, std::min(rank.mostUsefulOfOthers, others)});
  }
  const double mean = static_cast<double>(sum) / threads;
  HybridEfficiency hybrid{std::min(share(mean, results.elapsed()), 1.0), std::min(share(mean, most), 1.0),
                          std::min(share(most, results.elapsed()), 1.0)};
  hybrid.threadsParallel = share(hybrid.parallel, results.efficiency.parallel);
  hybrid.threadsLoadBalance = share(hybrid.loadBalance, results.efficiency.loadBalance);
  hybrid.threadsCommunication = share(hybrid.communication, results.efficiency.communication);
  return hybrid;
}

std::vector<trace::Frame> framesOfCall(const Scope& scope, CallSiteId site) {
  const trace::Frame& frame = scope.sites[site].frame;
  if (frame.module.empty()) return {};
  std::vector<trace::Frame> frames{frame};
  const auto& paths = scope.sites.callPaths();
  if (std::ranges::count(paths, site, &CallPath::site) != 1) return frames;
  for (const std::uint32_t caller : std::ranges::find(paths, site, &CallPath::site)->callers)
    frames.push_back(scope.job.frames[caller]);
  return frames;
}

void addStack(const Results& results, const LastSeen& seen, Unfinished& thread) {
  const bool aborting = results[thread.site].function == "MPI_Abort";
  constexpr Time kLongestDying = 10'000'000'000;  // while a handler prints its backtrace
  const Time wentOnFor = thread.since - seen.faulted.time;
  if (seen.signal != 0 && (wentOnFor <= (seen.faultedElsewhere ? kLongestDying : 0) || aborting)) {
    thread.signal = seen.signal;
    thread.seen = seen.faulted;
    return;
  }
  const auto fits = [&](const SeenThread& sampled) {
    return sampled.time > thread.since && sampled.inMpi == thread.inMpi();
  };
  const bool isMain =
      thread.thread == results.scope.job.locations[results.scope.mainThread(thread.rank)].thread;
  if (!isMain || thread.state == ThreadState::Exited || !fits(seen.main)) return;
  // In MPI, the line tells whether the sampled thread is this one.
  const auto atCall = [&](const trace::Frame& frame) {
    const trace::Frame& call = results[thread.site].frame;
    return std::tie(frame.symbol, frame.line) == std::tie(call.symbol, call.line);
  };
  if (thread.inMpi() && std::ranges::none_of(seen.main.stack, atCall)) return;
  thread.seen = seen.main;
  const Activity doing = seen.main.activity;
  const bool waitsForThreads = doing == Activity::Blocked || doing == Activity::LockBlocked ||
                               doing == Activity::PoolAsleep || doing == Activity::PoolSpinning;
  if (waitsForThreads) thread.worker = seen.worker;
}

// As by a watchdog. Then the deadlock is the cause, and the signal its effect. A thread that still worked
// might have ended the wait.
bool wasAbortedWhileStuck(const LastSeen& seen, const Unfinished& thread) {
  constexpr Time kStuck = 100'000'000;
  return thread.signal == SIGABRT && !seen.workedUntilFault && thread.inMpi() &&
         thread.seen.time - thread.since > kStuck;
}

// Even a rank that is blocked has samples, as long as it lives.
bool fellSilent(const Hang& hang, const LastSeen& seen, const Unfinished& thread) {
  const Time longest = thread.lag == trace::Lag::None ? kLongestUnwritten : kLongestUnwrittenOnNetwork;
  return seen.end.time != 0 && thread.signal == 0 && thread.state != ThreadState::Exited &&
         hang.lastSeen - std::max(seen.end.time, thread.since) > longest;
}

}  // namespace

void joinSamples(Results& results) {
  results.sampled.efficiency = hybridEfficiency(results);
  const std::vector<LastSeen>& lastSeen = results.sampled.lastSeen;
  std::map<CallSiteId, std::vector<trace::Frame>> ofCalls;
  std::set<Rank> crashed;
  for (Unfinished& thread : results.hang.threads) {
    const auto seen = std::ranges::lower_bound(lastSeen, thread.rank, {}, &LastSeen::rank);
    if (seen != lastSeen.end() && seen->rank == thread.rank) {
      addStack(results, *seen, thread);
      if (fellSilent(results.hang, *seen, thread)) thread.killed = seen->end;
    }
    if (thread.signal != 0 && !wasAbortedWhileStuck(*seen, thread)) crashed.insert(thread.rank);
    if (thread.seen.time != 0 || !thread.inMpi()) continue;
    if (!ofCalls.contains(thread.site)) ofCalls[thread.site] = framesOfCall(results.scope, thread.site);
    thread.seen.stack = ofCalls[thread.site];
  }
  std::erase_if(results.hang.deadlocks, [&](const std::vector<Rank>& cycle) {
    return std::ranges::any_of(cycle, [&](Rank rank) { return crashed.contains(rank); });
  });
}

}  // namespace mpitap::analysis
