#include "analysis/counters/counts.h"

#include <algorithm>

#include "analysis/thresholds.h"

namespace mpitap::analysis {
namespace {

// A damaged trace may hold any number.
void addCapped(std::int64_t& sum, std::int64_t more) {
  if (__builtin_add_overflow(sum, more, &sum)) sum = INT64_MAX;
}

}  // namespace

void Counts::add(const Counts& other) {
  byCounter.resize(std::max(byCounter.size(), other.byCounter.size()));
  for (std::size_t counter = 0; counter < other.byCounter.size(); ++counter) {
    addCapped(byCounter[counter].value, other.byCounter[counter].value);
    addCapped(byCounter[counter].time, other.byCounter[counter].time);
  }
  addCapped(time, other.time);
  addCapped(ofOtherCode, other.ofOtherCode);
}

std::optional<std::int64_t> Counts::of(std::size_t counter) const {
  if (counter >= byCounter.size() || byCounter[counter].time == 0) return std::nullopt;
  return byCounter[counter].value;
}

bool Counts::isWhole(std::size_t counter) const {
  return of(counter) && share(byCounter[counter].time, time) >= 1 - kMostUncounted;
}

std::optional<double> Counts::of(const Ratio& ratio) const {
  if (!of(ratio.numerator) || of(ratio.denominator).value_or(0) == 0) return std::nullopt;
  const Count& above = byCounter[ratio.numerator];
  const Count& below = byCounter[ratio.denominator];
  if (share(std::min(above.time, below.time), std::max(above.time, below.time)) < 1 - kMostUncounted)
    return std::nullopt;
  return ratio.scale * share(above.value, below.value);
}

bool Counts::isMixed() const { return share(ofOtherCode, time) > kMostOfOtherCode; }

}  // namespace mpitap::analysis
