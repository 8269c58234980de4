// Finds a job's gaps before its passes, which must leave them out on all ranks alike.
#pragma once

#include "analysis/scope.h"

namespace mpitap::analysis {

// Where the main thread of any rank only counted its calls. All the job's processes call it.
Gaps findGaps(const Scope& scope);

}  // namespace mpitap::analysis
