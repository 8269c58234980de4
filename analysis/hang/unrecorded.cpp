#include "analysis/hang/unrecorded.h"

#include "trace/open/sources.h"

namespace mpitap::analysis {
namespace {

using journal::LiveCount;
using journal::LiveOperation;
using journal::LivePosition;
using journal::LiveSnapshot;
using journal::LiveState;
using trace::CollectiveSeries;
using trace::ObjectKind;
using trace::RankSource;
using Counting = OpenOperations::Counting;

// A tail may be damaged, or read while it changes. What makes no sense in it is left out.
class Merger {
 public:
  Merger(const Scope& scope, OpenOperations& open) : scope_(scope), job_(scope.job), open_(open) {
    const auto learn = [this](const auto& objects, ObjectKind kind) {
      for (std::uint32_t id = 0; id < objects.size(); ++id) objects_[objects[id].identity] = {kind, id, 0};
    };
    learn(job_.communicators, ObjectKind::Communicator);
    learn(job_.windows, ObjectKind::Window);
    learn(job_.files, ObjectKind::File);
  }

  void addOperations(Rank rank, const RankSource& source, const LiveThreads& threads) {
    const std::vector<LocationId>& locations = job_.processes[rank].locations;
    for (std::size_t index = 0; index < threads.size(); ++index)
      addCall(rank, source, threads[index], open_.threads[locations[index]]);
    for (const LiveSnapshot& live : threads) {
      if (live.hasUnlisted) open_.withUnlistedRequests.insert(rank);
      for (const LiveOperation& request : live.requests) addRequest(rank, source, request);
    }
  }

  // Once all ranks' operations have named the objects that matter.
  void addCounts(Rank rank, const RankSource& source, const LiveThreads& threads) {
    Counting& counting = open_.counting[rank];
    if (lacksNumbered(job_, rank)) open_.lackingNumbered.insert(rank);
    for (const LiveSnapshot& live : threads) {
      if ((live.overflows & LiveState::kChannels) != 0) counting = std::max(counting, Counting::ByPeer);
      if ((live.overflows & LiveState::kPeers) != 0) counting = Counting::Lost;
      if ((live.overflows & LiveState::kObjects) != 0) open_.forgetful.insert(rank);
      for (const auto& [key, count] : live.counts) {
        if (key.kind == LiveCount::Sent || key.kind == LiveCount::Received) {
          // A cancelled send takes one back, which may have been counted elsewhere.
          addMessages(rank, source, key, static_cast<std::int64_t>(count) % kMostCounted);
        } else {
          addCalls(rank, source, key, count % kMostCounted);
        }
      }
    }
  }

  void countRecordedMessages() {
    for (const auto& [channel, count] : open_.underWay) byPeer_[pairOf(channel)] += count;
  }

  // Matching has given up on the ranks that stopped recording, so the counts take its place.
  void findMessagesUnderWay() {
    open_.unreceived.clear();
    for (const auto& [channel, count] : open_.underWay) {
      if (count > 0 && countingOf(pairOf(channel)) == Counting::ByChannel) open_.unreceived[channel] = count;
    }
    Balances unexplained = byPeer_;
    for (Rank rank = 0; rank < job_.ranks(); ++rank) {
      for (auto& [id, operation] : open_.requests[rank]) reconsider(rank, operation, unexplained);
      for (const LocationId location : job_.processes[rank].locations) {
        for (Operation& operation : open_.threads[location].blocking)
          reconsider(rank, operation, unexplained);
      }
    }
    for (const auto& [pair, count] : unexplained) {
      if (count != 0 && byPeer_[pair] > 0 && countingOf(pair) == Counting::ByPeer) open_.inDoubt.insert(pair);
    }
  }

 private:
  using Pair = OpenOperations::Pair;
  using Balances = absl::flat_hash_map<Pair, std::int64_t>;

  static constexpr std::int64_t kMostCounted = std::int64_t{1}
                                               << journal::kSerialBits;  // keeps sums in range

  static Pair pairOf(const OpenOperations::Channel& channel) {
    return {std::get<0>(channel), std::get<2>(channel)};
  }

  Counting countingOf(Pair pair) const {
    return std::max(open_.counting[pair.first], open_.counting[pair.second]);
  }

  // Where channels were not counted, the messages under way are taken to be those of the open sends.
  void reconsider(Rank rank, Operation& operation, Balances& unexplained) {
    if (auto* const receive = std::get_if<OpenReceive>(&operation)) receive->matched = false;
    const auto* const send = std::get_if<OpenSend>(&operation);
    if (send == nullptr || send->peer < 0) return;
    const Pair pair{send->peer, rank};
    const Counting counting = countingOf(pair);
    if (counting == Counting::ByChannel || (counting == Counting::ByPeer && byPeer_[pair] <= 0)) return;
    ++open_.unreceived[{send->peer, send->communicator, rank, send->tag}];
    --unexplained[pair];
  }

  static std::optional<std::uint32_t> groupOf(const RankSource& source, std::uint64_t own) {
    if (own >= source.groups.size() || source.groups[own] == trace::kUndefined) return std::nullopt;
    return source.groups[own];
  }

  std::optional<Rank> memberOf(const RankSource& source, std::uint32_t ownGroup, std::int32_t place) const {
    const auto group = groupOf(source, ownGroup);
    if (!group || place < 0 || place >= std::ssize(job_.groups[*group])) return std::nullopt;
    return job_.groups[*group][place];
  }

  std::optional<trace::CommunicatorId> communicatorOf(const RankSource& source, const journal::Members& on) {
    if (const auto known = objects_.find(on.identity); known != objects_.end())
      return known->second.on == ObjectKind::Communicator ? std::optional(known->second.object)
                                                          : std::nullopt;
    const auto group = groupOf(source, on.group);
    if (!group) return std::nullopt;
    const auto id = static_cast<std::uint32_t>(job_.communicators.size() + open_.laterCommunicators.size());
    open_.laterCommunicators.push_back({.group = *group, .otherGroup = groupOf(source, on.remoteGroup)});
    objects_[on.identity] = {ObjectKind::Communicator, id, 0};
    return id;
  }

  // Nothing tells a file that is not defined from a window, and nothing needs to.
  CollectiveSeries objectOf(std::uint64_t identity, trace::CommunicatorId communicator) {
    const auto id = static_cast<std::uint32_t>(job_.windows.size() + open_.laterWindows.size());
    const auto [entry, isNew] = objects_.try_emplace(identity, CollectiveSeries{ObjectKind::Window, id, 0});
    if (isNew) open_.laterWindows.push_back({.communicator = communicator});
    return entry->second;
  }

  std::optional<Operation> translate(Rank rank, const RankSource& source, const LiveOperation& live) {
    const auto communicator = communicatorOf(source, live.on);
    if (!communicator) return std::nullopt;
    const std::optional<Rank> peer = memberOf(source, live.on.peers(), live.peer);
    if (live.kind == LiveOperation::WindowSync) return syncOf(source, live, *communicator);
    if (live.kind == LiveOperation::Collective)
      return partOf(live, *communicator,
                    live.peer == trace::kThisRoot ? rank : peer.value_or(trace::kNobody));
    if (!peer && (live.peer != trace::kAny || live.kind == LiveOperation::Send)) return std::nullopt;
    if (live.kind == LiveOperation::Probe)
      return trace::Probe{*communicator, peer.value_or(trace::kAny), live.tag};
    trace::MessageEnd end{};
    end.operation = ++lastId_;
    end.bytes = live.number;
    end.communicator = *communicator;
    end.peer = peer.value_or(trace::kAny);
    end.tag = live.tag;
    end.mode = static_cast<trace::Mode>(live.detail);
    end.anySource = !peer;
    end.anyTag = live.tag == trace::kAny;
    return live.kind == LiveOperation::Send ? Operation{OpenSend{end}} : OpenReceive{end, false};
  }

  std::optional<Operation> partOf(const LiveOperation& live, trace::CommunicatorId communicator, Rank root) {
    if (live.detail > static_cast<unsigned>(trace::CollectiveKind::FreeCommunicator)) return std::nullopt;
    trace::CollectivePart part{};
    part.of = objectOf(live.object != 0 ? live.object : live.on.identity, communicator);
    part.of.series = live.series;
    part.collective = {.ordinal = live.number,
                       .communicator = communicator,
                       .root = root,
                       .kind = static_cast<trace::CollectiveKind>(live.detail)};
    return part;
  }

  std::optional<Operation> syncOf(const RankSource& source, const LiveOperation& live,
                                  trace::CommunicatorId communicator) {
    const CollectiveSeries window = objectOf(live.object, communicator);
    const auto group = live.number != 0 ? groupOf(source, live.number) : 0;
    if (window.on != ObjectKind::Window || !group) return std::nullopt;
    return trace::WindowSync{window.object, live.peer, *group, static_cast<trace::SyncKind>(live.detail)};
  }

  void addCall(Rank rank, const RankSource& source, const LiveSnapshot& live,
               OpenOperations::Thread& thread) {
    const LivePosition& position = live.position;
    if (position.state == LivePosition::AsRecorded) return;
    const CallSites::OfPath site = scope_.sites.ofPath(position.site);
    const trace::TickConverter clock(job_.sources().clocks[source.clock].map);
    // A call that is always recorded may have followed.
    if (position.state == LivePosition::AfterCall && clock.at(position.latest) < thread.position.since)
      return;
    thread = {{site.id, position.state == LivePosition::InCall, position.polls, clock.at(position.since)},
              {},
              live.awaited};
    if (site.role == model::Role::End) open_.finalizing[rank] = true;
    for (const LiveOperation& blocking : live.blocking) {
      if (const auto operation = translate(rank, source, blocking)) thread.blocking.push_back(*operation);
    }
  }

  void addRequest(Rank rank, const RankSource& source, const LiveOperation& request) {
    const auto operation = translate(rank, source, request);
    if (!operation) return;
    open_.requests[rank].emplace(++lastId_, *operation);
    for (const LocationId location : job_.processes[rank].locations) {
      if (job_.locations[location].thread + 1 == request.awaitedBy)
        open_.threads[location].awaited.push_back(lastId_);
    }
  }

  void addMessages(Rank rank, const RankSource& source, const LiveCount::Key& key, std::int64_t count) {
    const Rank peer = memberOf(source, key.group, key.peer).value_or(kNoRank);
    if (peer < 0) return;
    const bool sent = key.kind == LiveCount::Sent;
    const auto [receiver, sender] = sent ? Pair{peer, rank} : Pair{rank, peer};
    const std::int64_t change = sent ? count : -count;
    if (key.identity == 0) {
      byPeer_[{receiver, sender}] += change;
    } else if (const auto on = objects_.find(key.identity); on != objects_.end()) {
      open_.underWay[{receiver, on->second.object, sender, key.tag}] += change;
    }
  }

  void addCalls(Rank rank, const RankSource& source, const LiveCount::Key& key, std::uint64_t count) {
    const auto found = objects_.find(key.identity);
    if (found == objects_.end()) return;
    CollectiveSeries of = found->second;
    if (key.kind == LiveCount::Attended || key.kind == LiveCount::AttendedAtLeast) {
      of.series = static_cast<std::uint32_t>(key.tag);
      open_.attended[{of, rank}] = std::max(open_.attended[{of, rank}], count);
      if (key.kind == LiveCount::Attended) open_.remembered.emplace(of, rank);
    } else if (key.kind == LiveCount::Locked) {
      const auto kind = static_cast<trace::SyncKind>(count);
      open_.locks[{of.object, rank, key.peer}] = kind;
      if (kind == trace::SyncKind::Unlock) open_.locks.erase({of.object, rank, key.peer});
    } else if (const auto group = groupOf(source, key.group)) {
      for (const Rank other : job_.groups[*group])
        open_.signals[{of.object, rank, other, static_cast<trace::SyncKind>(key.tag)}] += count;
    }
  }

  const Scope& scope_;
  const trace::Job& job_;
  OpenOperations& open_;
  absl::flat_hash_map<std::uint64_t, CollectiveSeries> objects_;  // by identity
  Balances byPeer_;                                               // messages under way
  trace::OperationId lastId_ = trace::OperationId{1} << 63;       // above those of recorded operations
};

}  // namespace

bool hasUnrecordedCalls(const trace::Job& job) {
  return std::ranges::any_of(job.sources().ranks, [](const auto& source) {
    return source && std::ranges::any_of(source->live, &LiveSnapshot::used);
  });
}

bool lacksNumbered(const trace::Job& job, Rank rank) {
  return std::ranges::any_of(job.sources().ranks[rank]->live, [](const LiveSnapshot& live) {
    return (live.overflows & LiveState::kNumbered) != 0;
  });
}

void addUnrecordedCalls(const Scope& scope, const std::map<Rank, LiveThreads>& digested,
                        OpenOperations& open) {
  if (!hasUnrecordedCalls(scope.job)) return;
  const auto& sources = scope.job.sources().ranks;
  Merger merger(scope, open);
  merger.countRecordedMessages();
  for (const auto step : {&Merger::addOperations, &Merger::addCounts}) {
    for (Rank rank = 0; rank < scope.job.ranks(); ++rank) {
      if (!sources[rank]) continue;
      const auto own = digested.find(rank);
      (merger.*step)(rank, *sources[rank], own != digested.end() ? own->second : sources[rank]->live);
    }
  }
  merger.findMessagesUnderWay();
}

}  // namespace mpitap::analysis
