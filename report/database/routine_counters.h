// The table of each routine's counts and their ratios.
#pragma once

#include "analysis/results.h"
#include "report/database/sqlite.h"

namespace mpitap::report {

void addRoutineCounters(const analysis::Results& report, SqliteFile& file);

}  // namespace mpitap::report
