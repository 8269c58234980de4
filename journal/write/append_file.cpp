#include "journal/write/append_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <tuple>
#include <utility>

#include "support/in_job/system.h"

namespace mpitap::journal {

std::error_code checkSizeLimit(std::size_t size) {
  rlimit limit{};
  const bool passed = getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur;
  return passed ? std::make_error_code(std::errc::file_too_large) : std::error_code{};
}

std::error_code writeAt(int descriptor, std::span<const std::byte> bytes, std::size_t offset) {
  if (const auto error = checkSizeLimit(offset + bytes.size())) return error;
  while (!bytes.empty()) {
    const ssize_t written = pwrite(descriptor, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) return support::lastError();
    if (written == 0) return std::make_error_code(std::errc::io_error);
    bytes = bytes.subspan(static_cast<std::size_t>(written));
    offset += static_cast<std::size_t>(written);
  }
  return {};
}

std::error_code AppendFile::create(std::function<std::string()> path) {
  if (const auto error = descriptor_.open(path(), O_WRONLY | O_CREAT | O_EXCL)) return error;
  path_ = std::move(path);
  created_ = descriptor_.statusWhenOpened();
  size_ = 0;
  return {};
}

std::error_code AppendFile::verify() {
  const auto deleted = std::make_error_code(std::errc::no_such_file_or_directory);
  auto status = descriptor_.status();
  if (!status) {
    if (!created()) return deleted;
    if (const auto error = descriptor_.open(path_(), O_WRONLY | O_NONBLOCK))
      return error;  // a FIFO would block
    status = descriptor_.statusWhenOpened();
    // FUSE may number a file anew while nobody has it open.
    if (!status->isSameFile(created_) && status->size != size_) return descriptor_.close(), deleted;
  }
  if (status->deleted) return deleted;
  // The cached size may be stale, so the file system is asked before it is believed.
  const off_t end = status->size < size_ ? lseek(descriptor_.number(), 0, SEEK_END) : -1;
  return end >= 0 && static_cast<std::size_t>(end) < size_ ? std::make_error_code(kSpoilt)
                                                           : std::error_code{};
}

std::error_code AppendFile::append(std::span<const std::byte> bytes) {
  if (const auto error = verify()) return error;
  if (const auto error = checkSizeLimit(size_ + bytes.size())) return error;
  if (const auto error = writeAt(descriptor_.number(), bytes, size_)) {
    std::ignore = ftruncate(descriptor_.number(), static_cast<off_t>(size_));
    return error;
  }
  size_ += bytes.size();
  return {};
}

std::error_code writeNewFile(const std::string& path, std::span<const std::byte> bytes) {
  OwnDescriptor file;
  auto error = file.open(path, O_WRONLY | O_CREAT | O_TRUNC);
  if (!error) error = writeAt(file.number(), bytes, 0);
  if (!error) error = file.close();
  if (error) unlink(path.c_str());
  return error;
}

}  // namespace mpitap::journal
