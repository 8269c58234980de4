// The time, instructions and cycles that ranks' main threads spend on the program's own code.
#pragma once

#include <functional>
#include <optional>

#include "analysis/counters/factors.h"
#include "analysis/results.h"

namespace mpitap::analysis {

struct Effort {
  Effort times(double factor) const {
    return {factor * time, factor * instructions, factor * cycles, factor * doubtfulTime,
            factor * inRuntimes};
  }

  double time = 0;  // on a core in user mode, where the counters count
  double instructions = 0;
  double cycles = 0;
  double doubtfulTime = 0;  // spent spinning in MPI or for threads, whose instructions may be among those
  double inRuntimes = 0;    // formatting, pickling or spinning, whose time in the kernel cannot be left out
};

// Of the mean rank among the chosen. All is 0 unless each of them has the two counters.
Effort meanEffort(const Results& results, const std::function<bool(Rank)>& isChosen);

// For each nanosecond in the routine's own code; nothing if it has no counts.
std::optional<double> instructionRateOf(const Results& results, const trace::Frame& routine);

// Nothing if a side lacks the counts. Instructions are compared only if neither has more than `mostDoubt`.
std::optional<Factors> factorsOf(const Effort& reference, const Effort& compared, double mostDoubt);

}  // namespace mpitap::analysis
