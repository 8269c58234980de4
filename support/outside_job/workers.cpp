#include "support/outside_job/workers.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstring>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

namespace mpitap::support {
namespace {

// Ends a thread's work because another's has failed.
struct Abandoned {};

// Workers meet thousands of times a second, which is too often to sleep each time. So one spins for a while,
// unless another needs its core. It never yields: on a busy host, that would cost a time slice at each
// meeting.
class Barrier {
 public:
  explicit Barrier(std::size_t parties) : parties_(parties), cores_(parties) {}

  void wait(std::size_t party) {
    const int core = sched_getcpu();
    if (cores_[party].load() != core) cores_[party] = core;
    const unsigned round = round_.load();
    if (broken_) throw Abandoned{};
    if (++arrived_ == parties_) {
      arrived_ = 0;
      return release();
    }
    const auto patience = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
    const bool sharesCore = std::count(cores_.begin(), cores_.end(), core) > 1;
    while (!sharesCore && round_.load() == round && std::chrono::steady_clock::now() < patience) continue;
    if (round_.load() == round) {
      std::unique_lock lock(mutex_);
      released_.wait(lock, [&] { return round_.load() != round; });
    }
    if (broken_) throw Abandoned{};
  }

  void abandon() {
    broken_ = true;
    release();
  }

 private:
  void release() {
    {
      const std::scoped_lock lock(mutex_);
      ++round_;
    }
    released_.notify_all();
  }

  std::size_t parties_;
  std::vector<std::atomic<int>> cores_;  // on which each last arrived
  std::atomic<std::size_t> arrived_ = 0;
  std::atomic<unsigned> round_ = 0;
  std::atomic<bool> broken_ = false;
  // An atomic's own wait() would yield first.
  std::mutex mutex_;
  std::condition_variable released_;
};

// Parcels change hands and are not copied. Exchanges use the two shelves in turn, so one barrier is enough.
using Shelves = std::array<std::vector<Parcel>, 2>;

class ThreadWorker : public WorkerGroup {
 public:
  ThreadWorker(std::size_t size, std::size_t index, Barrier& barrier, Shelves& shelves)
      : WorkerGroup(size, index), barrier_(barrier), shelves_(shelves) {}

  void exchange(std::span<Parcel> parcels) override {
    std::vector<Parcel>& shelf = shelves_[exchanges_++ % 2];
    for (std::size_t to = 0; to < size(); ++to) std::swap(shelf[index() * size() + to], parcels[to]);
    barrier_.wait(index());
    for (std::size_t from = 0; from < size(); ++from)
      std::swap(shelf[from * size() + index()], parcels[from]);
  }

 private:
  Barrier& barrier_;
  Shelves& shelves_;
  std::size_t exchanges_ = 0;
};

}  // namespace

std::size_t allowedCores() {
  cpu_set_t allowed;
  const bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  return std::max<std::size_t>(known ? CPU_COUNT(&allowed) : std::thread::hardware_concurrency(), 1);
}

std::size_t usableCores() {
  // Each thread holds some megabytes, and more would only wait for the disk.
  constexpr std::size_t kMostThreads = 32;
  return std::min(allowedCores(), kMostThreads);
}

void unbindFromCores() {
  cpu_set_t all;
  std::memset(&all, 0xff, sizeof all);
  sched_setaffinity(0, sizeof all, &all);
}

void onAllCores(std::size_t count, const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  const auto drain = [&] {
    try {
      for (std::size_t index = next++; index < count; index = next++) work(index);
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> helpers;
  const std::size_t threads = std::min(count, usableCores());
  for (std::size_t helper = 1; helper < threads; ++helper)
    helpers.push_back(std::async(std::launch::async, drain));
  drain();
  for (std::future<void>& helper : helpers) helper.get();
}

void onThreads(std::size_t count, const std::function<void(WorkerGroup&)>& work) {
  if (count <= 1) {
    WorkerGroup alone;
    return work(alone);
  }
  Barrier barrier(count);
  Shelves shelves{std::vector<Parcel>(count * count), std::vector<Parcel>(count * count)};
  std::exception_ptr failure;
  std::once_flag failed;
  const auto guarded = [&](const auto& step) {
    try {
      step();
    } catch (...) {
      std::call_once(failed, [&] { failure = std::current_exception(); });
      barrier.abandon();
    }
  };
  const auto run = [&](std::size_t index) {
    ThreadWorker worker(count, index, barrier, shelves);
    guarded([&] { work(worker); });
  };
  {
    std::vector<std::jthread> helpers;
    guarded([&] {
      for (std::size_t index = 1; index < count; ++index) helpers.emplace_back(run, index);
    });
    run(0);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace mpitap::support
