#include "analysis/waits/window_waits.h"

#include <algorithm>

namespace mpitap::analysis {

using trace::kAny;
using trace::SyncKind;

WindowWaits::WindowWaits(trace::Slices& slices, GraphWriter& graph, RareDependencies& dependencies)
    : slices_(slices), graph_(graph), dependencies_(dependencies), notices_(slices.group) {}

void WindowWaits::start(Rank rank, const trace::WindowSync& sync, const Start& start) {
  if (sync.kind == SyncKind::Post || sync.kind == SyncKind::Complete || sync.kind == SyncKind::Unlock)
    send({sync, {rank, 0}, {start.time, start.time}, start});
}

void WindowWaits::end(CallRow call, const trace::WindowSync& sync, Span span) {
  if (sync.kind != SyncKind::Fence && sync.kind != SyncKind::Post && sync.kind != SyncKind::Sync)
    send({sync, call, span, {}});
}

void WindowWaits::takeStart(Window& window, const Notice& notice) {
  const trace::WindowSync& sync = notice.sync;
  if (sync.kind != SyncKind::Unlock) {
    for (const Rank other : slices_.job.groups[sync.group]) {
      std::vector<Start>& signals = window.signals[{sync.kind, notice.call.rank, other}];
      // MPI lets no rank be further ahead, so the other one is not being recorded.
      if (signals.size() == 2) signals.erase(signals.begin());
      signals.push_back(notice.start);
    }
    return;
  }
  const Lock lock = window.locks[{notice.call.rank, sync.localTarget}];
  const auto release = [&](ReleasesByTarget& releases) {
    releases[sync.localTarget].any = notice.start;
    // An exclusive lock also keeps out a lock of all targets.
    if (lock.exclusive) releases[sync.localTarget].exclusive = releases[kAny].exclusive = notice.start;
  };
  release(window.releases);
  if (lock.flushed) release(window.flushedReleases);
}

void WindowWaits::takeEnd(Window& window, const Notice& notice) {
  const trace::WindowSync& sync = notice.sync;
  const std::pair own(notice.call.rank, sync.localTarget);
  switch (sync.kind) {
    case SyncKind::Start:
    case SyncKind::Complete: return needSignals(window, notice, SyncKind::Post, WaitKind::LatePost);
    case SyncKind::Wait: return needSignals(window, notice, SyncKind::Complete, WaitKind::LateComplete);
    case SyncKind::LockShared:
    case SyncKind::LockExclusive:
      return needRelease(window.releases, notice, sync.localTarget,
                         window.locks[own] = {.exclusive = sync.kind == SyncKind::LockExclusive});
    default: break;
  }
  auto held = window.locks.find(own);
  if (held == window.locks.end()) held = window.locks.find({own.first, kAny});
  if (held == window.locks.end()) return;
  Lock& lock = held->second;
  if (!lock.flushed) needRelease(window.flushedReleases, notice, sync.localTarget, lock);
  lock.flushed |= sync.kind == SyncKind::Flush;
  if (sync.kind == SyncKind::Unlock) window.locks.erase(held);
}

// The latest release that came during the call, of a lock that keeps this one out.
void WindowWaits::needRelease(const ReleasesByTarget& releases, const Notice& notice, std::int32_t target,
                              Lock lock) {
  const Start* latest = nullptr;
  const auto consider = [&](std::int32_t of, Start Releases::*which) {
    const auto found = releases.find(of);
    if (found == releases.end()) return;
    const Start& release = found->second.*which;
    if (release.time > (latest != nullptr ? latest->time : notice.span.begin)) latest = &release;
  };
  consider(target, lock.exclusive ? &Releases::any : &Releases::exclusive);
  if (lock.exclusive) consider(kAny, &Releases::any);
  if (latest != nullptr)
    dependencies_.tell({notice.call, WaitKind::LockContention, Prerequisite::of(*latest)});
}

// An epoch's signal is the latest that came before its call, or else the first that came during it.
// MPI_Win_start need not wait for a post, and leaves it to MPI_Win_complete.
void WindowWaits::needSignals(Window& window, const Notice& notice, SyncKind signal, WaitKind kind) {
  for (const Rank other : slices_.job.groups[notice.sync.group]) {
    std::vector<Start>& signals = window.signals[{signal, other, notice.call.rank}];
    if (signals.empty()) continue;
    const auto used = signals.back().time <= notice.span.begin ? signals.end() - 1 : signals.begin();
    const bool endsEpoch = notice.sync.kind != SyncKind::Start;
    if (endsEpoch || used->time > notice.span.begin)
      dependencies_.tell({notice.call, kind, Prerequisite::of(*used)});
    if (endsEpoch) signals.erase(signals.begin(), used + 1);
  }
}

void WindowWaits::answer() {
  if (slices_.job.windows.empty()) return;
  notices_.exchange();
  sorted_.clear();
  notices_.forEach([this](const Notice& notice) { sorted_.push_back(&notice); });
  std::ranges::stable_sort(
      sorted_, {}, [](const Notice* notice) { return std::pair(notice->span.end, notice->call.rank); });
  for (const Notice* const notice : sorted_) {
    if (notice->start.happened()) {
      takeStart(windows_[notice->sync.window], *notice);
    } else if (notice->sync.kind == SyncKind::Free) {
      windows_.erase(notice->sync.window);
    } else {
      takeEnd(windows_[notice->sync.window], *notice);
    }
  }
  for (const auto& [id, window] : windows_) {
    for (const ReleasesByTarget* const releases : {&window.releases, &window.flushedReleases}) {
      for (const auto& [target, latest] : *releases) {
        keepIfOld(graph_, slices_, latest.any);
        keepIfOld(graph_, slices_, latest.exclusive);
      }
    }
    for (const auto& [key, signals] : window.signals) {
      for (const Start& signal : signals) keepIfOld(graph_, slices_, signal);
    }
  }
}

}  // namespace mpitap::analysis
