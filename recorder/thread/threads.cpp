#include "recorder/thread/threads.h"

#include <algorithm>

#include "recorder/output/output.h"
#include "recorder/state.h"
#include "recorder/thread/recorder.h"

namespace mpitap::recorder {

Recorder* Threads::acquire() {
  std::unique_lock lock(mutex_);
  if (!idle_.empty()) {
    Recorder* const recorder = idle_.back();
    idle_.pop_back();
    return recorder;
  }
  const std::uint32_t index = state().addThread();
  lock.unlock();
  output().define(journal::Thread{index});
  auto* const recorder = new Recorder(index, endings_);
  lock.lock();
  all_.push_back(recorder);
  return recorder;
}

void Threads::release(Recorder* recorder) {
  const std::lock_guard lock(mutex_);
  idle_.push_back(recorder);
}

std::vector<Recorder*> Threads::all() {
  const std::lock_guard lock(mutex_);
  return all_;
}

void Threads::attachAll() {
  for (Recorder* const recorder : all())
    recorder == Recorder::current() ? recorder->attach() : recorder->attachUnlessInCall();
}

void Threads::closeFinished(Recorder* own) {
  std::unique_lock lock(mutex_);
  std::vector<Recorder*> finished = std::exchange(idle_, {});
  lock.unlock();
  if (own != nullptr) finished.push_back(own);
  for (Recorder* const recorder : finished) {
    if (const auto error = recorder->close()) output().cannotWrite(error);
    output().keeper().showProgress();
  }
}

bool Threads::forgetOthers() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || all_.size() != state().threadCount() || std::ranges::any_of(all_, &Recorder::isInEarlyCall))
    return false;
  idle_.clear();
  for (Recorder* const recorder : all_) {
    recorder->forgetCounters();
    if (recorder != Recorder::current()) idle_.push_back(recorder);
  }
  return true;
}

Pending Threads::takeFromOthers(const Recorder* self, std::uint64_t handle, const void* variable) {
  const std::lock_guard lock(mutex_);
  for (Recorder* const recorder : all_) {
    if (recorder == self) continue;
    const std::lock_guard tableLock(recorder->requests());
    if (const Pending pending = recorder->requests().take(handle, variable); pending.kind != Pending::Absent)
      return pending;
  }
  return {0, Pending::Absent};
}

}  // namespace mpitap::recorder
