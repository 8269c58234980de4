#include "analysis/retime/network.h"

#include <cmath>

#include "analysis/thresholds.h"

namespace mpitap::analysis {

double fairTransfer(std::uint64_t calls, std::uint64_t bytes) {
  return kLeastStall * static_cast<double>(calls) + kFairPace * static_cast<double>(bytes);
}

void TransferTimes::addReceive(std::uint64_t bytes, Span call, Time sent) {
  const Time inCall = call.end - call.clamp(sent);
  const bool waited = 2 * inCall >= call.end - sent;
  const Time time = std::max<Time>(waited ? call.end - sent : inCall, 1);
  ages_ += static_cast<double>(std::max<Time>(call.begin - sent, 0));
  ++receives_;
  Size& size = sizes_[sizeOf(bytes)];
  Histogram& histogram = waited ? size.waited : size.early;
  Bin& bin = histogram[std::min<std::size_t>(std::bit_width(static_cast<std::uint64_t>(time)),
                                             histogram.size() - 1)];
  bin = {bin.count + 1, bin.bytes + bytes, bin.time + time};
}

void TransferTimes::merge(const TransferTimes& other) {
  const auto add = [](Histogram& sums, const Histogram& part) {
    std::ranges::transform(sums, part, sums.begin(), [](const Bin& one, const Bin& more) {
      return Bin{one.count + more.count, one.bytes + more.bytes, one.time + more.time};
    });
  };
  for (std::size_t size = 0; size < kSizes; ++size) {
    add(sizes_[size].waited, other.sizes_[size].waited);
    add(sizes_[size].early, other.sizes_[size].early);
  }
  ages_ += other.ages_;
  receives_ += other.receives_;
  blocked_ |= other.blocked_;
  unblocked_ |= other.unblocked_;
}

std::optional<model::TypicalTransfer> TransferTimes::medianOf(const Histogram& histogram) {
  std::uint64_t count = 0;
  for (const Bin& bin : histogram) count += bin.count;
  std::uint64_t below = 0;
  for (const Bin& bin : histogram) {
    if (bin.count > 0 && 2 * (below += bin.count) >= count)
      return model::TypicalTransfer{share(bin.bytes, bin.count), seconds(bin.time) / bin.count, count};
  }
  return std::nullopt;
}

Network::Network(const TransferTimes& times) : meanAge_(share(times.ages_, times.receives_)) {
  std::vector<model::TypicalTransfer> flights;
  for (const TransferTimes::Size& size : times.sizes_) {
    if (const auto waited = TransferTimes::medianOf(size.waited)) flights.push_back(*waited);
  }
  link_ = model::fitLink(flights);
  for (std::size_t size = 0; size < TransferTimes::kSizes; ++size) {
    const auto early = TransferTimes::medianOf(times.sizes_[size].early);
    const auto waited = TransferTimes::medianOf(times.sizes_[size].waited);
    if (!early || (!waited && !link_.separated)) continue;
    const double flight = waited ? waited->seconds : link_.latency + early->bytes / link_.bandwidth;
    hidden_[size] = std::llround(1e9 * std::max(flight - early->seconds, 0.0));
  }
  // A small send can be under way by chance when its receive is posted.
  const std::size_t aboveEager = std::bit_width(times.unblocked_);
  if (const std::uint64_t blocked = times.blocked_ >> aboveEager; blocked != 0)
    leastBlocking_ = aboveEager + std::countr_zero(blocked);
}

}  // namespace mpitap::analysis
