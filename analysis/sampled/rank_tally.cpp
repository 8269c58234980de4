#include "analysis/sampled/rank_tally.h"
#include "analysis/sampled/uneven_threads.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "analysis/counters/count_tally.h"

namespace mpitap::analysis {
namespace {

constexpr std::size_t kMostThreadRows = 64;
constexpr std::size_t kMostUsages = 32;

class RankTallier {
 public:
  RankTallier(const Scope& scope, Rank rank, const Routines& routines, trace::RankSamples& samples, Span span)
      : scope_(scope), rank_(rank), routines_(routines), samples_(samples), span_(span), uneven_(routines) {}

  void add(const trace::Sample& sample) {
    const Span part = span_.clip({sample.time - sample.length, sample.time});
    if (part.length() <= 0) return;
    const Activity activity = routines_.activityOf(sample);
    Thread& thread = threads_[sample.thread];
    thread.times[activity] += part.length();
    thread.alive = {std::min(thread.alive.begin, part.begin), part.end};
    const bool isMain = isMainThread(sample.thread);
    if (isMain && activity == Activity::NoCore && !routines_.endsInMpi(sample.stack))
      noCoreOutsideMpi_ += part.length();
    if (activity == Activity::LockSpinning || activity == Activity::LockBlocked)
      locks_[sample.stack] += part.length();
    if (const KnownCode* const pool = routines_.poolOf(sample.stack))
      pools_[static_cast<std::uint32_t>(pool - knownCode().data())] += part.length();
    if (!countsForRoutine(activity, isMain)) return;
    const StackId charged = routines_.chargedIn(sample.stack);
    if (charged != trace::kNoStack) stacks_[{charged, activity}] += part.length();
    if (charged != trace::kNoStack && isWork(activity)) uneven_.add(sample.thread, charged, part.length());
    if (activity == Activity::FileIo) files_[{std::string(sample.file), charged}] += part.length();
  }

  // Of those outside the span, the nearest on each side count.
  void add(const trace::Usage& usage) {
    if (usage.time <= span_.begin) usages_.clear();
    if (usages_.empty() || usages_.back().time < span_.end) usages_.push_back(usage);
  }

  RankTally finish() {
    RankTally tally{{rank_}};
    tally.system.noCoreOutsideMpi = noCoreOutsideMpi_;
    tally.system.unevenStack = uneven_.leastEven();
    addLockAndPool(tally.system);
    addThreads(tally.system);
    addUsage(tally.system);
    for (const auto& [key, time] : stacks_) tally.stacks.push_back({key.first, key.second, time});
    for (const auto& [key, time] : files_) tally.files.push_back({key.first, key.second, time});
    return tally;
  }

 private:
  struct Thread {
    ActivityTimes times;
    Span alive{kForever, 0};

    bool works() const {
      return times.useful() + times.inPool() + times.atLocks() > kLeastUsefulThread * alive.length();
    }
  };

  bool isMainThread(std::uint32_t index) const { return scope_.isMain(rank_, samples_.threads[index]); }

  // Ids depend on how the ranks were shared out, so names break ties.
  void addLockAndPool(SystemProfile& system) const {
    const auto weight = [&](const auto& lock) {
      return std::tuple(lock.second,
                        trace::Frame::fields(routines_.frameOf(routines_.chargedIn(lock.first))));
    };
    if (!locks_.empty()) system.lockStack = std::ranges::max_element(locks_, {}, weight)->first;
    for (const auto& [pool, time] : pools_) {
      if (time > system.underPool) std::tie(system.pool, system.underPool) = std::tie(pool, time);
    }
  }

  void addThreads(SystemProfile& system) {
    for (const auto& [index, thread] : threads_) {
      const trace::SampledThread& known = samples_.threads[index];
      system.all.add(thread.times);
      system.byThread.push_back({known.name, known.tid, isMainThread(index), thread.times});
      if (isMainThread(index)) system.main.add(thread.times);
      system.lastSample = std::max(system.lastSample, thread.alive.end);
      if (!isMainThread(index) && thread.works() && index != journal::kShortLivedThreads)
        system.mostUsefulOfOthers = std::max(system.mostUsefulOfOthers, thread.times.useful());
    }
    system.threads = mostAtOnce([](std::uint32_t) { return true; });
    system.team = mostAtOnce([&](std::uint32_t index) { return !isHelper(system, index); });
    std::ranges::stable_sort(system.byThread, std::greater(), [](const ThreadProfile& thread) {
      return std::pair(thread.isMain, thread.times.onCore());
    });
    system.byThread.resize(std::min(system.byThread.size(), kMostThreadRows));
  }

  // Of the main thread, and the working threads that `counts`.
  int mostAtOnce(const std::function<bool(std::uint32_t)>& counts) const {
    std::map<Time, int> changes;
    int shortLived = 0;
    for (const auto& [index, thread] : threads_) {
      if (isMainThread(index) || !thread.works() || !counts(index)) continue;
      if (index == journal::kShortLivedThreads) {
        shortLived = static_cast<int>(std::ceil(share(thread.times.useful(), span_.length()) - 0.1));
      } else {
        ++changes[thread.alive.begin];
        --changes[thread.alive.end];
      }
    }
    int atOnce = 0;
    int most = 0;
    for (const auto& [time, change] : changes) most = std::max(most, atOnce += change);
    return 1 + most + shortLived;
  }

  bool isHelper(const SystemProfile& system, std::uint32_t index) const {
    const auto& [times, alive] = threads_.at(index);
    const Time most = std::max(system.main.useful(), system.mostUsefulOfOthers);
    return times.inPool() + times.atLocks() < kMostOfHelper * alive.length() &&
           times.useful() < kMostOfHelper * most && !uneven_.hasRun(index, system.unevenStack);
  }

  void addUsage(SystemProfile& system) const {
    if (usages_.empty()) return;
    system.pageFaults = usages_.back().pageFaults - usages_.front().pageFaults;
    system.peakMemoryBytes = usages_.back().peakMemoryBytes;
    system.cores = usages_.back().cores;
    const std::size_t count = std::min(usages_.size(), kMostUsages);
    for (std::size_t step = 0; step < count; ++step)
      system.overTime.push_back(usages_[step * (usages_.size() - 1) / std::max<std::size_t>(count - 1, 1)]);
  }

  const Scope& scope_;
  Rank rank_;
  const Routines& routines_;
  trace::RankSamples& samples_;
  Span span_;
  UnevenThreads uneven_;
  Time noCoreOutsideMpi_ = 0;
  std::map<std::uint32_t, Thread> threads_;
  absl::flat_hash_map<std::pair<StackId, Activity>, Time> stacks_;
  std::map<std::pair<std::string, StackId>, Time> files_;
  std::map<StackId, Time> locks_;
  std::map<std::uint32_t, Time> pools_;  // by the row of knownCode()
  std::vector<trace::Usage> usages_;
};

}  // namespace

RankTally tallyRank(const Scope& scope, const trace::SampledCode& code, const Routines& routines, Rank rank,
                    Span span, const Visits& visits) {
  trace::RankSamples samples(scope.job, code, rank);
  RankTallier tallier(scope, rank, routines, samples, span);
  std::optional<LastSeenTracker> tracker;
  if (scope.job.processes[rank].endedEarly()) tracker.emplace(scope, rank, routines, samples);
  CountTally counts(code, routines, rank);
  samples.read({[&](const trace::Sample& sample) {
                  const bool isAsked = visits.hold(sample.time);
                  if (isAsked) tallier.add(sample);
                  if (!code.counters.empty())
                    counts.add(sample, scope.isMain(rank, samples.threads[sample.thread]),
                               isAsked ? span : Span{});
                  if (tracker) tracker->add(sample);
                },
                [&](const trace::Usage& usage) {
                  tallier.add(usage);
                  if (tracker) tracker->add(usage);
                },
                [&](const trace::Fault& fault) {
                  if (tracker) tracker->add(fault);
                }});
  RankTally tally = tallier.finish();
  std::tie(tally.system.counts, tally.counts) = counts.finish();
  if (tracker) tally.lastSeen.push_back(tracker->finish());
  return tally;
}

}  // namespace mpitap::analysis
