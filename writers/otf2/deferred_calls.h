// Calls that another thread makes, in their order, while this one prepares the next.
#pragma once

#include <array>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <tuple>

#include "support/outside_job/parcel.h"

namespace mpitap::writers {

// What a call throws comes out of a later add() or finish(), and no further call is made.
class DeferredCalls {
 public:
  // Throws std::system_error if no thread is to be had.
  DeferredCalls() = default;
  DeferredCalls(const DeferredCalls&) = delete;
  DeferredCalls& operator=(const DeferredCalls&) = delete;
  ~DeferredCalls();

  // The arguments are copied, and what they point to is not.
  template <auto Function, class... Arguments>
  [[gnu::always_inline]] void add(Arguments... arguments) {
    struct Call {
      Maker make;
      std::tuple<Arguments...> arguments;
    };
    const Maker make = [](const std::byte* at) {
      std::apply(Function, reinterpret_cast<const Call*>(at)->arguments);
      return at + sizeof(Call);
    };
    std::byte* const place = filling_.extend(sizeof(Call));
    __builtin_prefetch(place + kAhead, 1);
    new (place) Call{make, {arguments...}};
    if (filling_.bytes().size() >= kBatchBytes) [[unlikely]]
      handOver(kBatches);
  }

  // Returns when all calls so far have been made.
  void finish() { handOver(1); }

 private:
  using Maker = const std::byte* (*)(const std::byte*);  // makes the call at a place, and returns the next
  static constexpr std::size_t kBatchBytes = 1'000'000;  // so that waking the other thread costs little
  static constexpr std::size_t kBatches = 3;
  // Between cores that share no cache, waiting for each line of a batch would cost all that the thread gains.
  static constexpr std::size_t kAhead = 4096;

  void handOver(std::size_t untilFewerThan);
  void makeCalls();

  support::Parcel filling_;
  std::array<support::Parcel, kBatches> batches_;  // a ring
  std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t handedOver_ = 0;
  std::size_t made_ = 0;
  bool ending_ = false;
  std::exception_ptr failure_;
  std::thread thread_{[this] { makeCalls(); }};  // last, since it uses the rest
};

}  // namespace mpitap::writers
