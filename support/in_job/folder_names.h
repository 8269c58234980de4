#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <string_view>

namespace mpitap::support {

// Calls `visit(name, descriptor of the folder)` for each name in it. Returns false if it cannot be opened.
// Unlike opendir, it needs no malloc, so it serves in a signal handler and with a broken heap.
bool forEachName(const char* folder, const auto& visit, int relativeTo = AT_FDCWD) {
  const int listing = openat(relativeTo, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (listing < 0) return false;
  alignas(dirent64) std::array<char, 1024> entries{};
  for (long size = 0; (size = syscall(SYS_getdents64, listing, entries.data(), entries.size())) > 0;) {
    for (long offset = 0; offset < size;) {
      const auto* const entry = reinterpret_cast<const dirent64*>(&entries[offset]);
      if (const std::string_view name = entry->d_name; name != "." && name != "..") visit(name, listing);
      offset += entry->d_reclen;
    }
  }
  close(listing);
  return true;
}

}  // namespace mpitap::support
