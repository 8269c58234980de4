// What each kind of collective is.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "journal/format/events.h"

namespace mpitap::model {

using CollectiveKind = journal::CollectiveKind;

// Whose arrival a member needs before it can leave.
enum class Pattern : std::uint8_t {
  None,
  AllToAll,    // everybody's
  OneToAll,    // the root's
  AllToOne,    // the root needs everybody's
  Prefix,      // that of the lower ranks
  Neighbours,  // that of its sources in the topology
};

struct CollectiveInfo {
  const char* name;  // as in MPI's function, without the prefix
  Pattern pattern;
  bool hasRoot = false;
  bool hasCounts = false;  // one for each member
  // Whenever it moves data at all, every dependency of its pattern is real, so it orders two hosts' clocks.
  bool boundsClocks = false;
  bool synchronises = false;  // no member leaves it before all have entered
  bool reduces = false;
  bool hasEdgeCounts = false;  // one for each neighbour
  bool manages = false;        // makes or frees a communicator
};

// In the order of CollectiveKind.
inline constexpr auto kCollectives = [] {
  using enum Pattern;
  return std::to_array<CollectiveInfo>({
      {.name = "Barrier", .pattern = AllToAll, .boundsClocks = true, .synchronises = true},
      {.name = "Bcast", .pattern = OneToAll, .hasRoot = true, .boundsClocks = true},
      {.name = "Gather", .pattern = AllToOne, .hasRoot = true, .boundsClocks = true},
      {.name = "Gatherv", .pattern = AllToOne, .hasRoot = true, .hasCounts = true},
      {.name = "Scatter", .pattern = OneToAll, .hasRoot = true, .boundsClocks = true},
      {.name = "Scatterv", .pattern = OneToAll, .hasRoot = true, .hasCounts = true},
      {.name = "Allgather", .pattern = AllToAll, .boundsClocks = true, .synchronises = true},
      {.name = "Allgatherv", .pattern = AllToAll, .hasCounts = true, .synchronises = true},
      {.name = "Alltoall", .pattern = AllToAll, .boundsClocks = true, .synchronises = true},
      {.name = "Alltoallv", .pattern = AllToAll, .hasCounts = true},
      {.name = "Alltoallw", .pattern = AllToAll, .hasCounts = true},
      {.name = "Allreduce", .pattern = AllToAll, .boundsClocks = true, .synchronises = true, .reduces = true},
      {.name = "Reduce", .pattern = AllToOne, .hasRoot = true, .boundsClocks = true, .reduces = true},
      {.name = "Reduce_scatter",
       .pattern = AllToAll,
       .hasCounts = true,
       .synchronises = true,
       .reduces = true},
      {.name = "Reduce_scatter_block",
       .pattern = AllToAll,
       .boundsClocks = true,
       .synchronises = true,
       .reduces = true},
      {.name = "Scan", .pattern = Prefix, .reduces = true},
      {.name = "Exscan", .pattern = Prefix, .reduces = true},
      {.name = "Neighbor_allgather", .pattern = Neighbours},
      {.name = "Neighbor_allgatherv", .pattern = Neighbours, .hasEdgeCounts = true},
      {.name = "Neighbor_alltoall", .pattern = Neighbours},
      {.name = "Neighbor_alltoallv", .pattern = Neighbours, .hasEdgeCounts = true},
      {.name = "Neighbor_alltoallw", .pattern = Neighbours, .hasEdgeCounts = true},
      {.name = "Comm_create", .pattern = AllToAll, .manages = true},
      {.name = "Comm_free", .pattern = None, .manages = true},
  });
}();
static_assert(kCollectives.size() == static_cast<std::size_t>(CollectiveKind::FreeCommunicator) + 1);

constexpr const CollectiveInfo& infoOf(CollectiveKind kind) {
  return kCollectives[static_cast<std::size_t>(kind)];
}

}  // namespace mpitap::model
