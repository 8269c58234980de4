#include "journal/write/shared_endings.h"

namespace mpitap::journal {

void SharedEndings::beginCounting(OperationId first) {
  const std::lock_guard lock(mutex_);
  counted_[threadOf(first)] = {first, kGoesOn};
}

std::vector<Ending> SharedEndings::endCounting(OperationId next) {
  {
    const std::lock_guard lock(mutex_);
    counted_[threadOf(next)].end = next;
  }
  return takeBefore(next);
}

SharedEndings::Start SharedEndings::offer(const Ending& ending, std::uint32_t thread) {
  const OperationId id = std::visit([](const auto& one) { return one.id; }, ending);
  const std::lock_guard lock(mutex_);
  const auto owner = counted_.find(threadOf(id));
  if (owner == counted_.end() || id < owner->second.first || id >= owner->second.end) return Start::Recorded;
  if (owner->second.end != kGoesOn) return Start::Written;
  inUse_ = true;
  offers_.push_back({id, thread, ending, false});
  return Start::InItsDigest;
}

std::vector<Ending> SharedEndings::takeBefore(OperationId next) {
  const auto isDue = [&](const Offer& offer) {
    return threadOf(offer.id) == threadOf(next) && offer.id < next;
  };
  const std::lock_guard lock(mutex_);
  std::vector<Ending> endings;
  for (const Offer& offer : offers_) {
    if (isDue(offer)) endings.push_back(offer.ending);
  }
  std::erase_if(offers_, isDue);
  return endings;
}

std::vector<Ending> SharedEndings::offeredBy(std::uint32_t thread) {
  const std::lock_guard lock(mutex_);
  std::vector<Ending> endings;
  for (const Offer& offer : offers_) {
    if (offer.thread == thread && !offer.isWritten) endings.push_back(offer.ending);
  }
  return endings;
}

void SharedEndings::noteWrittenBy(std::uint32_t thread) {
  const std::lock_guard lock(mutex_);
  for (Offer& offer : offers_) offer.isWritten |= offer.thread == thread;
}

}  // namespace mpitap::journal
