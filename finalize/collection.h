// A site's folder of summaries, which all users write to and only staff read.
#pragma once

#include <filesystem>
#include <string>
#include <system_error>

namespace mpitap::finalize {

// Adds a file whose name nobody can guess. It gives up after a second, whatever the file system does.
std::error_code addToCollection(const std::filesystem::path& folder, const std::string& summary);

}  // namespace mpitap::finalize
