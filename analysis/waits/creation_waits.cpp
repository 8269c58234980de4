#include "analysis/waits/creation_waits.h"

#include <algorithm>

#include "model/effects.h"

namespace mpitap::analysis {

CreationWaits::CreationWaits(const Scope& scope, trace::Slices& slices, GraphWriter& graph,
                             RareDependencies& dependencies)
    : scope_(scope),
      slices_(slices),
      graph_(graph),
      dependencies_(dependencies),
      any_(std::ranges::any_of(scope.job.functions, model::createsTogether)),
      notices_(slices.group) {}

void CreationWaits::end(const trace::RankTables& tables, const trace::Call& call) {
  Notice notice{.time = call.leave, .ends = true, .call = CallRow::of(tables, call)};
  notice.start.location = call.location;
  for (const trace::Entry entry : tables.entriesOf(call)) {
    if (entry.kind() != trace::Entry::kOtherEnds) continue;
    if (const auto* const made = std::get_if<trace::Created>(&tables.others[entry.row()].what)) {
      notice.succeeded = true;
      notice.made = *made;
    }
  }
  notices_.to(0) = notice;
}

// Of a member's threads in such calls, the one that came first is taken to be meant.
std::vector<Start> CreationWaits::arrivalsAt(const Notice& first) const {
  const trace::Job& job = scope_.job;
  const trace::Communicator& on = job.communicators[job.communicatorOf(first.made.kind, first.made.id)];
  trace::Group members = job.groups[on.group];
  if (on.otherGroup) std::ranges::copy(job.groups[*on.otherGroup], std::back_inserter(members));
  std::erase(members, trace::kForeignRank);
  std::vector<Start> arrivals;
  for (const Rank member : members) {
    const Start* earliest = nullptr;
    for (const LocationId location : job.processes[member].locations) {
      const auto open = open_.find(location);
      if (open != open_.end() && (earliest == nullptr || open->second.time < earliest->time))
        earliest = &open->second;
    }
    if (earliest != nullptr) arrivals.push_back(*earliest);
  }
  return arrivals;
}

void CreationWaits::takeEnd(const Notice& notice) {
  const auto [entry, isFirst] = creations_.try_emplace({notice.made.kind, notice.made.id});
  Creation& creation = entry->second;
  if (isFirst) creation.arrivals = arrivalsAt(notice);
  if (creation.arrivals.size() > 1) {
    if (!creation.cause) {
      JoiningLane lane(graph_);
      for (const Start& start : creation.arrivals) lane.add(start);
      creation.cause = lane.addPoint();
    }
    dependencies_.tell({notice.call, WaitKind::Creation, *creation.cause});
  }
  if (++creation.departures >= creation.arrivals.size()) creations_.erase(entry);
}

void CreationWaits::answer() {
  if (!any_) return;
  notices_.exchange();
  std::vector<const Notice*> sorted;
  notices_.forEach([&](const Notice& notice) { sorted.push_back(&notice); });
  std::ranges::stable_sort(
      sorted, {}, [](const Notice* notice) { return std::pair(notice->time, notice->start.location); });
  for (const Notice* const notice : sorted) {
    if (!notice->ends) {
      open_[notice->start.location] = notice->start;
      continue;
    }
    if (notice->succeeded) takeEnd(*notice);
    open_.erase(notice->start.location);
  }
  for (const auto& [location, start] : open_) keepIfOld(graph_, slices_, start);
  for (auto& [object, creation] : creations_) {
    creation.cause.reset();
    for (const Start& start : creation.arrivals) keepIfOld(graph_, slices_, start);
  }
}

}  // namespace mpitap::analysis
