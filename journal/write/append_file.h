// A new file that only grows, written from inside someone else's process: no failure raises a signal.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <system_error>

#include "journal/write/own_descriptor.h"

namespace mpitap::journal {

// The failure when a file was cut short or overwritten from outside. It is also what a write from a tail
// without a file behind it gives.
constexpr std::errc kSpoilt = std::errc::bad_address;

// Fails if a file of this size would pass RLIMIT_FSIZE, which the kernel answers with SIGXFSZ.
std::error_code checkSizeLimit(std::size_t size);

std::error_code writeAt(int descriptor, std::span<const std::byte> bytes, std::size_t offset);

class AppendFile {
 public:
  // Fails if the file exists. `path` tells where it is whenever it must be opened again.
  std::error_code create(std::function<std::string()> path);
  // Appends all of the bytes, or none.
  std::error_code append(std::span<const std::byte> bytes);
  // Fails if the file was deleted or cut short.
  std::error_code verify();
  void startWriteback() const { descriptor_.startWriteback(); }
  // Gives the descriptor back. A later append opens the file again.
  std::error_code close() { return descriptor_.close(); }

  bool created() const { return path_ != nullptr; }
  std::size_t size() const { return size_; }

 private:
  std::function<std::string()> path_;
  OwnDescriptor descriptor_;
  FileStatus created_{};
  std::size_t size_ = 0;
};

// Writes a whole new file, or leaves none.
std::error_code writeNewFile(const std::string& path, std::span<const std::byte> bytes);

}  // namespace mpitap::journal
