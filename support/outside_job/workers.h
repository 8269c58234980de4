// Work that is shared among the cores of this process, or among processes.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "support/outside_job/parcel.h"

namespace mpitap::support {

// Those that this thread may run on, and how many of them are worth a worker.
std::size_t allowedCores();
std::size_t usableCores();

// Undoes a binding to some cores. The cpuset that a batch system gave the job still holds.
void unbindFromCores();

// Calls `work` with each index below `count`, lowest first. After an exception, starts no more and throws it.
void onAllCores(std::size_t count, const std::function<void(std::size_t)>& work);

// One worker's view of the threads or processes that run the same code on their own shares of some work.
// All make the same exchanges in the same order; support/outside_job/mail.h has the usual ones. This class is
// a group of one.
class WorkerGroup {
 public:
  WorkerGroup() = default;
  WorkerGroup(const WorkerGroup&) = delete;
  WorkerGroup& operator=(const WorkerGroup&) = delete;
  virtual ~WorkerGroup() = default;

  std::size_t size() const { return size_; }
  std::size_t index() const { return index_; }
  bool leads() const { return index_ == 0; }

  // Replaces the parcel for each worker with the one from it. Throws if another worker has failed.
  virtual void exchange(std::span<Parcel> /*parcels*/) {}

 protected:
  WorkerGroup(std::size_t size, std::size_t index) : size_(size), index_(index) {}

 private:
  std::size_t size_ = 1;
  std::size_t index_ = 0;
};

// Runs `work` on `count` threads, of which this one leads. Throws what the first to fail threw.
void onThreads(std::size_t count, const std::function<void(WorkerGroup&)>& work);

}  // namespace mpitap::support
