#include "support/outside_job/replace_file.h"

#include <fstream>
#include <random>
#include <string>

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

}  // namespace mpitap::support
