// Latency and bandwidth, fitted to the times that a job's own messages took.
#pragma once

#include <cstdint>
#include <span>

namespace mpitap::model {

// A message takes `latency` plus its bytes over `bandwidth`.
struct NetworkLink {
  double latency = 1e-6;    // seconds
  double bandwidth = 5e9;   // bytes a second
  std::uint64_t timed = 0;  // the transfers that it was fitted to; with none, the values are a guess
  bool separated = false;   // their sizes differed enough to tell latency from bandwidth
};

// The median of some transfers of about one size. A rank that lost its core does not move that.
struct TypicalTransfer {
  double bytes;
  double seconds;
  std::uint64_t count;
};

NetworkLink fitLink(std::span<const TypicalTransfer> transfers);

}  // namespace mpitap::model
