#pragma once

#include <vector>

#include "analysis/report.h"
#include "analysis/table.h"

namespace mpitap::analysis {

// The tables behind the findings, each with its `most` weightiest rows. None is empty.
std::vector<Table> reportTables(const Report& report, std::size_t most);

}  // namespace mpitap::analysis
