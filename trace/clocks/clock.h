// From a host's ticks to the job's time.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "journal/format/definitions.h"
#include "trace/job.h"

namespace mpitap::trace {

// About two years. Times from a damaged journal stop here, so that sums of them stay in range.
constexpr Time kLatestTime = Time{1} << 56;

Time toTime(double nanoseconds);

struct TickMap {
  journal::Ticks base = 0;
  double offset = 0;  // the time at `base`
  double scale = 1;   // positive

  double exactly(journal::Ticks ticks) const {
    return offset + scale * static_cast<double>(static_cast<std::int64_t>(ticks - base));
  }

  Time duration(journal::Ticks ticks) const { return toTime(scale * static_cast<double>(ticks)); }
};

// The same line in fixed point, which is quicker for each event.
class TickConverter {
 public:
  explicit TickConverter(const TickMap& map);

  Time at(journal::Ticks ticks) const {
    const Wide scaled = Wide{static_cast<std::int64_t>(ticks - base_)} * scale_ + offset_;
    const auto time = static_cast<Time>(scaled >> kFractionBits);
    if (static_cast<std::uint64_t>(time) <= kLatestTime) [[likely]]
      return time;
    return time < 0 ? 0 : kLatestTime;
  }

 private:
  __extension__ using Wide = __int128;
  static constexpr int kFractionBits = 48;

  Wide offset_;
  journal::Ticks base_;
  std::int64_t scale_;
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
