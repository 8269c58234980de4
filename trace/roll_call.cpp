#include "trace/roll_call.h"

#include <algorithm>
#include <utility>

#include "trace/sources.h"

namespace mpitap::trace {
namespace {

// By group: whether it has such a member.
std::vector<bool> groupsWith(const Job& job, const auto& isSuch) {
  std::vector<bool> found;
  for (const Group& group : job.groups) found.push_back(std::ranges::any_of(group, isSuch));
  return found;
}

bool inEither(const Communicator& communicator, const std::vector<bool>& groups) {
  return groups[communicator.group] || groups[communicator.otherGroup.value_or(communicator.group)];
}

}  // namespace

RollCall::RollCall(const Job& job, OnAbsence onAbsence)
    : job_(job), onAbsence_(std::move(onAbsence)), made_(job.ranks()), blind_(job.ranks()) {
  const auto foreign = groupsWith(job, [](Rank rank) { return rank == kForeignRank; });
  const auto missing = groupsWith(job, [&](Rank rank) { return rank >= 0 && !job.sources().ranks[rank]; });
  for (const Communicator& communicator : job.communicators) {
    Series& series = series_.emplace_back();
    series.size = job.groups[communicator.group].size();
    if (communicator.otherGroup) series.size += job.groups[*communicator.otherGroup].size();
    series.foreign = inEither(communicator, foreign);
    if (inEither(communicator, missing)) series.unknownFrom = 0;
  }
}

void RollCall::enter(Rank rank, const Collective& collective) {
  Series& series = series_[collective.communicator];
  if (series.foreign) return onAbsence_(rank, collective.operation, Absence::Foreign);
  const auto after = series.skipped.upper_bound(collective.ordinal);
  const bool skipped = after != series.skipped.begin() && collective.ordinal < std::prev(after)->second;
  made_[rank][collective.communicator] = collective.ordinal + 1;
  if (skipped || blind_[rank] || collective.ordinal >= series.unknownFrom)
    return onAbsence_(rank, collective.operation, Absence::Unrecorded);

  auto found = series.open.find(collective.ordinal);
  if (found == series.open.end()) {
    if (spare_) spare_.key() = collective.ordinal;
    found = spare_ ? series.open.insert(std::move(spare_)).position
                   : series.open.try_emplace(collective.ordinal).first;
    found->second.members.clear();
    found->second.kind = collective.kind;
    found->second.disagrees = false;
  }
  Instance& instance = found->second;
  instance.members.emplace_back(rank, collective.operation);
  instance.disagrees |= instance.kind != collective.kind;
  if (instance.members.size() < series.size) return;
  if (instance.disagrees)
    return giveUp(series, collective.ordinal, collective.ordinal + 1, Absence::Disagrees);
  spare_ = series.open.extract(found);
}

void RollCall::giveUp(Series& series, std::uint64_t first, std::uint64_t end, Absence absence) {
  for (auto at = series.open.lower_bound(first); at != series.open.end() && at->first < end;) {
    for (const auto& [rank, operation] : at->second.members) onAbsence_(rank, operation, absence);
    at = series.open.erase(at);
  }
}

void RollCall::skip(Rank rank, CommunicatorId communicator, std::uint64_t first, std::uint64_t count) {
  Series& series = series_[communicator];
  std::uint64_t end = made_[rank][communicator] = first + count;
  giveUp(series, first, end, Absence::Unrecorded);
  auto at = series.skipped.upper_bound(first);
  if (at != series.skipped.begin() && std::prev(at)->second >= first) --at;
  for (; at != series.skipped.end() && at->first <= end; at = series.skipped.erase(at)) {
    first = std::min(first, at->first);
    end = std::max(end, at->second);
  }
  series.skipped[first] = end;
}

void RollCall::setBlind(Rank rank) {
  if (blind_[rank]) return;
  blind_[rank] = true;
  for (const Object& object : job_.sources().ranks[rank]->objects) {
    if (object.id == kUndefined || object.kind != ObjectKind::Communicator) continue;
    Series& series = series_[object.id];
    series.unknownFrom = std::min(series.unknownFrom, made_[rank][object.id]);
    giveUp(series, series.unknownFrom, kNever, Absence::Unrecorded);
  }
}

void RollCall::close() {
  const auto blind = groupsWith(job_, [this](Rank rank) { return rank >= 0 && blind_[rank]; });
  for (std::size_t id = 0; id < series_.size(); ++id)
    giveUp(series_[id], 0, kNever,
           inEither(job_.communicators[id], blind) ? Absence::Unrecorded : Absence::NeverCame);
}

}  // namespace mpitap::trace
