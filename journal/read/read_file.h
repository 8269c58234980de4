// Reads files that may be damaged, growing or gone.
// A file that is there and cannot be read is an error, and no damage: these throw std::system_error then.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

namespace mpitap::journal {

// Nothing unless the path names a regular file.
std::optional<std::uint64_t> fileSize(const std::string& path);

// Returns how many bytes it read: fewer at the file's end, and 0 if the file is gone.
std::size_t readAt(const std::string& path, std::uint64_t offset, std::span<std::uint8_t> into);

// A file of the journal, whose end may still lie in a spool; see spooled_file.h.
class InputFile {
 public:
  explicit InputFile(std::string path) : path_(std::move(path)) {}

  // Looks for its end in that spool, and beside it, where a user may have copied the spool's files.
  void continueIn(const std::string& spool);
  // The same file with a descriptor of its own, unless those are getting scarce. Otherwise each read opens
  // it, which is a request to a parallel file system's one metadata server.
  InputFile keptOpen() const;

  std::optional<std::uint64_t> size() const;
  std::size_t readAt(std::uint64_t offset, std::span<std::uint8_t> into) const;
  // The offset of the first `magic` that lies wholly in [from, end), or `end`.
  std::uint64_t findMagic(std::uint32_t magic, std::uint64_t from, std::uint64_t end) const;

 private:
  class Descriptor;

  std::string path_;
  std::string unsent_;
  std::shared_ptr<const Descriptor> descriptor_;
};

}  // namespace mpitap::journal
