// What the job's own messages tell of its network, for scenarios in which they come at other times or speeds.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "analysis/span.h"
#include "model/link_fit.h"

namespace mpitap::analysis {

// The most time that so many calls need for so many bytes on a fair network.
double fairTransfer(std::uint64_t calls, std::uint64_t bytes);

// Counts by size, in powers of two.
class TransferTimes {
 public:
  // The call ended a receive whose send began then.
  void addReceive(std::uint64_t bytes, Span call, Time sent);
  // A standard send that did not end before its receive was posted, and a large one that did.
  void addBlockedSend(std::uint64_t bytes) { blocked_ |= bitOf(bytes); }
  void addUnblockedSend(std::uint64_t bytes) { unblocked_ |= bitOf(bytes); }
  void merge(const TransferTimes& other);

  static auto fields(auto& t) { return std::tie(t.sizes_, t.blocked_, t.unblocked_, t.ages_, t.receives_); }

 private:
  friend class Network;

  static constexpr std::size_t kSizes = 48;
  static std::size_t sizeOf(std::uint64_t bytes) {
    return std::min<std::size_t>(std::bit_width(bytes), kSizes - 1);
  }
  static std::uint64_t bitOf(std::uint64_t bytes) { return std::uint64_t{1} << sizeOf(bytes); }

  struct Bin {
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    Time time = 0;
  };
  using Histogram = std::array<Bin, 48>;  // by the time's bit width

  struct Size {
    Histogram
        waited;  // the call lasted for most of the time since the send, so that time was the message's flight
    Histogram early;  // the message was there before, and this is what the call alone took
  };

  static std::optional<model::TypicalTransfer> medianOf(const Histogram& histogram);

  std::vector<Size> sizes_ = std::vector<Size>(kSizes);
  std::uint64_t blocked_ = 0;  // a bit for each size
  std::uint64_t unblocked_ = 0;
  double ages_ = 0;  // from each send until the call that received it began
  std::uint64_t receives_ = 0;
};

class Network {
 public:
  explicit Network(const TransferTimes& times);

  // The part of such a message's flight that needs no call of its receiver. A message that came early hid it.
  Time hiddenFlight(double bytes) const {
    return hidden_[TransferTimes::sizeOf(static_cast<std::uint64_t>(bytes))];
  }
  // The part of such a message's time that does not depend on its size.
  double shareOfLatency(double bytes) const {
    return share(link_.latency, link_.latency + bytes / link_.bandwidth);
  }
  // Whether standard sends of this size were seen to wait for their receives.
  bool blocks(double bytes) const {
    return TransferTimes::sizeOf(static_cast<std::uint64_t>(bytes)) >= leastBlocking_;
  }
  // How long the mean message had been sent when the call that received it began.
  double meanAge() const { return meanAge_; }

 private:
  model::NetworkLink link_;
  double meanAge_;
  std::array<Time, TransferTimes::kSizes> hidden_{};
  std::size_t leastBlocking_ = TransferTimes::kSizes;
};

}  // namespace mpitap::analysis
