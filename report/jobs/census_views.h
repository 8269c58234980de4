// The forms of a list of jobs.
#pragma once

#include <ostream>
#include <string>

#include "report/jobs/census.h"
#include "report/table.h"

namespace mpitap::report {

void writeText(std::ostream& out, const Census& census, const TextStyle& style);
void writeJson(std::ostream& out, const Census& census);
std::string offlinePage(const Census& census);

}  // namespace mpitap::report
