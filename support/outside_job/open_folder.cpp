#include "support/outside_job/open_folder.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "support/in_job/folder_names.h"
#include "support/in_job/system.h"

namespace mpitap::support {

OpenFolder::OpenFolder(const std::filesystem::path& path)
    : path_(path),
      descriptor_(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)),
      error_(descriptor_ < 0 ? lastError() : std::error_code()) {}

OpenFolder::OpenFolder(const OpenFolder& parent, const std::string& name)
    : path_(parent.path_ / name),
      descriptor_(openat(parent.descriptor_, name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)),
      error_(descriptor_ < 0 ? lastError() : std::error_code()) {}

OpenFolder::~OpenFolder() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::vector<std::string> OpenFolder::names() const {
  std::vector<std::string> names;
  forEachName(
      ".", [&](std::string_view name, int) { names.emplace_back(name); }, descriptor_);
  std::ranges::sort(names);
  return names;
}

std::optional<struct stat> OpenFolder::statusOf(const std::string& name) const {
  struct stat status {};
  if (fstatat(descriptor_, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return std::nullopt;
  return status;
}

std::optional<OpenFolder::Start> OpenFolder::startOf(const std::string& name, std::size_t bytes) const {
  // Opening a pipe would wait for its writer.
  const int file =
      openat(descriptor_, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  if (file < 0) return std::nullopt;
  std::optional<Start> start;
  if (struct stat status{}; fstat(file, &status) == 0 && S_ISREG(status.st_mode)) {
    start = {std::string(std::min<std::size_t>(bytes, status.st_size), '\0'), status.st_uid};
    if (read(file, start->bytes.data(), start->bytes.size()) != std::ssize(start->bytes)) start.reset();
  }
  close(file);
  return start;
}

bool OpenFolder::removeFile(const std::string& name) const {
  return unlinkat(descriptor_, name.c_str(), 0) == 0;
}

bool OpenFolder::removeFolder(const std::string& name) const {
  return unlinkat(descriptor_, name.c_str(), AT_REMOVEDIR) == 0;
}

}  // namespace mpitap::support
