#include "analysis/sampled/top_down.h"

#include <algorithm>
#include <map>

namespace mpitap::analysis {

void TopDown::add(StackId stack, Time time) {
  CallTree::NodeId node = tree_.nodeOf(stack);
  times_.resize(tree_.size());
  for (; node != CallTree::kRoot; node = tree_[node].caller) times_[node] += time;
}

std::vector<Branch> TopDown::branches(Time least) const {
  const auto frameOf = [&](CallTree::NodeId node) {
    const trace::Frame& frame = routines_.frameOf(tree_[node].stack);
    return trace::Frame{
        .module = std::get<1>(routineNameOf(frame)), .symbol = frame.symbol, .entry = frame.entry};
  };
  std::map<CallTree::NodeId, std::vector<CallTree::NodeId>> callees;
  for (CallTree::NodeId node = CallTree::kRoot + 1; node < times_.size(); ++node) {
    if (times_[node] >= least) callees[tree_[node].caller].push_back(node);
  }
  std::vector<Branch> branches;
  std::vector<std::pair<CallTree::NodeId, unsigned>> open{{CallTree::kRoot, 0}};
  while (!open.empty()) {
    auto [node, depth] = open.back();
    open.pop_back();
    std::vector<CallTree::NodeId>& below = callees[node];
    // Where the tree forks, it is the callers that tell the branches apart.
    const bool passesOn = callees[tree_[node].caller].size() == 1 && below.size() == 1 &&
                          times_[node] - times_[below.front()] < least;
    if (node != CallTree::kRoot && !passesOn) branches.push_back({depth++, frameOf(node), times_[node]});
    std::ranges::sort(
        below, {}, [&](CallTree::NodeId one) { return std::pair(times_[one], routineNameOf(frameOf(one))); });
    for (const CallTree::NodeId callee : below) open.emplace_back(callee, depth);
  }
  return branches;
}

}  // namespace mpitap::analysis
