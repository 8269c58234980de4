#include "trace/match/checksum.h"

#include <algorithm>

#include "support/in_job/hashing.h"

namespace mpitap::trace {
namespace {

std::uint64_t bothHalves(std::uint32_t upper, std::uint32_t lower) {
  return std::uint64_t{upper} << 32 | lower;
}

// Unlike its id, this is the same in every Job.
std::uint64_t identityOf(const Job& job, const CollectiveSeries& of) {
  if (of.on == ObjectKind::Communicator) return job.communicators[of.object].identity;
  return of.on == ObjectKind::Window ? job.windows[of.object].identity : job.files[of.object].identity;
}

}  // namespace

std::uint64_t RankChecksum::hashOf(const MessageEnd& end, Rank sender, Rank receiver) const {
  using support::mixed;
  const std::uint64_t ends =
      mixed(job_.communicators[end.communicator].identity, bothHalves(sender, receiver));
  return mixed(mixed(ends, bothHalves(end.tag, end.series)), end.bytes);
}

// The lowest member takes away what all others add. A member in another job adds nothing, so the sum is off.
std::uint64_t RankChecksum::weightIn(CommunicatorId id) {
  const Communicator& communicator = job_.communicators[id];
  lowestOfGroup_.resize(job_.groups.size());
  std::uint64_t members = 0;
  std::uint64_t lowest = UINT64_MAX;
  const auto add = [&](std::uint32_t group) {
    std::uint64_t& known = lowestOfGroup_[group];
    if (known == 0) {
      known = UINT64_MAX;
      for (const Rank member : job_.groups[group])
        known = std::min(known, std::uint64_t{static_cast<std::uint32_t>(member)} + 1);
    }
    members += job_.groups[group].size();
    lowest = std::min(lowest, known);
  };
  add(communicator.group);
  if (communicator.otherGroup) add(*communicator.otherGroup);
  return lowest == static_cast<std::uint64_t>(rank_) + 1 ? 1 - members : 1;
}

void RankChecksum::add(const CollectivePart& part) {
  using support::mixed;
  const std::uint64_t kinds =
      static_cast<std::uint64_t>(part.of.on) << 8 | static_cast<std::uint64_t>(part.collective.kind);
  const std::uint64_t series = mixed(identityOf(job_, part.of), kinds << 32 | part.of.series);
  value_.sum += mixed(series, part.collective.ordinal) * weightIn(part.collective.communicator);
}

[[gnu::always_inline]] inline void RankChecksum::add(const RankTables& tables, Entry entry) {
  const Entry::Kind kind = entry.kind();
  if (kind == Entry::kSendStarts) {
    const MessageEnd& send = tables.sends[entry.row()];
    value_.sum += hashOf(send, rank_, send.peer);
  } else if (kind == Entry::kSendEnds) {
    const MessageEnd& send = tables.sends[entry.row()];
    if (send.state == State::Cancelled) value_.sum -= hashOf(send, rank_, send.peer);
    value_.unusual |= send.state == State::Refused;
  } else if (kind == Entry::kReceiveStarts) {
    ++value_.openReceives;
  } else if (kind == Entry::kReceiveEnds) {
    const MessageEnd& receive = tables.receives[entry.row()];
    --value_.openReceives;
    if (receive.state == State::Completed) value_.sum -= hashOf(receive, receive.peer, rank_);
    value_.unusual |= receive.state != State::Completed && receive.state != State::Cancelled;
  } else if (kind == Entry::kCollectiveStarts) {
    add(tables.collectives[entry.row()]);
  } else if (kind == Entry::kStatus) {
    value_.unusual |= static_cast<RankStatus>(entry.row()) != RankStatus::Ended;
  } else {
    value_.unusual |= kind == Entry::kUnrecordedReceive || kind == Entry::kSkipped;
  }
}

void RankChecksum::add(const RankTables& tables) {
  tables.forEachCall([&](const Call& call, std::span<const Entry> entries) {
    value_.unusual |= call.has(Call::kUnfinished);
    for (const Entry entry : entries) add(tables, entry);
  });
}

}  // namespace mpitap::trace
