// Packs what a thread had no time to pack while it ran.
#pragma once

#include <string>

namespace mpitap::journal {

// Writes a copy of the events file of a closed journal with all its blocks packed. Returns false instead if
// the file is not whole, or would not shrink to half. Throws std::system_error.
bool writePackedCopy(const std::string& events, const std::string& copy);

}  // namespace mpitap::journal
