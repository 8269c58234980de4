#include "analysis/hang/wait_for.h"

#include <fmt/core.h>

#include "model/collectives.h"

namespace mpitap::analysis {
namespace {

RankSet setOf(std::vector<Rank> ranks) {
  std::erase_if(ranks, [](Rank rank) { return rank < 0; });
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  return std::make_shared<const std::vector<Rank>>(std::move(ranks));
}

std::optional<BlockedOn> blockedOnAll(const RankSet& ranks, std::string what, bool certain = true) {
  if (ranks->empty()) return std::nullopt;
  return BlockedOn{ranks, Quorum::All, std::move(what), certain};
}

trace::Probe envelopeOf(const OpenReceive& post) {
  return {post.communicator, post.anySource ? trace::kAny : post.peer, post.anyTag ? trace::kAny : post.tag};
}

template <class Object>
const Object& definedOrLater(const std::vector<Object>& defined, const std::vector<Object>& later,
                             std::size_t id) {
  return id < defined.size() ? defined[id] : later[id - defined.size()];
}

std::string tagWords(std::int32_t tag) { return tag == trace::kAny ? "any tag" : fmt::format("tag {}", tag); }

}  // namespace

WaitForAnalysis::WaitForAnalysis(const trace::Job& job, const OpenOperations& open)
    : job_(job),
      open_(open),
      unmatched_(open.unreceived.begin(), open.unreceived.end()),
      anyCountLost_(std::ranges::count(open.counting, OpenOperations::Counting::Lost) != 0) {
  std::vector<Rank> notFinalizing;
  for (Rank rank = 0; rank < job.ranks(); ++rank) {
    assignMessagesUnderWay(rank);
    for (const Operation* const operation : operationsOf(rank)) {
      const auto* const part = std::get_if<trace::CollectivePart>(operation);
      if (part == nullptr) continue;
      const trace::Collective& collective = part->collective;
      // On an intercommunicator, members name the same root in different ways.
      const Rank root = communicatorOf(collective.communicator).otherGroup ? kNoRank : collective.root;
      versions_[{part->of, collective.ordinal}][{collective.kind, root}].push_back(rank);
    }
    if (!open.finalizing[rank] && job.processes[rank].ending != trace::Ending::Missing)
      notFinalizing.push_back(rank);
  }
  notFinalizing_ = setOf(std::move(notFinalizing));
}

std::optional<BlockedOn> WaitForAnalysis::blockedOn(Rank rank, const Operation& operation) {
  std::optional<BlockedOn> blocker =
      std::visit([&](const auto& open) { return find(rank, open); }, operation);
  if (blocker && mayBeForgotten(rank, operation, *blocker->ranks)) blocker->certain = false;
  return blocker;
}

// Whether one of `others` may have done its part in calls that were only counted.
bool WaitForAnalysis::mayBeForgotten(Rank rank, const Operation& operation,
                                     const std::vector<Rank>& others) const {
  const auto* const part = std::get_if<trace::CollectivePart>(&operation);
  if (open_.forgetful.empty() && open_.lackingNumbered.empty()) return false;
  if (part == nullptr && !std::holds_alternative<trace::WindowSync>(operation)) return false;
  const bool numbered = part == nullptr || isNumbered(part->of);
  const auto forgets = [&](Rank other) {
    return (open_.forgetful.contains(other) || (numbered && open_.lackingNumbered.contains(other))) &&
           (part == nullptr || !open_.remembered.contains({part->of, other}));
  };
  return forgets(rank) || std::ranges::any_of(others, forgets);
}

std::optional<BlockedOn> WaitForAnalysis::blockedOnFinalize() {
  return blockedOnAll(notFinalizing_, "to finalize too");
}

std::vector<const Operation*> WaitForAnalysis::operationsOf(Rank rank) const {
  std::vector<const Operation*> operations;
  for (const auto& [id, operation] : open_.requests[rank]) operations.push_back(&operation);
  for (const LocationId location : job_.processes[rank].locations) {
    for (const Operation& operation : open_.threads[location].blocking) operations.push_back(&operation);
  }
  return operations;
}

// Matching leaves out a wildcard that never showed what it got. A message under way goes to the first that
// fits, as in MPI.
void WaitForAnalysis::assignMessagesUnderWay(Rank rank) {
  std::map<trace::OperationId, trace::Probe> posts;
  for (const Operation* const operation : operationsOf(rank)) {
    if (const auto* const post = std::get_if<OpenReceive>(operation); post != nullptr && !post->matched)
      posts[post->operation] = envelopeOf(*post);
  }
  for (const auto& [id, envelope] : posts) {
    const auto channel = unmatchedMessage(rank, envelope);
    if (channel == unmatched_.end()) continue;
    matched_.emplace(rank, id);
    if (--channel->second == 0) unmatched_.erase(channel);
  }
}

WaitForAnalysis::Channels::iterator WaitForAnalysis::unmatchedMessage(Rank rank,
                                                                      const trace::Probe& envelope) {
  // kAny sorts before every real sender and tag.
  const bool anySource = envelope.peer == trace::kAny;
  auto channel = unmatched_.lower_bound({rank, envelope.communicator, envelope.peer, envelope.tag});
  for (; channel != unmatched_.end(); ++channel) {
    const auto& [receiver, communicator, sender, tag] = channel->first;
    if (receiver != rank || communicator != envelope.communicator) break;
    if ((anySource || sender == envelope.peer) && (envelope.tag == trace::kAny || tag == envelope.tag))
      return channel;
    if (!anySource) break;
  }
  return unmatched_.end();
}

std::optional<BlockedOn> WaitForAnalysis::find(Rank rank, const OpenSend& send) {
  if (send.mode == trace::Mode::Buffered ||
      !unmatched_.contains({send.peer, send.communicator, rank, send.tag}))
    return std::nullopt;
  return blockedOnAll(
      setOf({send.peer}),
      fmt::format("to receive {} bytes with {}{}", send.bytes, tagWords(send.tag), on(send.communicator)),
      knowsMessages(send.peer, rank) && !open_.withUnlistedRequests.contains(send.peer));
}

std::optional<BlockedOn> WaitForAnalysis::find(Rank rank, const OpenReceive& receive) {
  if (receive.matched || matched_.contains({rank, receive.operation})) return std::nullopt;
  return blockedOnMessage(rank, envelopeOf(receive));
}

std::optional<BlockedOn> WaitForAnalysis::find(Rank rank, const trace::Probe& probe) {
  if (unmatchedMessage(rank, probe) != unmatched_.end()) return std::nullopt;
  return blockedOnMessage(rank, probe);
}

BlockedOn WaitForAnalysis::blockedOnMessage(Rank rank, const trace::Probe& envelope) {
  std::string what =
      fmt::format("to send a message with {}{}", tagWords(envelope.tag), on(envelope.communicator));
  const bool certain = knowsMessages(rank, envelope.peer);
  std::string miss = certain ? nearMiss(rank, envelope) : "";
  if (envelope.peer != trace::kAny)
    return {setOf({envelope.peer}), Quorum::All, std::move(what), certain, std::move(miss)};
  const trace::Communicator& communicator = communicatorOf(envelope.communicator);
  std::uint32_t senders = communicator.group;
  if (communicator.otherGroup && std::ranges::count(job_.groups[senders], rank) > 0)
    senders = *communicator.otherGroup;
  RankSet& ranks = groups_[senders];
  if (!ranks) ranks = setOf(job_.groups[senders]);
  return {ranks, Quorum::Any, std::move(what), certain, std::move(miss)};
}

// A message that waits at the rank, and would fit but for its tag, or else its communicator or its sender.
std::string WaitForAnalysis::nearMiss(Rank rank, const trace::Probe& wanted) const {
  std::string otherCommunicator;
  std::string otherSender;
  for (auto channel = unmatched_.lower_bound({rank, 0, trace::kForeignRank, 0});
       channel != unmatched_.end() && std::get<0>(channel->first) == rank; ++channel) {
    const auto& [receiver, communicator, sender, tag] = channel->first;
    const bool communicatorFits = communicator == wanted.communicator;
    const bool senderFits = wanted.peer == trace::kAny || sender == wanted.peer;
    const bool tagFits = wanted.tag == trace::kAny || tag == wanted.tag;
    if (communicatorFits && senderFits && !tagFits)
      return fmt::format("wants tag {}; tag {} is waiting", wanted.tag, tag);
    if (!communicatorFits && senderFits && tagFits && otherCommunicator.empty())
      otherCommunicator = "such a message is waiting" +
                          (communicator == trace::kWorld ? " on MPI_COMM_WORLD" : on(communicator));
    if (communicatorFits && !senderFits && tagFits && otherSender.empty())
      otherSender = fmt::format("wants rank {}; a message from rank {} is waiting", wanted.peer, sender);
  }
  return otherCommunicator.empty() ? otherSender : otherCommunicator;
}

bool WaitForAnalysis::absent(Rank rank, const CollectiveKey& collective) const {
  const auto attended = open_.attended.find({collective.first, rank});
  return attended == open_.attended.end() || attended->second <= collective.second;
}

RankSet WaitForAnalysis::absentMembers(const trace::CollectivePart& part) {
  const CollectiveKey key{part.of, part.collective.ordinal};
  RankSet& ranks = absentees_[key];
  if (!ranks) {
    const trace::Communicator& sides = communicatorOf(part.collective.communicator);
    std::vector<Rank> members = job_.groups[sides.group];
    if (sides.otherGroup) std::ranges::copy(job_.groups[*sides.otherGroup], std::back_inserter(members));
    std::erase_if(members, [&](Rank member) { return !absent(member, key); });
    ranks = setOf(std::move(members));
  }
  return ranks;
}

std::optional<BlockedOn> WaitForAnalysis::find(Rank rank, const trace::CollectivePart& part) {
  const trace::Collective& collective = part.collective;
  const CollectiveKey key{part.of, collective.ordinal};
  const trace::Communicator& sides = communicatorOf(collective.communicator);
  if (!sides.otherGroup && job_.groups[sides.group].size() == 1) return std::nullopt;  // it needs nobody
  const model::Pattern pattern = model::infoOf(collective.kind).pattern;
  std::string what = "to make the same call" + on(collective.communicator);
  if (const auto& versions = versions_[key]; versions.size() > 1) {
    // Of those that take it for another collective, one group is enough to show.
    const auto other = std::ranges::find_if(
        versions, [&](const auto& version) { return !std::ranges::binary_search(version.second, rank); });
    if (other == versions.end()) return std::nullopt;
    RankSet& others = dissenters_[&other->second];
    if (!others) others = setOf(other->second);
    return blockedOnAll(others, what + ", in place of another collective or root");
  }
  if (pattern == model::Pattern::OneToAll && collective.root >= 0 && absent(collective.root, key))
    return blockedOnAll(setOf({collective.root}), what);
  const trace::Neighbours* const neighbours =
      pattern == model::Pattern::Neighbours ? job_.neighbours(collective.communicator, rank) : nullptr;
  if (neighbours == nullptr)
    return blockedOnAll(absentMembers(part), what, pattern != model::Pattern::Neighbours);

  const trace::Group& members = job_.groups[sides.group];
  std::vector<Rank> lacking;
  for (const auto* const side : {&neighbours->sources, &neighbours->destinations}) {
    for (const std::int32_t local : *side) {
      if (local >= 0 && local < std::ssize(members) && absent(members[local], key))
        lacking.push_back(members[local]);
    }
  }
  return blockedOnAll(setOf(std::move(lacking)), what);
}

std::optional<BlockedOn> WaitForAnalysis::find(Rank rank, const trace::WindowSync& sync) {
  using enum trace::SyncKind;
  switch (sync.kind) {
    case Start:
    case Complete: return blockedOnSignals(rank, sync, Start, Post, "to call MPI_Win_post");
    case Wait: return blockedOnSignals(rank, sync, Post, Complete, "to call MPI_Win_complete");
    case LockShared:
    case LockExclusive:
    case Unlock:
    case Flush: return blockedOnLock(rank, sync);
    default: return std::nullopt;
  }
}

// Those of the call's group that have answered fewer of the rank's `own` calls than it made.
std::optional<BlockedOn> WaitForAnalysis::blockedOnSignals(Rank rank, const trace::WindowSync& sync,
                                                           trace::SyncKind own, trace::SyncKind theirs,
                                                           const char* what) const {
  const auto count = [&](Rank from, Rank to, trace::SyncKind kind) {
    const auto found = open_.signals.find({sync.window, from, to, kind});
    return found == open_.signals.end() ? 0 : found->second;
  };
  std::vector<Rank> ranks = job_.groups[sync.group];
  std::erase_if(ranks, [&](Rank other) { return count(other, rank, theirs) >= count(rank, other, own); });
  return blockedOnAll(setOf(std::move(ranks)), what);
}

// An MPI may put off taking a lock until the flush or unlock.
std::optional<BlockedOn> WaitForAnalysis::blockedOnLock(Rank rank, const trace::WindowSync& sync) const {
  const auto own = open_.locks.find({sync.window, rank, sync.localTarget});
  const bool exclusive =
      (own == open_.locks.end() ? sync.kind : own->second) == trace::SyncKind::LockExclusive;
  std::vector<Rank> holders;
  for (const auto& [lock, kind] : open_.locks) {
    const auto& [window, holder, target] = lock;
    const bool overlaps =
        target == sync.localTarget || target == trace::kAny || sync.localTarget == trace::kAny;
    if (window == sync.window && holder != rank && overlaps &&
        (exclusive || kind == trace::SyncKind::LockExclusive))
      holders.push_back(holder);
  }
  if (!holders.empty()) return blockedOnAll(setOf(std::move(holders)), "to unlock the window");
  const trace::Window& window = definedOrLater(job_.windows, open_.laterWindows, sync.window);
  const trace::Group& members = job_.groups[communicatorOf(window.communicator).group];
  std::ranges::copy_if(members, std::back_inserter(holders), [&](Rank other) {
    return other != rank && (open_.forgetful.contains(other) || open_.lackingNumbered.contains(other));
  });
  if (!holders.empty()) return blockedOnAll(setOf(std::move(holders)), "to unlock the window", false);
  if (sync.localTarget < 0 || sync.localTarget >= std::ssize(members)) return std::nullopt;
  // The target need only be in some MPI call, so that this is never part of a deadlock.
  return BlockedOn{setOf({members[sync.localTarget]}), Quorum::None, "to let MPI make progress"};
}

bool WaitForAnalysis::knowsMessages(Rank receiver, Rank sender) const {
  if (sender == trace::kAny) {
    const auto doubt = open_.inDoubt.lower_bound({receiver, 0});
    return !anyCountLost_ && (doubt == open_.inDoubt.end() || doubt->first != receiver);
  }
  return sender < 0 ||
         (std::max(open_.counting[receiver], open_.counting[sender]) != OpenOperations::Counting::Lost &&
          !open_.inDoubt.contains({receiver, sender}));
}

const trace::Communicator& WaitForAnalysis::communicatorOf(trace::CommunicatorId id) const {
  return definedOrLater(job_.communicators, open_.laterCommunicators, id);
}

std::string WaitForAnalysis::on(trace::CommunicatorId communicator) const {
  if (communicator == trace::kWorld) return "";
  const std::string name = job_.nameOf(communicator);
  if (!name.empty()) return fmt::format(" on communicator '{}'", name);
  return fmt::format(" on communicator #{}", communicator);
}

}  // namespace mpitap::analysis
