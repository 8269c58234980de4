#include "analysis/waits/wait_analysis.h"

#include <algorithm>

namespace mpitap::analysis {

WaitAnalysis::WaitAnalysis(const Scope& scope, support::WorkerGroup& workers, Graph* graph)
    : slices(scope.job, workers, {{.from = scope.toRead.begin}, scope.options.sliceCalls}),
      matching(slices, scope.options.detail ? trace::KeepMessages::Yes : trace::KeepMessages::No),
      traffic(scope, slices.size()),
      scope_(scope),
      graph_(graph, scope.job.locations.size(), workers),
      crossings_(scope, workers),
      collectives_(slices, graph_),
      others_(scope, slices, graph_),
      timekeeper_(scope, slices, matching, traffic, others_),
      finder_(scope, slices, matching, collectives_, others_.found, graph_, crossings_) {
  if (graph != nullptr) sampler_.emplace(scope, slices);
}

void WaitAnalysis::run(const std::function<void()>& afterSlice) {
  while (!hasSeenEnough() && matching.beginSlice()) {
    graph_.beginSlice(sampler_ ? sampler_->choose() : SliceRole{SliceRole::LeftOut});
    timekeeper_.beginSlice(graph_.takesCalls());
    for (std::size_t index = 0; index < slices.size(); ++index) timekeeper_.addRank(index);
    matching.exchange();
    for (const trace::ShortReceive& receive : matching.outcomes().shortReceives) traffic.correct(receive);
    collectives_.exchange(matching);
    others_.exchange();
    if (graph_.takesCalls())
      matching.forEachKeptStart([&](const Start& start) { keepIfOld(graph_, slices, start); });
    findWaits();
    if (afterSlice) afterSlice();
  }
  finish();
}

bool WaitAnalysis::hasSeenEnough() {
  if (slices.isLast() || slices.span().end < scope_.toRead.end) return false;
  std::optional<Time> met = crossings_.metSince();
  support::broadcast(slices.group, met);
  if (!met) return false;
  const std::vector<char> open =
      support::allGather(slices.group, static_cast<char>(timekeeper_.isBusySince(*met)));
  return std::ranges::count(open, 1) == 0;
}

void WaitAnalysis::findWaits() {
  for (std::size_t index = 0; index < slices.size(); ++index)
    finder_.addRank(index, timekeeper_.events(index), timekeeper_.run(index));
  crossings_.exchange();
  graph_.endSlice();
  crossings_.store();
}

void WaitAnalysis::finish() {
  graph_.beginSlice({});
  timekeeper_.endRuns(slices.isLast() ? 0 : slices.span().end);
  findWaits();
  const auto shareRuns = [&] {
    std::vector<std::pair<Rank, RankRun>> own;
    for (std::size_t index = 0; index < slices.size(); ++index)
      own.emplace_back(slices[index].rank, timekeeper_.run(index));
    for (const auto& part : support::allGather(slices.group, std::move(own))) {
      for (const auto& [rank, run] : part) runs[rank] = run;
    }
  };
  for (const trace::RunStart& start : scope_.starts) runs.push_back({.end = start.time});
  shareRuns();
  lastRank_ = static_cast<Rank>(std::ranges::max_element(runs, {}, &RankRun::end) - runs.begin());
  for (std::size_t index = 0; index < slices.size(); ++index)
    finder_.addFinalize(index, timekeeper_.run(index), runs[lastRank_], lastRank_);
  shareRuns();
  for (const std::vector<Wait>& part : support::gather(slices.group, finder_.takeWaits()))
    waits.insert(waits.end(), part.begin(), part.end());
  sortLongestFirst(waits);
  for (const TransferTimes& part : support::gather(slices.group, std::move(finder_.transfers)))
    transfers.merge(part);
  std::vector<std::uint32_t> workers;
  for (const trace::Location& location : scope_.job.locations)
    workers.push_back(slices.workerOf(location.rank));
  graph_.finish(timekeeper_.regions(), std::move(workers));
}

void WaitAnalysis::walkCriticalPath(const std::function<void(const Segment&)>& visit) {
  if (slices.group.leads()) crossings_.walkBack(scope_, scope_.mainThread(lastRank_), end(), visit);
}

}  // namespace mpitap::analysis
