// Users' text, made safe for formats that cannot hold all of it.
#pragma once

#include <string>
#include <string_view>

namespace mpitap::support {

// Bytes that are not valid UTF-8 become "\xNN". So do control characters, but for those in `allowed`.
std::string legible(std::string_view text, std::string_view allowed = "");

// One word of a shell command.
std::string shellWord(std::string_view text);

}  // namespace mpitap::support
