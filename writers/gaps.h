// Whether a job's events can be written as they come, or must first be searched for loose ends.
#pragma once

#include <algorithm>

#include "trace/job.h"

namespace mpitap::writers {

inline bool hasForeignMember(const trace::Group& group) {
  return std::ranges::find(group, trace::kForeignRank) != group.end();
}

// Whether the definitions give reason to think that some operation's other side was not recorded.
// The journals of a job that has not ended need not stop at the same instant.
inline bool mayHaveLooseEnds(const trace::Job& job) {
  const auto open = [](const trace::Process& process) { return process.ending == trace::Ending::Unfinished; };
  return job.hasGaps() || std::ranges::any_of(job.processes, open) ||
         std::ranges::any_of(job.groups, hasForeignMember);
}

}  // namespace mpitap::writers
