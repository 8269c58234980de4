#include "recorder/thread/requests.h"

#include <algorithm>
#include <utility>

#include "recorder/thread/slow_path.h"
#include "support/in_job/hashing.h"

namespace mpitap::recorder {

RequestTable::RequestTable() { resize(256); }

bool RequestTable::empty() const {
  return std::ranges::all_of(buckets_, [](Index first) { return first == kEnd; });
}

RequestTable::Index* RequestTable::findByVariable(std::uint64_t handle, std::uint32_t variable) {
  Index* link = &byVariable_[support::mixed(handle, variable) & mask_];
  while (*link != kEnd && (nodes_[*link].handle != handle || nodes_[*link].variable != variable))
    link = &nodes_[*link].next;
  return link;
}

void RequestTable::indexQueue(Index head) {
  Index& last = lastIndexed_[head];
  if (!isIndexed(nodes_[head].nextSame)) last = head;
  for (Index index = kEnd; (index = nodes_[last].nextSame) != kEnd; last = index) {
    Node& node = nodes_[index];
    Index* const link = findByVariable(node.handle, node.variable);
    node.lastSame = last;
    node.next = *link != kEnd ? nodes_[*link].next : kEnd;
    *link = index;
  }
}

void RequestTable::dropFromIndex(Index index) {
  Index* const link = findByVariable(nodes_[index].handle, nodes_[index].variable);
  if (*link == index) *link = nodes_[index].next;
}

Pending RequestTable::takeFromQueue(Index* link, std::uint32_t variable) {
  const Index head = *link;
  Node& first = nodes_[head];
  if (first.variable != variable || nodes_[first.lastSame].variable == variable) {
    indexQueue(head);
    if (Index* const found = findByVariable(first.handle, variable); *found != kEnd) {
      const Index index = std::exchange(*found, nodes_[*found].next);
      const Index before = nodes_[index].lastSame;
      const Index after = nodes_[index].nextSame;
      nodes_[before].nextSame = after;
      if (after != kEnd) nodes_[after].lastSame = before;
      if (after == kEnd) first.lastSame = lastIndexed_[head] = before;
      return release(index);
    }
    if (first.kind != Pending::Nothing) guessedHandle_ = first.handle;
  }
  const Index heir = first.nextSame;
  if (isIndexed(heir)) {
    dropFromIndex(heir);
    lastIndexed_[heir] = lastIndexed_[head];
  }
  nodes_[heir].next = first.next;
  nodes_[heir].lastSame = first.lastSame;
  *link = heir;
  return release(head);
}

void RequestTable::resize(std::size_t nodes) {
  const std::size_t known = std::max<std::size_t>(nodes_.size(), 1);  // node 0 is kEnd
  std::vector<Index> buckets(2 * nodes, kEnd);
  std::vector<Index> byVariable(buckets.size(), kEnd);
  lastIndexed_.resize(nodes);
  nodes_.resize(nodes);
  for (auto index = static_cast<Index>(nodes_.size()); index-- > known;) release(index);
  mask_ = buckets.size() - 1;
  for (Index index : std::exchange(buckets_, std::move(buckets))) {
    while (index != kEnd) {
      Index& bucket = bucketOf(nodes_[index].handle);
      index = std::exchange(nodes_[index].next, std::exchange(bucket, index));
    }
  }
  for (Index index : std::exchange(byVariable_, std::move(byVariable))) {
    while (index != kEnd) {
      *findByVariable(nodes_[index].handle, nodes_[index].variable) = index;
      index = std::exchange(nodes_[index].next, kEnd);
    }
  }
}

bool RequestTable::grow() {
  slowPath([&] { resize(2 * nodes_.size()); });
  return free_ != kEnd;
}

}  // namespace mpitap::recorder
