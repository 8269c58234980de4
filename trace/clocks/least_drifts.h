// Finds the drifts of all clocks at once. One at a time, none of a ring can move unless the others do.
#pragma once

#include <optional>
#include <vector>

#include "trace/clocks/bounds.h"

namespace mpitap::trace {

struct LeastDrifts {
  std::vector<double> drifts;
  double room;  // nanoseconds that some offsets leave at every bound, with those drifts
};

// The least drifts that leave half of the room that any could, of which more than `enoughRoom` does not
// count. The search begins at `start`. Nothing if no straight lines meet all bounds, or if it would take
// long.
std::optional<LeastDrifts> findLeastDrifts(const std::vector<ClockCorrection>& start,
                                           const std::vector<ClockLink>& links, double enoughRoom);

}  // namespace mpitap::trace
