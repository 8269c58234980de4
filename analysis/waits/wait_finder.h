// Finds who waited for whom, at the events of one worker's threads, once the slice is matched. The same
// dependencies give the critical path and the graph.
#pragma once

#include <absl/container/btree_map.h>

#include <array>
#include <vector>

#include "analysis/retime/network.h"
#include "analysis/waits/collective_waits.h"
#include "analysis/waits/critical_path.h"
#include "analysis/waits/timekeeper.h"
#include "analysis/waits/wait_table.h"

namespace mpitap::analysis {

class WaitFinder {
 public:
  WaitFinder(const Scope& scope, trace::Slices& slices, Matching& matching,
             const CollectiveWaits& collectives, const RareDependencies& dependencies, GraphWriter& graph,
             Crossings& crossings);

  // Takes the events of this worker's rank at `index`.
  void addRank(std::size_t index, std::span<const Event> events, RankRun& run);
  // MPI_Finalize is a barrier in practice, and the last chance to wait for a slow rank.
  void addFinalize(std::size_t index, RankRun& run, const RankRun& last, Rank lastRank);

  std::vector<Wait> takeWaits() { return waits_.take(); }

  TransferTimes transfers;
  std::vector<SingleWait> singleWaits;  // with Options::detail; whoever takes them clears them

 private:
  // Polls and probes that came before the call that ends an operation: the thread was waiting already.
  struct PollingInterval {
    Span span;
    Time inMpi = 0;    // 0: there is none
    Time counted = 0;  // of that
    absl::btree_map<CallSiteId, Time> bySite;
  };

  struct Thread {
    LocationId location;
    Rank rank;
    bool included;  // its rank was asked about
    Span counted;
    std::uint32_t receives = 0;
    bool finalizing = false;
    Time waiting = 0;
    PollingInterval polling = {};
  };

  // The latest of each kind that a call needed. Most calls can need only the first few.
  template <std::size_t Kinds>
  using Causes = std::array<const Start*, Kinds>;
  using UsualCauses = Causes<static_cast<std::size_t>(WaitKind::LateReceiver) + 1>;

  void take(std::size_t index, Thread& thread, const Event& event, RankRun& run);
  void endCall(std::size_t index, Thread& thread, const Event& event);
  void endPollsAtPost(std::size_t index, Thread& thread, const Event& event);
  void depend(const Thread& thread, Time since, DependencyKind kind, Point point, Time time);
  void addDependencies(bool ofVertex);
  bool findCauses(std::size_t index, Thread& thread, const Event& event, UsualCauses& causes);
  bool settleWithRareDependencies(std::size_t index, Thread& thread, const Event& event);
  const RareDependency* findStall(std::size_t index, const Event& event, Time after) const;
  void addLargeSend(const Thread& thread, const Event& event, const trace::MessageEnd& send,
                    const Start& post);
  static bool neededReceive(const Thread& thread, const Event& event, const trace::MessageEnd& send,
                            const Start& post);
  template <std::size_t Kinds>
  [[gnu::always_inline]] inline void settle(Thread& thread, const Piece& piece, const Causes<Kinds>& causes);
  void settleStall(Thread& thread, const Piece& piece, const PollingInterval& polling, Span stalled,
                   const Start& cause);
  static void keepPolling(Thread& thread, const Piece& piece, Time loopEnd);
  void endPolling(Thread& thread, WaitKind kind, const Start& cause);
  void chargePolls(Thread& thread, const PollingInterval& polling, WaitKind kind, Time from,
                   const Start& cause);
  // Every wait passes through here: who waited and when, for whom, and when that one acted. Of polls, only
  // the share `density` of the span is spent in the call. Returns the time that counts.
  Time record(const Thread& thread, WaitKind kind, const Piece& waited, double density, const Start& cause);
  Thread& threadOf(std::size_t index, LocationId location) {
    return threads_[firstThreads_[index] + location -
                    scope_.job.processes[slices_[index].rank].locations.front()];
  }

  const Scope& scope_;
  trace::Slices& slices_;
  Matching& matching_;
  const CollectiveWaits& collectives_;
  const RareDependencies& dependencies_;
  GraphWriter& graph_;
  Crossings& crossings_;
  std::vector<Thread> threads_;
  std::vector<std::uint32_t> firstThreads_;  // by the rank's index
  WaitTable waits_;
  // Of the call at hand.
  support::Column<Dependency> ofCall_;
  Time polled_ = 0;  // what counts of the polls before it that were waiting too
};

}  // namespace mpitap::analysis
