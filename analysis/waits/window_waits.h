// Whom a window's locks and epochs waited for. Each window has a worker, which takes all ranks' calls on it
// in the order of time. Nothing is counted, so a pause or a late start of reading costs only the waits in it.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "analysis/waits/dependencies.h"

namespace mpitap::analysis {

class WindowWaits {
 public:
  WindowWaits(trace::Slices& slices, GraphWriter& graph, RareDependencies& dependencies);

  void start(Rank rank, const trace::WindowSync& sync, const Start& start);
  void end(CallRow call, const trace::WindowSync& sync, Span span);

  // All workers call it once all calls of the slice are in.
  void answer();

 private:
  struct Notice {
    trace::WindowSync sync;
    CallRow call;  // of a start, only the rank
    Span span;     // of a start, without length
    Start start;   // has not happened in an ending
  };

  struct Lock {
    bool exclusive = false;
    bool flushed = false;  // so it is surely held: an MPI may put off taking it
  };

  // The latest unlocks of one target, or of all at once.
  struct Releases {
    Start any;
    Start exclusive;
  };
  using ReleasesByTarget = absl::flat_hash_map<std::int32_t, Releases>;

  struct Window {
    absl::flat_hash_map<std::pair<Rank, std::int32_t>, Lock> locks;  // by holder and target
    ReleasesByTarget releases;
    ReleasesByTarget flushedReleases;
    // Posts and completes that no epoch has used, by their kind, their rank and the rank that they name.
    absl::flat_hash_map<std::tuple<trace::SyncKind, Rank, Rank>, std::vector<Start>> signals;
  };

  void send(const Notice& notice) { notices_.to(notice.sync.window % slices_.group.size()) = notice; }
  void takeStart(Window& window, const Notice& notice);
  void takeEnd(Window& window, const Notice& notice);
  void needSignals(Window& window, const Notice& notice, trace::SyncKind signal, WaitKind kind);
  void needRelease(const ReleasesByTarget& releases, const Notice& notice, std::int32_t target, Lock lock);

  trace::Slices& slices_;
  GraphWriter& graph_;
  RareDependencies& dependencies_;
  support::Mailbox<Notice> notices_;
  std::vector<const Notice*> sorted_;
  absl::flat_hash_map<std::uint32_t, Window> windows_;
};

}  // namespace mpitap::analysis
