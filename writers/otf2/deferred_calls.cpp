#include "writers/otf2/deferred_calls.h"

namespace mpitap::writers {

DeferredCalls::~DeferredCalls() {
  {
    const std::scoped_lock lock(mutex_);
    ending_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

// Returns when fewer than so many batches wait, which leaves the next place in the ring free.
void DeferredCalls::handOver(std::size_t untilFewerThan) {
  std::unique_lock lock(mutex_);
  std::swap(filling_, batches_[handedOver_++ % kBatches]);
  filling_.clear();
  changed_.notify_one();
  changed_.wait(lock, [&] { return failure_ || handedOver_ - made_ < untilFewerThan; });
  if (failure_) std::rethrow_exception(failure_);
}

void DeferredCalls::makeCalls() {
  std::unique_lock lock(mutex_);
  while (!failure_) {
    changed_.wait(lock, [this] { return ending_ || made_ != handedOver_; });
    if (ending_) return;
    const std::span<const std::byte> batch = batches_[made_ % kBatches].bytes();
    lock.unlock();
    std::exception_ptr failure;
    try {
      for (const std::byte* at = batch.data(); at != batch.data() + batch.size();) {
        __builtin_prefetch(at + kAhead);
        at = (*reinterpret_cast<const Maker*>(at))(at);
      }
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    failure_ = failure;
    ++made_;
    changed_.notify_one();
  }
}

}  // namespace mpitap::writers
