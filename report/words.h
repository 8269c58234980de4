// Places in the code as a report says them.
#pragma once

#include <string>
#include <vector>

#include "analysis/call_sites.h"
#include "report/vocabulary.h"

namespace mpitap::report {

std::string placeWords(const trace::Frame& frame);             // "solver.f90:212", or what is known
std::string callWords(const CallSite& site);                   // "MPI_Recv at solver.f90:212"
std::string listWords(const std::vector<std::string>& parts);  // "a, b and c"

}  // namespace mpitap::report
