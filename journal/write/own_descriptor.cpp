#include "journal/write/own_descriptor.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "support/in_job/system.h"

namespace mpitap::journal {
namespace {

std::optional<FileStatus> statusAt(int descriptor, const char* path) {
  struct statx cached {};
  if (statx(descriptor, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_NLINK | STATX_SIZE,
            &cached) == 0) {
    return FileStatus{makedev(cached.stx_dev_major, cached.stx_dev_minor), cached.stx_ino, cached.stx_size,
                      cached.stx_nlink == 0};
  }
  struct stat plain {};  // old kernels and some containers have no statx
  if (fstatat(descriptor, path, &plain, AT_EMPTY_PATH) != 0) return std::nullopt;
  return FileStatus{plain.st_dev, plain.st_ino, static_cast<std::uint64_t>(plain.st_size),
                    plain.st_nlink == 0};
}

// A program that closed its standard streams must not print into the journal.
int openAboveStandardStreams(const std::string& path, int flags) {
  int first = -1;
  while ((first = ::open(path.c_str(), flags | O_CLOEXEC, 0666)) < 0 && errno == EINTR) continue;
  if (first < 0 || first > STDERR_FILENO) return first;
  const int moved = fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  ::close(first);
  return moved;
}

}  // namespace

std::optional<FileStatus> statusOf(const std::string& path) { return statusAt(AT_FDCWD, path.c_str()); }

std::optional<FileStatus> statusOf(int descriptor) { return statusAt(descriptor, ""); }

std::error_code OwnDescriptor::open(const std::string& path, int flags) {
  close();
  const int opened = openAboveStandardStreams(path, flags);
  if (opened < 0) return support::lastError();
  const auto status = statusAt(opened, "");
  if (!status) {
    const auto error = support::lastError();
    ::close(opened);
    return error;
  }
  number_ = opened;
  opened_ = *status;
  return {};
}

std::optional<FileStatus> OwnDescriptor::status() const {
  const auto now = number_ < 0 ? std::nullopt : statusAt(number_, "");
  return now && now->isSameFile(opened_) ? now : std::nullopt;
}

void OwnDescriptor::startWriteback() const {
  if (number_ >= 0) sync_file_range(number_, 0, 0, SYNC_FILE_RANGE_WRITE);
}

std::error_code OwnDescriptor::close() {
  const bool ours = status().has_value();
  const int number = std::exchange(number_, -1);
  return ours && ::close(number) != 0 && errno != EINTR ? support::lastError() : std::error_code{};
}

}  // namespace mpitap::journal
