// For what is kept only to save work: it is whole or absent, and failing to write it is no error.
#pragma once

#include <filesystem>
#include <string_view>

namespace mpitap::support {

// Replaces the file in one step, or leaves its folder as it is.
void replaceFile(const std::filesystem::path& path, std::string_view bytes);

// Whether the name is free, or is that of a file that begins with `start`. The program may have a file of its
// own by that name, which is empty until it flushes it.
bool isOursToReplace(const std::filesystem::path& path, std::string_view start);

}  // namespace mpitap::support
