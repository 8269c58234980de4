// One worker's pass over the job with all ranks in step. For each slice: the Timekeeper goes through the
// calls, they are matched, the WaitFinder takes the events, and the leader stores the graph and
// the crossings.
#pragma once

#include <functional>
#include <vector>

#include "analysis/retime/slice_sampler.h"
#include "analysis/waits/wait_finder.h"

namespace mpitap::analysis {

class WaitAnalysis {
 public:
  // The leader fills the graph, unless that is null.
  WaitAnalysis(const Scope& scope, support::WorkerGroup& workers, Graph* graph);

  // `afterSlice` may look at the slice and its matches.
  void run(const std::function<void()>& afterSlice = {});
  std::vector<SingleWait>& singleWaits() { return finder_.singleWaits; }

  // After that, at every worker.
  Time end() const { return runs[lastRank_].end; }
  // All workers call this. The leader gets the segments, from the path's end to its start.
  void walkCriticalPath(const std::function<void(const Segment&)>& visit);

  trace::Slices slices;
  Matching matching;
  TrafficProfiler traffic;
  std::vector<RankRun> runs;  // by rank
  TransferTimes transfers;    // the leader has all
  std::vector<Wait> waits;    // the leader has all, longest first

 private:
  bool hasSeenEnough();
  void findWaits();
  void finish();

  const Scope& scope_;
  GraphWriter graph_;
  std::optional<SliceSampler> sampler_;  // none without a graph
  Crossings crossings_;
  CollectiveWaits collectives_;
  DependencyFinders others_;
  Timekeeper timekeeper_;
  WaitFinder finder_;
  Rank lastRank_ = 0;
};

}  // namespace mpitap::analysis
