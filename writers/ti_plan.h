// All that is worked out of a whole trace before any rank runs again, here or in SimGrid.
#pragma once

#include <string>
#include <vector>

#include "writers/ti_rehearsal.h"
#include "writers/ti_script.h"

namespace mpitap::writers::ti {

enum class Target : bool { RealMpi, SimGrid };

struct Plan {
  Reading reading;
  Rehearsal rehearsal;
  trace::Time recorded = 0;          // the longest time of a rank between MPI_Init and MPI_Finalize
  std::vector<std::string> remarks;  // what is left out or approximated
};

// Throws if the trace cannot run to its end.
Plan planOf(const trace::Job& job, Reading reading, Target target);

// Says which sends are detached, if any are.
void remarkOnBuffering(const Rehearsal& rehearsal, std::vector<std::string>& remarks);

}  // namespace mpitap::writers::ti
