// Tells what lasts in a series of passes from what changes by chance.
#pragma once

#include <span>
#include <vector>

namespace mpitap::analysis {

// For each value, the level of the series there: the median of the values around it, or the mean of all those
// medians if it differs from that only by chance. So a change that lasts stays sharp.
std::vector<double> lastingPartOf(std::span<const double> values);

// The most that they would add up to if they only scattered around 0. A few large ones do not widen that.
double sumByChance(std::span<const double> values);

}  // namespace mpitap::analysis
