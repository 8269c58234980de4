// Numbers and places as a report says them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "analysis/call_sites.h"
#include "analysis/span.h"

namespace mpitap::analysis {

std::string timeWords(Time time);                                    // "4.12 s", "310 ms"
std::string percentWords(double fraction);                           // "31%", "0.4%"
std::string bytesWords(double bytes);                                // "512 B", "1.50 MiB"
std::string countWords(std::uint64_t count);                         // "12,000"
std::string countWords(std::uint64_t count, std::string_view noun);  // "1 call", "12,000 calls"
std::string placeWords(const trace::Frame& frame);                   // "solver.f90:212", or what is known
std::string callWords(const CallSite& site);                         // "MPI_Recv at solver.f90:212"

// As trace::printable, and cut to a length.
std::string printable(std::string_view text, std::size_t longest = std::string::npos);

}  // namespace mpitap::analysis
