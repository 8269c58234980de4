#include "journal/write/shared_endings.h"

#include <algorithm>

namespace mpitap::journal {

void SharedEndings::beginCounting(OperationId first) {
  // The call that ends a request from an earlier pause than these is recorded.
  constexpr std::size_t kMostRemembered = 1024;
  const std::lock_guard lock(mutex_);
  std::deque<Counted>& own = counted_[threadOf(first)];
  if (own.size() == kMostRemembered) own.pop_front();
  own.push_back({first, kGoesOn});
}

std::vector<Ending> SharedEndings::endCounting(OperationId next) {
  {
    const std::lock_guard lock(mutex_);
    counted_[threadOf(next)].back().end = next;
  }
  return takeBefore(next);
}

SharedEndings::Start SharedEndings::offer(const Ending& ending, std::uint32_t thread) {
  const OperationId id = std::visit([](const auto& one) { return one.id; }, ending);
  const std::lock_guard lock(mutex_);
  const auto owner = counted_.find(threadOf(id));
  if (owner == counted_.end()) return Start::Recorded;
  const auto counted = std::ranges::upper_bound(owner->second, id, {}, &Counted::end);
  if (counted == owner->second.end() || id < counted->first) return Start::Recorded;
  if (counted->end != kGoesOn) return Start::Written;
  inUse_ = true;
  offers_.emplace(id, Offer{thread, ending});
  unwritten_[thread].emplace(id, ending);
  return Start::InItsDigest;
}

std::vector<Ending> SharedEndings::takeBefore(OperationId next) {
  const std::lock_guard lock(mutex_);
  std::vector<Ending> endings;
  for (auto offer = offers_.lower_bound(firstOperationOf(threadOf(next)));
       offer != offers_.end() && offer->first < next; offer = offers_.erase(offer)) {
    endings.push_back(offer->second.ending);
    unwritten_[offer->second.thread].erase(offer->first);
  }
  return endings;
}

std::vector<Ending> SharedEndings::offeredBy(std::uint32_t thread, std::size_t most) {
  const std::lock_guard lock(mutex_);
  std::vector<Ending> endings;
  for (const auto& [id, ending] : unwritten_[thread]) {
    if (endings.size() == most) break;
    endings.push_back(ending);
  }
  return endings;
}

void SharedEndings::noteWrittenBy(std::uint32_t thread) {
  const std::lock_guard lock(mutex_);
  unwritten_.erase(thread);
}

}  // namespace mpitap::journal
