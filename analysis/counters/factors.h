// POP's split of a ratio of two computing times: time = instructions / (instructions per cycle) / frequency.
#pragma once

#include <optional>

namespace mpitap::analysis {

// Each is the quicker side's time over the slower side's, if only that differed. So their product is the
// ratio of the times, and a factor below 1 is a loss.
struct Factors {
  std::optional<double> instructions;  // these two are unknown if MPI's instructions may be among the counts
  std::optional<double> perCycle;
  double frequency = 1;
};

}  // namespace mpitap::analysis
