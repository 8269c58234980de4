// Sampled stacks as one tree of routines, without the frames of their helpers.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "analysis/sampled/routines.h"

namespace mpitap::analysis {

class CallTree {
 public:
  using NodeId = std::uint32_t;
  static constexpr NodeId kRoot = 0;  // stands for no routine

  struct Node {
    NodeId caller;  // which is lower
    RoutineId routine;
    StackId stack;  // the first that led here
  };

  explicit CallTree(const Routines& routines) : routines_(routines), nodes_(1) {}

  // The stack's innermost frame always has a node.
  NodeId nodeOf(StackId stack);
  const Node& operator[](NodeId node) const { return nodes_[node]; }
  NodeId size() const { return static_cast<NodeId>(nodes_.size()); }
  // Whether its routine is also among its callers.
  bool isRecursive(NodeId node) const;

 private:
  const Routines& routines_;
  std::vector<Node> nodes_;
  absl::flat_hash_map<StackId, NodeId> ofStacks_;
  absl::flat_hash_map<std::pair<NodeId, RoutineId>, NodeId> callees_;
};

}  // namespace mpitap::analysis
