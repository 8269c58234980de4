// A folder that other users may change while this process, perhaps root's, works in it. Nothing here follows
// a link that lies in the folder.
#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace mpitap::support {

class OpenFolder {
 public:
  explicit OpenFolder(const std::filesystem::path& path);
  OpenFolder(const OpenFolder& parent, const std::string& name);
  OpenFolder(const OpenFolder&) = delete;
  OpenFolder& operator=(const OpenFolder&) = delete;
  ~OpenFolder();

  // One that could not be opened seems empty, and this tells why.
  std::error_code error() const { return error_; }
  const std::filesystem::path& path() const { return path_; }

  std::vector<std::string> names() const;  // sorted
  std::optional<struct stat> statusOf(const std::string& name) const;

  struct Start {
    std::string bytes;
    uid_t owner;
  };
  // So many bytes at most. Nothing unless it is a plain file that can be read.
  std::optional<Start> startOf(const std::string& name, std::size_t bytes) const;

  // Both return whether they did it. A folder must be empty.
  bool removeFile(const std::string& name) const;
  bool removeFolder(const std::string& name) const;

 private:
  std::filesystem::path path_;
  int descriptor_;
  std::error_code error_;
};

}  // namespace mpitap::support
