// Files of the sampling thread, which has a table of descriptors to itself. So it takes no number from the
// program, and the program cannot close its files. Libraries that stand before the C library's functions
// would take its descriptors for the program's, so these go straight to the kernel.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

namespace mpitap::collectors {

// Gives the calling thread an empty table of its own.
std::error_code takePrivateDescriptors();

class PrivateFile {
 public:
  explicit PrivateFile(long descriptor = -1) : descriptor_(static_cast<int>(descriptor)) {}
  PrivateFile(const std::string& path, int flags);
  PrivateFile(PrivateFile&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  PrivateFile& operator=(PrivateFile&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~PrivateFile();

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }

  // What fits of the file's start, with a 0 after it. Empty if it cannot be read.
  std::string_view readStart(std::span<char> room) const;
  std::string readAll() const;
  // Returns how many bytes it read.
  std::size_t readAt(std::uint64_t offset, std::span<std::uint8_t> into) const;
  std::error_code append(std::string_view bytes) const;
  std::error_code sync() const;
  // Nothing if the file has been deleted. The next append goes to that end.
  std::optional<std::uint64_t> linkedSize() const;

  // The rest are for a folder. These are its entries whose names are numbers.
  std::vector<int> numberedEntries() const;
  PrivateFile open(const std::string& name, int flags) const;
  std::error_code rename(const std::string& from, const std::string& to) const;
  void remove(const std::string& name) const;

 private:
  int descriptor_;
};

// Empty if there is no such link.
std::string targetOfLink(const std::string& path);

}  // namespace mpitap::collectors
