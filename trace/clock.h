// From a host's ticks to the job's time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "journal/definitions.h"
#include "trace/job.h"

namespace mpitap::trace {

// About two years. Times from a damaged journal stop here, so that sums of them stay in range.
constexpr Time kLatestTime = Time{1} << 56;

inline Time toTime(double nanoseconds) {
  if (nanoseconds >= 0 && nanoseconds < static_cast<double>(kLatestTime)) [[likely]]
    return static_cast<Time>(nanoseconds + 0.5);  // NOLINT(bugprone-incorrect-roundings): never negative
  return nanoseconds > 0 ? kLatestTime : 0;
}

struct TickMap {
  journal::Ticks base = 0;
  double offset = 0;  // the time at `base`
  double scale = 1;   // positive

  double exactly(journal::Ticks ticks) const {
    return offset + scale * static_cast<double>(static_cast<std::int64_t>(ticks - base));
  }
  Time at(journal::Ticks ticks) const { return toTime(exactly(ticks)); }
  Time duration(journal::Ticks ticks) const { return toTime(scale * static_cast<double>(ticks)); }
};

// The earliest and the latest reading of one clock.
struct AnchorSpan {
  journal::Anchor first{.ticks = ~journal::Ticks{0}};
  journal::Anchor last{};

  bool empty() const { return first.ticks > last.ticks; }
  void add(const journal::Anchor& anchor);
  // Time 0 is the first anchor.
  TickMap map() const;
};

// What all ranks of one host and boot read.
struct Clock {
  std::string host;
  AnchorSpan anchors;
  TickMap map;
};

// Sets each clock's map by its wall clock and its correction, so that the earliest starts at time 0.
// Returns that instant, in nanoseconds since 1970.
std::int64_t placeClocks(std::vector<Clock>& clocks, const std::vector<ClockCorrection>& corrections);

}  // namespace mpitap::trace
