#include "support/outside_job/staging.h"

#include <fmt/core.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <stdexcept>
#include <system_error>

#include "support/outside_job/process_name.h"

namespace mpitap::support {
namespace fs = std::filesystem;
namespace {

// Then a ProcessName, a dot, and six random characters.
constexpr std::string_view kPrefix = ".mpitap-partial.";

void removeAbandoned(const fs::path& parent) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(parent, ignored)) {
    const std::string stem = entry.path().stem();
    if (stem.starts_with(kPrefix) && ProcessName::parse(stem.substr(kPrefix.size())).evidentlyDead()) {
      fs::remove_all(entry.path(), ignored);
    }
  }
}

}  // namespace

Staging::Staging(const fs::path& target) : target_(fs::weakly_canonical(fs::absolute(target))) {
  if (!target_.has_filename()) target_ = target_.parent_path();
  const fs::path parent = target_.parent_path();
  std::error_code error;
  fs::create_directories(parent, error);
  removeAbandoned(parent);
  std::string name = parent / fmt::format("{}{}.XXXXXX", kPrefix, ProcessName::self().text());
  if (!error && mkdtemp(name.data()) == nullptr) error.assign(errno, std::generic_category());
  if (error) throw std::system_error(error, "cannot write in " + parent.string());
  folder_ = name;
}

Staging::~Staging() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

void Staging::replace(const fs::path& from, const fs::path& to) {
  if (fs::is_directory(from) && fs::is_directory(to)) fs::rename(to, from.string() + ".replaced");
  fs::rename(from, to);
}

void requireOursOrAbsent(const fs::path& file, std::string_view signature, std::string_view option) {
  if (!fs::exists(file)) return;
  if (!fs::is_regular_file(file)) refuseToReplace(file, option);
  if (fs::is_empty(file)) return;
  std::string start(4096, '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), static_cast<std::streamsize>(start.size()));
  if (start.find(signature) == std::string::npos) refuseToReplace(file, option);
}

void refuseToReplace(const fs::path& path, std::string_view option) {
  throw std::runtime_error(fmt::format(
      "{} exists and is not mpitap's output in this format; remove it, or name another place with {}",
      path.string(), option));
}

}  // namespace mpitap::support
