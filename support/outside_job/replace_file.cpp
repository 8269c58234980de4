#include "support/outside_job/replace_file.h"

#include <fstream>
#include <random>
#include <string>

#include "support/in_job/system.h"

namespace mpitap::support {

void replaceFile(const std::filesystem::path& path, std::string_view bytes) {
  const std::filesystem::path temporary =
      path.parent_path() / ('.' + path.filename().string() + '.' + std::to_string(std::random_device()()));
  std::ofstream out(temporary, std::ios::binary);
  out << bytes;
  out.close();
  std::error_code error;
  if (out) std::filesystem::rename(temporary, path, error);
  std::filesystem::remove(temporary, error);
}

bool isOursToReplace(const std::filesystem::path& path, std::string_view start) {
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::symlink_status(path, error);
  if (!is_regular_file(status)) return status.type() == std::filesystem::file_type::not_found;
  return readStart(path, start.size()) == start;
}

}  // namespace mpitap::support
