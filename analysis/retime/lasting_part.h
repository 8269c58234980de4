// Tells what lasts in a series of passes from what changes by chance.
#pragma once

#include <span>
#include <vector>

namespace mpitap::analysis {

// For each value, the level of the series there. That is the median of the whole, unless the median of the
// values around it differs by more than chance. So a change that lasts stays sharp.
std::vector<double> lastingPartOf(std::span<const double> values);

}  // namespace mpitap::analysis
