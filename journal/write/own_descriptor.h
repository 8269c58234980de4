// A descriptor in someone else's process. The program may close it and reuse its number, and then it is
// neither used nor closed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <system_error>

namespace mpitap::journal {

struct FileStatus {
  std::uint64_t device;
  std::uint64_t inode;
  std::uint64_t size;
  bool deleted;

  bool isSameFile(const FileStatus& other) const { return device == other.device && inode == other.inode; }
};

// From what the host has cached. A plain stat would make NFS send the file's changes and wait.
std::optional<FileStatus> statusOf(const std::string& path);
std::optional<FileStatus> statusOf(int descriptor);

class OwnDescriptor {
 public:
  OwnDescriptor() = default;
  OwnDescriptor(const OwnDescriptor&) = delete;
  OwnDescriptor& operator=(const OwnDescriptor&) = delete;
  ~OwnDescriptor() { close(); }

  std::error_code open(const std::string& path, int flags);
  // Without waiting. NFS would keep what was written from other hosts for half a minute.
  void startWriteback() const;
  // A network file system reports a full disk only here.
  std::error_code close();

  // Nothing unless the descriptor is open and still ours.
  std::optional<FileStatus> status() const;
  const FileStatus& statusWhenOpened() const { return opened_; }
  int number() const { return number_; }

 private:
  int number_ = -1;
  FileStatus opened_{};
};

}  // namespace mpitap::journal
