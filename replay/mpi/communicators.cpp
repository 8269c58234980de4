#include "replay/mpi/communicators.h"

#include <algorithm>
#include <utility>

#include "support/in_job/hashing.h"

namespace mpitap::replay {
namespace {

constexpr int kBridgeTag = 1;  // on the control communicator, where the tags of series follow it

// Whatever the recorded topology was, a graph has the same neighbours. MPI_PROC_NULL has no edge.
MPI_Comm withNeighbours(MPI_Comm comm, trace::Neighbours neighbours) {
  const auto edges = [](std::vector<std::int32_t>& ranks) {
    std::erase(ranks, trace::kNobody);
    ranks.push_back(0);  // some MPIs refuse a null list
    return static_cast<int>(ranks.size()) - 1;
  };
  const int in = edges(neighbours.sources);
  const int out = edges(neighbours.destinations);
  const std::vector<int> weights(std::max(in, out) + 1, 1);
  MPI_Comm graph = MPI_COMM_NULL;
  MPI_Dist_graph_create_adjacent(comm, in, neighbours.sources.data(), weights.data(), out,
                                 neighbours.destinations.data(), weights.data(), MPI_INFO_NULL, 0, &graph);
  return graph;
}

// All members must decide alike.
bool hasTopology(const trace::Job& job, CommunicatorId id, const View& view) {
  return view.neighbours != nullptr &&
         std::ranges::all_of(*view.local, [&](Rank member) { return job.neighbours(id, member) != nullptr; });
}

void addTopology(Communicators::Entry& entry) {
  MPI_Comm plain = std::exchange(entry.handle, withNeighbours(entry.handle, *entry.view.neighbours));
  PMPI_Comm_free(&plain);
}

}  // namespace

Communicators::Communicators(const Session& session, MPI_Comm control)
    : session_(session), control_(control) {
  if (session.job() == nullptr) {
    entries_[trace::kWorld] = {MPI_COMM_WORLD, {.self = session.rank()}};
    return;
  }
  add(trace::kWorld).handle = MPI_COMM_WORLD;
  const std::vector<CommunicatorUse>& uses = session.plan().dryRun.communicators;
  bool selfTaken = false;
  for (CommunicatorId id = trace::kWorld + 1; id < uses.size(); ++id) {
    if (!uses[id].used || uses[id].made) continue;
    const View view = viewOf(*session.job(), id, session.rank());
    if (view.self == std::ssize(*view.local)) continue;
    if (view.local->size() == 1 && view.remote == nullptr && view.neighbours == nullptr &&
        !std::exchange(selfTaken, true)) {
      add(id).handle = MPI_COMM_SELF;
    } else {
      makeFromMembers(id);
    }
  }
}

void Communicators::construct(const Collective& step, MPI_Request* request) {
  if (step.made == step.communicator) return makeFromMembers(step.communicator);
  const Entry& parent = entries_.at(step.communicator);
  if (!step.made) {
    if (step.blocking) {
      MPI_Comm_split(parent.handle, MPI_UNDEFINED, 0, &unused_);
    } else {
      MPI_Comm_idup(parent.handle, &unused_, request);
    }
    return;
  }
  Entry& child = add(*step.made);
  const bool topology = hasTopology(*session_.job(), *step.made, child.view);
  const bool merges = parent.view.remote != nullptr && child.view.remote == nullptr;
  if (!step.blocking) {
    MPI_Comm_idup(parent.handle, &child.handle, request);
  } else if (topology && *child.view.local == *parent.view.local) {
    child.handle = withNeighbours(parent.handle, *child.view.neighbours);
  } else if (step.duplicates) {
    MPI_Comm_dup(parent.handle, &child.handle);
  } else if (merges) {
    MPI_Intercomm_merge(parent.handle, parent.view.local->front() == child.view.local->front() ? 0 : 1,
                        &child.handle);
  } else {
    MPI_Comm_split(parent.handle, static_cast<int>(*step.made), child.view.self, &child.handle);
    if (topology) addTopology(child);
  }
}

Communicators::Address Communicators::addressOf(const Message& end) const {
  using support::mixed;
  if (end.series == 0) return {entries_.at(end.communicator).handle, end.localPeer, end.tag};
  const std::uint64_t hash =
      mixed(mixed(0, end.communicator), static_cast<std::uint64_t>(end.tag)) + end.series;
  const auto tags = static_cast<std::uint64_t>(session_.plan().options.largestTag - kBridgeTag);
  return {control_, end.peer, kBridgeTag + 1 + static_cast<int>(hash % tags)};
}

void Communicators::free(CommunicatorId id) {
  if (session_.plan().dryRun.communicators[id].outlivesFree) return;
  auto node = entries_.extract(id);
  if (node.mapped().handle != MPI_COMM_SELF) MPI_Comm_free(&node.mapped().handle);
}

Communicators::Entry& Communicators::add(CommunicatorId id) {
  return entries_[id] = {MPI_COMM_NULL, viewOf(*session_.job(), id, session_.rank())};
}

void Communicators::makeFromMembers(CommunicatorId id) {
  Entry& entry = add(id);
  entry.handle = withMembers(*entry.view.local);
  if (entry.view.remote != nullptr) {
    MPI_Comm local = entry.handle;
    MPI_Intercomm_create(local, 0, control_, entry.view.remote->front(), kBridgeTag, &entry.handle);
    PMPI_Comm_free(&local);
  } else if (hasTopology(*session_.job(), id, entry.view)) {
    addTopology(entry);
  }
}

MPI_Comm Communicators::withMembers(const trace::Group& members) const {
  MPI_Group all = MPI_GROUP_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  PMPI_Comm_group(control_, &all);
  PMPI_Group_incl(all, static_cast<int>(members.size()), members.data(), &group);
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_create_group(control_, group, 0, &comm);
  PMPI_Group_free(&group);
  PMPI_Group_free(&all);
  return comm;
}

}  // namespace mpitap::replay
