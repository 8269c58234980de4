#include "analysis/sampled/call_tree.h"

#include <algorithm>

namespace mpitap::analysis {

CallTree::NodeId CallTree::nodeOf(StackId stack) {
  NodeId node = kRoot;
  std::vector<StackId> unknown;
  for (StackId at = stack; at != trace::kNoStack; at = routines_.callerOf(at)) {
    if (at != stack && !routines_.isRoutine(at)) continue;
    if (const auto known = ofStacks_.find(at); known != ofStacks_.end()) {
      node = known->second;
      break;
    }
    unknown.push_back(at);
  }
  std::ranges::reverse(unknown);
  for (const StackId at : unknown) {
    const auto [callee, isNew] = callees_.try_emplace({node, routines_.routineOf(at)}, size());
    if (isNew) nodes_.push_back({node, routines_.routineOf(at), at});
    ofStacks_[at] = node = callee->second;
  }
  return node;
}

bool CallTree::isRecursive(NodeId node) const {
  for (NodeId caller = nodes_[node].caller; caller != kRoot; caller = nodes_[caller].caller) {
    if (nodes_[caller].routine == nodes_[node].routine) return true;
  }
  return false;
}

}  // namespace mpitap::analysis
