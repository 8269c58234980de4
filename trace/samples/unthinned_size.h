// How large a rank's samples are to a writer, which gives each period an event.
#pragma once

#include <cstdint>
#include <string>

namespace mpitap::trace {

// The size of a samples file; for one that was thinned, about what it would have been otherwise.
std::uint64_t unthinnedSize(const std::string& path);

}  // namespace mpitap::trace
