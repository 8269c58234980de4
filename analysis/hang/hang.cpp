#include "analysis/hang/hang.h"

#include <map>

#include "analysis/hang/wait_for.h"

namespace mpitap::analysis {
namespace {

// One poll may be followed by anything. Several in a row, and then nothing, are a loop.
constexpr std::uint64_t kPollsInALoop = 2;

ThreadState stateOf(const OpenOperations::Position& thread, trace::Ending ending) {
  if (thread.polls >= kPollsInALoop && ending == trace::Ending::Unfinished) return ThreadState::Polling;
  if (thread.inCall) return ThreadState::InCall;
  return ending == trace::Ending::Exited ? ThreadState::Exited : ThreadState::OutsideMpi;
}

class HangAnalyser {
 public:
  HangAnalyser(const Scope& scope, const OpenOperations& open, Time lastSeen)
      : scope_(scope),
        open_(open),
        lastSeen_(lastSeen),
        finder_(scope.job, open),
        graph_(scope.job.ranks()) {}

  // Adds the rank's threads that are in MPI; if none is, its main thread.
  void examine(Rank rank, std::vector<Unfinished>& found) {
    const trace::Process& process = scope_.job.processes[rank];
    std::vector<Unfinished> threads;
    for (const LocationId location : process.locations) {
      const OpenOperations::Thread& thread = open_.threads[location];
      threads.push_back({rank, scope_.job.locations[location].thread,
                         stateOf(thread.position, process.ending), thread.position.site,
                         thread.position.since});
      Unfinished& added = threads.back();
      added.lag = lagOf(rank);
      if (added.inMpi() && added.lag != trace::Lag::Moving) findBlockers(thread, added);
    }
    if (!scope_.includes(rank)) return;
    if (std::ranges::none_of(threads, &Unfinished::inMpi))
      return found.push_back(threads[scope_.mainThread(rank) - process.locations.front()]);
    std::ranges::copy_if(threads, std::back_inserter(found), &Unfinished::inMpi);
  }

  const WaitGraph& graph() const { return graph_; }

 private:
  // Polls change a tail all the time, though their threads get nowhere.
  trace::Lag lagOf(Rank rank) const {
    constexpr Time kSurelyCopied = 2'000'000'000;
    const trace::Process& process = scope_.job.processes[rank];
    const auto polls = [&](LocationId location) {
      return open_.threads[location].position.polls >= kPollsInALoop;
    };
    const auto stands = [&](LocationId location) {
      return lastSeen_ - open_.threads[location].position.since >= kSurelyCopied;
    };
    const bool onlyPolls = process.lag == trace::Lag::Moving &&
                           std::ranges::any_of(process.locations, polls) &&
                           std::ranges::all_of(process.locations, stands);
    return onlyPolls ? trace::Lag::StoodStill : process.lag;
  }

  bool hasMovingRank(const RankSet& ranks) {
    const auto [entry, isNew] = withMovingRank_.try_emplace(ranks);
    if (isNew)
      entry->second =
          std::ranges::any_of(*ranks, [this](Rank rank) { return lagOf(rank) == trace::Lag::Moving; });
    return entry->second;
  }

  // The operations that the thread's call is about. Null stands for one that needs no other rank.
  // Returns whether any one of them may be enough for the thread to go on.
  Quorum awaitedBy(const OpenOperations::Thread& thread, Rank rank,
                   std::vector<const Operation*>& operations) const {
    const model::Completion completion = scope_.sites[thread.position.site].info.completion;
    const auto& requests = open_.requests[rank];
    for (const Operation& operation : thread.blocking) operations.push_back(&operation);
    for (const trace::OperationId id : thread.awaited) {
      const auto request = requests.find(id);
      operations.push_back(request == requests.end() ? nullptr : &request->second);
    }
    using enum model::Completion;
    const bool completes = completion != None && completion != Free;
    if (!operations.empty()) return completes && completion != All ? Quorum::Any : Quorum::All;
    // The trace does not say which requests are meant.
    if (completes) {
      for (const auto& [id, operation] : requests) operations.push_back(&operation);
      if (open_.withUnlistedRequests.contains(rank)) operations.push_back(nullptr);
    }
    return completion == All ? Quorum::All : Quorum::Any;
  }

  void findBlockers(const OpenOperations::Thread& thread, Unfinished& unfinished) {
    std::vector<const Operation*> operations;
    const Quorum quorum = awaitedBy(thread, unfinished.rank, operations);
    const WaitGraph::Node call = graph_.add(quorum, {});
    graph_.need(unfinished.rank, call);
    const auto note = [&](std::optional<BlockedOn> blocker) {
      if (blocker && hasMovingRank(blocker->ranks)) blocker->certain = false, blocker->nearMiss.clear();
      graph_.need(call, blocker && blocker->certain ? nodeOf(*blocker) : graph_.add(Quorum::None, {}));
      if (blocker) unfinished.blockedOn.push_back(std::move(*blocker));
    };
    for (const Operation* const operation : operations)
      note(operation != nullptr ? finder_.blockedOn(unfinished.rank, *operation) : std::nullopt);

    const model::FunctionInfo& function = scope_.sites[thread.position.site].info;
    if (function.role == model::Role::End) note(finder_.blockedOnFinalize());
    if (operations.empty() && function.probes && function.role == model::Role::Poll)
      note(finder_.blockedOn(unfinished.rank, trace::Probe{trace::kWorld, trace::kAny, trace::kAny}));
  }

  WaitGraph::Node nodeOf(const BlockedOn& blocker) {
    const auto [entry, isNew] = nodes_.try_emplace(blocker.ranks);
    if (isNew) entry->second = graph_.add(blocker.quorum, {blocker.ranks->begin(), blocker.ranks->end()});
    return entry->second;
  }

  const Scope& scope_;
  const OpenOperations& open_;
  Time lastSeen_;
  WaitForAnalysis finder_;
  WaitGraph graph_;
  std::map<RankSet, WaitGraph::Node> nodes_;
  std::map<RankSet, bool> withMovingRank_;
};

}  // namespace

std::vector<Rank> Unfinished::waitsFor() const {
  std::vector<Rank> ranks;
  for (const BlockedOn& blocker : blockedOn) {
    // A wildcard allows a message from the rank itself, which is hardly what it waits for.
    const bool others = blocker.quorum == Quorum::Any && blocker.ranks->size() > 1;
    std::vector<Rank> both;
    std::ranges::set_union(ranks, *blocker.ranks, std::back_inserter(both));
    if (others && !std::ranges::binary_search(ranks, rank)) std::erase(both, rank);
    ranks = std::move(both);
  }
  return ranks;
}

Hang analyseHang(const Scope& scope, const OpenOperations& open, Time lastSeen) {
  HangAnalyser analyser(scope, open, lastSeen);
  Hang hang{.lastSeen = lastSeen};
  for (Rank rank = 0; rank < scope.job.ranks(); ++rank) {
    const trace::Ending ending = scope.job.processes[rank].ending;
    if (ending == trace::Ending::Unfinished || ending == trace::Ending::Exited)
      analyser.examine(rank, hang.threads);
    hang.lastInScript.push_back(open.threads[scope.mainThread(rank)].lastInScript);
  }
  // A program in which every rank just exits has come to its end.
  const auto exited = [](const Unfinished& thread) { return thread.state == ThreadState::Exited; };
  if (std::ranges::all_of(hang.threads, exited)) hang.threads.clear();
  hang.deadlocks = analyser.graph().deadlocks();
  return hang;
}

}  // namespace mpitap::analysis
