// Puts several hosts' clocks on one time line.
#pragma once

#include <functional>
#include <vector>

#include "trace/clocks/bounds.h"

namespace mpitap::trace {

// Sets the clocks' maps and the origin by the wall clocks, and adds a remark if there are several.
void placeByWallClocks(Job& job);

// Corrects those, and replaces the remark with one on what remains uncertain. It calls `findBounds` unless
// the folder has a fit.
void alignClocks(Job& job, const std::function<std::vector<ClockLink>()>& findBounds);

}  // namespace mpitap::trace
