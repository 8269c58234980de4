// The program's source files, where they are at hand. A trace can name any path, and a page is sent to
// others, so only source files in the folders that the user allows are read.
#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "trace/job.h"

namespace mpitap::report {

struct SourceLines {
  int first;  // the number of the first line
  std::vector<std::string> lines;
  bool changed;  // the file is newer than the run
  std::string path;
};

// Without symbolic links. None gives a page without source.
using SourceFolders = std::vector<std::filesystem::path>;

// The working folder and those of --source. Throws if one is no folder.
SourceFolders sourceFolders(const std::vector<std::string>& named);

// Threads may use it at once.
class SourceFiles {
 public:
  SourceFiles(const trace::Job& job, SourceFolders folders) : job_(job), folders_(std::move(folders)) {}

  // The frame's line and a few around it.
  std::optional<SourceLines> around(const trace::Frame& frame) const;

  // Sentences about the files that around() has given lines of, and about those that lie in other folders.
  // Each is empty if there are none.
  std::string takenWords() const;
  std::string leftOutWords() const;

 private:
  bool isAllowed(const std::filesystem::path& real) const;
  const SourceLines& whole(const std::string& path) const;

  const trace::Job& job_;
  SourceFolders folders_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, SourceLines> files_;
  mutable std::set<std::string> taken_;
  mutable std::set<std::filesystem::path> otherFolders_;
  mutable std::size_t bytes_ = 0;
};

}  // namespace mpitap::report
