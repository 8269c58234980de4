// Stretches of time, and the names from trace/ that every analysis uses.
#pragma once

#include <algorithm>
#include <limits>

#include "trace/events.h"

namespace mpitap::analysis {

using trace::LocationId;
using trace::Rank;
using trace::Time;

constexpr Time kForever = std::numeric_limits<Time>::max();
constexpr Rank kNoRank = -1;

struct Span {
  Time begin = 0;
  Time end = 0;

  Time length() const { return end - begin; }
  bool holds(Time time) const { return begin <= time && time < end; }
  Time clamp(Time time) const { return std::min(std::max(time, begin), end); }
  // The part of `other` within this span; it has no length if there is none.
  Span clip(Span other) const { return {clamp(other.begin), clamp(other.end)}; }
  Time overlap(Span other) const { return clip(other).length(); }
};

inline double seconds(Time time) { return static_cast<double>(time) / 1e9; }

// 0 where there is no whole.
inline double share(double part, double whole) { return whole > 0 ? part / whole : 0; }

}  // namespace mpitap::analysis
