#include "trace/read/counted_operations.h"

#include <algorithm>

#include "trace/open/sources.h"

namespace mpitap::trace {

using journal::LiveCount;
using journal::LiveOperation;
using journal::SkippedKind;
using journal::Unended;

// Tells objects by their identities, as they need not have definitions.
class CountedOperations::Translator {
 public:
  Translator(const CountedOperations& counted, const Job& job, Rank rank)
      : counted_(counted), job_(job), source_(*job.sources().ranks[rank]), rank_(rank) {}

  std::optional<LiveOperation> operationOf(const Unended& what) {
    constexpr std::array kKinds{LiveOperation::Send, LiveOperation::Receive, LiveOperation::Probe,
                                LiveOperation::Collective, LiveOperation::WindowSync};
    std::optional<LiveOperation> operation = on(what.envelope.communicator);
    if (!operation) return std::nullopt;
    operation->number = what.number;
    operation->peer = what.envelope.peer;
    operation->tag = what.envelope.tag;
    operation->series = what.series;
    operation->detail = what.detail;
    operation->kind = kKinds[what.kind];
    // Another thread's digest may come later, and have collectives that were made earlier.
    const auto made = counted_.counts_.find({SkippedKind::Collectives, what.envelope.communicator, 0, 0});
    if (what.kind == Unended::Collective && !what.numbered && !what.request && made != counted_.counts_.end())
      operation->number = made->second - 1;
    return operation;
  }

  void addCounts(std::vector<LiveCount>& counts) {
    // A tail of version 2 has later counts of collectives than the journal, or has forgotten them.
    const bool tailsCount = source_.version <= 2;
    for (const auto& [key, count] : counted_.counts_) {
      const auto [kind, object, peer, tag] = key;
      const std::optional<LiveOperation> place = on(object);
      lacksMessages_ |=
          !place && count != 0 && kind != SkippedKind::Collectives && kind < SkippedKind::Series;
      if (!place || (tailsCount && kind == SkippedKind::Collectives)) continue;
      const std::uint64_t identity = place->object != 0 ? place->object : place->on.identity;
      if (kind == SkippedKind::Collectives || kind == SkippedKind::Series) {
        const LiveCount::Kind attended = isWhole(key) ? LiveCount::Attended : LiveCount::AttendedAtLeast;
        counts.push_back({{.identity = identity, .tag = tag, .kind = attended}, count});
      } else if (kind == SkippedKind::Epochs) {
        counts.push_back({{identity, static_cast<std::uint32_t>(peer), 0, tag, LiveCount::Signalled}, count});
      } else if (kind == SkippedKind::Lock) {
        counts.push_back({{.identity = identity, .peer = peer, .kind = LiveCount::Locked}, count});
      } else {
        const bool sent = kind == SkippedKind::DroppedSends || kind == SkippedKind::NumberedSends;
        const LiveCount::Kind side = sent ? LiveCount::Sent : LiveCount::Received;
        counts.push_back({{identity, place->on.peers(), peer, tag, side}, count});
        counts.push_back({{0, place->on.peers(), peer, 0, side}, count});
      }
    }
  }

  // Whether there were some on a communicator that a digest has forgotten.
  bool lacksMessages() const { return lacksMessages_; }

 private:
  bool isWhole(const Key& key) const {
    const auto keyOf = [](const journal::Skipped& count) {
      return Key{count.kind, count.envelope.communicator, count.envelope.peer, count.envelope.tag};
    };
    return std::ranges::all_of(source_.live, [&](const journal::LiveSnapshot& thread) {
      return (thread.overflows & journal::LiveState::kCountsLeftOut) == 0 ||
             std::ranges::count(thread.wholeCounts, key, keyOf) != 0;
    });
  }

  // An operation that has only its communicator, window or file.
  std::optional<LiveOperation> on(journal::ObjectId id) {
    const auto [known, isNew] = places_.try_emplace(id);
    if (!isNew) return known->second;
    if (id < source_.objects.size() && source_.objects[id].id != kUndefined)
      return known->second = onDefined(source_.objects[id]);
    const auto late = counted_.late_.find(id);
    if (late == counted_.late_.end()) return std::nullopt;
    const journal::LateObject& object = late->second;
    if (object.communicator == 0)
      return known->second = {.on = {object.identity, object.group, object.remoteGroup}};
    const std::optional<LiveOperation> parent = on(object.communicator);
    if (parent) known->second = {.on = parent->on, .object = object.identity};
    return known->second;
  }

  LiveOperation onDefined(const Object& object) const {
    const Communicator& sides = job_.communicators[job_.communicatorOf(object.kind, object.id)];
    journal::Members members{sides.identity, ownGroup(sides.group),
                             sides.otherGroup ? ownGroup(*sides.otherGroup) : 0};
    if (sides.otherGroup && std::ranges::count(job_.groups[sides.group], rank_) == 0)
      std::swap(members.group, members.remoteGroup);
    if (object.kind == ObjectKind::Communicator) return {.on = members};
    return {.on = members,
            .object = object.kind == ObjectKind::Window ? job_.windows[object.id].identity
                                                        : job_.files[object.id].identity};
  }

  std::uint32_t ownGroup(std::uint32_t group) const {
    return static_cast<std::uint32_t>(std::ranges::find(source_.groups, group) - source_.groups.begin());
  }

  const CountedOperations& counted_;
  const Job& job_;
  const RankSource& source_;
  Rank rank_;
  bool lacksMessages_ = false;
  std::map<journal::ObjectId, std::optional<LiveOperation>> places_;
};

void CountedOperations::add(const journal::Skipped& skipped) {
  std::uint64_t& known = count(skipped.kind, skipped.envelope);
  if (skipped.kind == SkippedKind::Series) {
    known = std::max(known, skipped.count);
  } else {
    known = skipped.count + (skipped.kind == SkippedKind::Lock ? 0 : known);
  }
}

void CountedOperations::setCollectives(journal::ObjectId communicator, std::uint64_t count) {
  this->count(SkippedKind::Collectives, {communicator}) = count;
}

void CountedOperations::add(Unended operation, LocationId location) {
  if (operation.kind == Unended::Collective && !operation.numbered)
    operation.number =
        count(SkippedKind::Collectives, {operation.envelope.communicator}) - 1 - operation.number;
  if (operation.id == journal::kSynchronisation) return blocked_.push_back({operation, location});
  open_[operation.id] = {operation, location};
}

void CountedOperations::await(journal::OperationId id, LocationId location) {
  if (const auto found = open_.find(id); found != open_.end()) found->second.awaitedBy = location;
}

void CountedOperations::end(const journal::Received& ending) {
  const auto found = open_.find(ending.id);
  if (found == open_.end()) return;
  journal::Envelope& envelope = found->second.what.envelope;
  if (envelope.peer == kAny) envelope.peer = ending.source;
  if (envelope.tag == kAny) envelope.tag = ending.tag;
  end(journal::Finished{ending.id, Outcome::Completed, 0});
}

void CountedOperations::end(const journal::Finished& ending) {
  const auto node = open_.extract(ending.id);
  if (!node) return;
  const Unended& what = node.mapped().what;
  const bool happened = ending.outcome == Outcome::Completed || ending.outcome == Outcome::Freed;
  if (what.kind == Unended::Send && !happened) --count(SkippedKind::DroppedSends, what.envelope);
  if (what.kind == Unended::Receive && happened && (what.envelope.peer | what.envelope.tag) >= 0)
    ++count(SkippedKind::DroppedReceives, what.envelope);
}

std::vector<journal::LiveSnapshot> CountedOperations::addedToTails(const Job& job, Rank rank) const {
  const std::vector<LocationId>& locations = job.processes[rank].locations;
  std::vector<journal::LiveSnapshot> threads = job.sources().ranks[rank]->live;
  threads.resize(locations.size());
  Translator translator(*this, job, rank);
  translator.addCounts(threads.front().counts);
  if (translator.lacksMessages()) threads.front().overflows |= journal::LiveState::kPeers;
  const auto list = [&](const Open& open) {
    std::optional<LiveOperation> operation = translator.operationOf(open.what);
    threads.front().hasUnlisted |= !operation;
    if (!operation) return;
    if (open.awaitedBy) operation->awaitedBy = job.locations[*open.awaitedBy].thread + 1;
    for (std::size_t index = 0; index < threads.size(); ++index) {
      if (std::erase(threads[index].awaited, open.what.id) != 0)
        operation->awaitedBy = job.locations[locations[index]].thread + 1;
    }
    journal::LiveSnapshot& own = threads[std::ranges::find(locations, open.location) - locations.begin()];
    (open.what.request ? own.requests : own.blocking).push_back(*operation);
  };
  for (const auto& [id, open] : open_) list(open);
  std::ranges::for_each(blocked_, list);
  return threads;
}

}  // namespace mpitap::trace
