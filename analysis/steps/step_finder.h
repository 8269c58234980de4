// Finds the program's steps: the passes of its outermost loop that repeats.
#pragma once

#include <optional>

#include "analysis/steps/cycles.h"
#include "analysis/steps/steps.h"
#include "trace/slices.h"

namespace mpitap::analysis {

// All workers call it, and one of them reads the marker's rank again. The leader has the marker, and gets the
// result: nothing if there is no loop, or the calls do not tell which of two is the outer one.
std::optional<Steps> findSteps(const Scope& scope, trace::Slices& slices, Span run, Marker marker);

}  // namespace mpitap::analysis
