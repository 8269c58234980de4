#include "collectors/sampling/private_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>

#include "support/in_job/system.h"

namespace mpitap::collectors {

std::error_code takePrivateDescriptors() {
  constexpr long kCloseRange = 436;  // since Linux 5.9; older headers lack these two
  constexpr unsigned kUnshare = 2;
  if (syscall(kCloseRange, 0U, ~0U, kUnshare) == 0) return {};
  if (unshare(CLONE_FILES) != 0) return support::lastError();
  syscall(SYS_close, 0);  // the table may be full
  const std::vector<int> copies = PrivateFile("/proc/thread-self/fd", O_DIRECTORY).numberedEntries();
  if (copies.empty()) return std::make_error_code(std::errc::no_such_file_or_directory);
  for (const int copy : copies) syscall(SYS_close, copy);
  return {};
}

PrivateFile::PrivateFile(const std::string& path, int flags)
    : PrivateFile(syscall(SYS_openat, AT_FDCWD, path.c_str(), flags | O_CLOEXEC, 0666)) {}

PrivateFile::~PrivateFile() {
  if (descriptor_ >= 0) syscall(SYS_close, descriptor_);
}

std::string_view PrivateFile::readStart(std::span<char> room) const {
  const long size = std::max(0L, syscall(SYS_pread64, descriptor_, room.data(), room.size() - 1, 0L));
  room[size] = 0;
  return {room.data(), static_cast<std::size_t>(size)};
}

std::string PrivateFile::readAll() const {
  std::string text;
  std::array<char, 4096> part{};
  for (long size = 0; (size = syscall(SYS_pread64, descriptor_, part.data(), part.size(), text.size())) > 0;)
    text.append(part.data(), size);
  return text;
}

std::size_t PrivateFile::readAt(std::uint64_t offset, std::span<std::uint8_t> into) const {
  std::size_t done = 0;
  while (done < into.size()) {
    const long size = syscall(SYS_pread64, descriptor_, &into[done], into.size() - done, offset + done);
    if (size < 0 && errno == EINTR) continue;
    if (size <= 0) break;
    done += size;
  }
  return done;
}

std::error_code PrivateFile::append(std::string_view bytes) const {
  while (!bytes.empty()) {
    const long written = syscall(SYS_write, descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return written < 0 ? support::lastError() : std::make_error_code(std::errc::io_error);
    bytes.remove_prefix(written);
  }
  return {};
}

// A file system that cannot do it has nothing to wait for.
std::error_code PrivateFile::sync() const {
  const bool done = syscall(SYS_fdatasync, descriptor_) == 0 || errno == EINVAL || errno == ENOSYS;
  return done ? std::error_code{} : support::lastError();
}

std::optional<std::uint64_t> PrivateFile::linkedSize() const {
  struct stat status {};
  if (syscall(SYS_fstat, descriptor_, &status) != 0 || status.st_nlink == 0) return std::nullopt;
  return syscall(SYS_lseek, descriptor_, 0L, SEEK_END);  // the cached size may be stale
}

PrivateFile PrivateFile::open(const std::string& name, int flags) const {
  return PrivateFile(syscall(SYS_openat, descriptor_, name.c_str(), flags | O_CLOEXEC, 0666));
}

std::error_code PrivateFile::rename(const std::string& from, const std::string& to) const {
  const bool done = syscall(SYS_renameat, descriptor_, from.c_str(), descriptor_, to.c_str()) == 0;
  return done ? std::error_code{} : support::lastError();
}

void PrivateFile::remove(const std::string& name) const {
  syscall(SYS_unlinkat, descriptor_, name.c_str(), 0);
}

std::vector<int> PrivateFile::numberedEntries() const {
  std::vector<int> numbers;
  alignas(dirent64) std::array<char, 4096> entries{};
  syscall(SYS_lseek, descriptor_, 0L, SEEK_SET);
  for (long size = 0; (size = syscall(SYS_getdents64, descriptor_, entries.data(), entries.size())) > 0;) {
    for (long at = 0; at < size; at += reinterpret_cast<const dirent64*>(&entries[at])->d_reclen) {
      const char* const name = &entries[at + offsetof(dirent64, d_name)];
      if (name[0] != '.') numbers.push_back(static_cast<int>(std::strtol(name, nullptr, 10)));
    }
  }
  return numbers;
}

std::string targetOfLink(const std::string& path) {
  std::array<char, PATH_MAX> target;  // NOLINT(*-member-init)
  const long size = syscall(SYS_readlinkat, AT_FDCWD, path.c_str(), target.data(), target.size());
  return {target.data(), static_cast<std::size_t>(std::max(size, 0L))};
}

}  // namespace mpitap::collectors
