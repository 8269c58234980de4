#include "analysis/steps/durations.h"

#include <algorithm>
#include <bit>

namespace mpitap::analysis {

void Durations::add(Time time) {
  constexpr int kLeadingBits = 7;
  time = std::max<Time>(time, 0);
  spread_.least = spread_.count++ == 0 ? time : std::min(spread_.least, time);
  spread_.most = std::max(spread_.most, time);
  const int dropped =
      std::max(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(time))) - kLeadingBits, 0);
  if (dropped >= std::ssize(buckets_)) buckets_.resize(dropped + 1);
  if (buckets_[dropped].empty()) buckets_[dropped].resize(1 << kLeadingBits);
  Bucket& bucket = buckets_[dropped][time >> dropped];
  ++bucket.count;
  bucket.sum += time;
}

Spread Durations::spread() const {
  Spread spread = spread_;
  std::uint64_t below = 0;
  for (const std::vector<Bucket>& ofWidth : buckets_) {
    for (const Bucket& bucket : ofWidth) {
      if (bucket.count == 0) continue;
      spread.median = bucket.sum / static_cast<Time>(bucket.count);
      if (2 * (below += bucket.count) >= spread.count) return spread;
    }
  }
  return spread;
}

}  // namespace mpitap::analysis
