#include "report/page/source_files.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <fstream>

#include "support/in_job/text.h"
#include "support/outside_job/words.h"

namespace mpitap::report {
namespace {

namespace fs = std::filesystem;

bool hasSourceExtension(const fs::path& path) {
  static const std::set<std::string> kExtensions{
      ".c",    ".h",   ".cc",  ".cp",  ".cpp", ".cxx", ".c++", ".cppm", ".hh",   ".hpp", ".hxx", ".h++",
      ".icc",  ".inc", ".inl", ".ipp", ".tcc", ".tpp", ".txx", ".cu",   ".cuh",  ".hip", ".cl",  ".ispc",
      ".f",    ".for", ".ftn", ".fpp", ".f77", ".f90", ".f95", ".f03",  ".f08",  ".f18", ".fh",  ".cuf",
      ".fypp", ".py",  ".pyx", ".pxd", ".pxi", ".jl",  ".rs",  ".go",   ".chpl", ".s"};
  return kExtensions.contains(support::lowerCase(path.extension().string()));
}

}  // namespace

SourceFolders sourceFolders(const std::vector<std::string>& named) {
  SourceFolders folders;
  std::error_code error;
  if (fs::path working = fs::canonical(".", error); !error) folders.push_back(std::move(working));
  for (const std::string& name : named) {
    folders.push_back(fs::canonical(name, error));
    if (error || !fs::is_directory(folders.back(), error))
      throw std::invalid_argument(fmt::format("--source '{}' is not a folder", support::printable(name)));
  }
  return folders;
}

// Hidden files and folders hold settings and keys, so they count only if the user names such a folder.
bool SourceFiles::isAllowed(const fs::path& real) const {
  return std::ranges::any_of(folders_, [&](const fs::path& folder) {
    const fs::path below = real.lexically_relative(folder);
    return std::none_of(below.begin(), below.end(),
                        [](const fs::path& part) { return part.native().starts_with('.'); });
  });
}

std::string SourceFiles::takenWords() const {
  const std::scoped_lock lock(mutex_);
  if (taken_.empty()) return "";
  std::vector<std::string> names;
  for (const std::string& path : taken_) names.push_back(support::printable(path));
  return "the page holds lines of these source files: " + support::joined(names, ", ");
}

std::string SourceFiles::leftOutWords() const {
  constexpr std::size_t kMostNamed = 3;
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> names;
  for (const fs::path& folder : otherFolders_) {
    if (names.size() < kMostNamed) names.push_back(support::printable(folder.string()));
  }
  if (names.empty()) return "";
  return fmt::format("the source files in {}{} are left out; --source DIR allows a folder",
                     support::joined(names, ", "), otherFolders_.size() > kMostNamed ? " and elsewhere" : "");
}

const SourceLines& SourceFiles::whole(const std::string& path) const {
  constexpr off_t kLargestFile = 4 << 20;
  constexpr std::size_t kMostKept = 16 << 20;
  if (const auto known = files_.find(path); known != files_.end()) return known->second;
  if (bytes_ > kMostKept) {
    files_.clear();
    bytes_ = 0;
  }
  SourceLines& file = files_[path];
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  struct stat status {};
  if (error || !hasSourceExtension(real) || stat(real.c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
      status.st_size > kLargestFile)
    return file;
  if (!isAllowed(real)) {
    otherFolders_.insert(real.parent_path());
    return file;
  }
  file.path = real;
  file.changed = status.st_mtim.tv_sec > job_.origin() / 1'000'000'000;
  bytes_ += status.st_size;
  std::ifstream text(real);
  for (std::string line; text.tellg() < status.st_size && std::getline(text, line);)
    file.lines.push_back(line);
  if (!file.lines.empty())
    file.lines.front() = std::string(absl::StripPrefix(file.lines.front(), "\xef\xbb\xbf"));
  return file;
}

std::optional<SourceLines> SourceFiles::around(const trace::Frame& frame) const {
  constexpr int kEitherSide = 3;
  constexpr std::size_t kLongestLine = 160;
  if (folders_.empty() || frame.line <= 0) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  const SourceLines& file = whole(frame.file);
  if (frame.line > std::ssize(file.lines)) return std::nullopt;
  taken_.insert(file.path);
  SourceLines some{std::max(frame.line - kEitherSide, 1), {}, file.changed};
  for (int line = some.first; line <= frame.line + kEitherSide && line <= std::ssize(file.lines); ++line) {
    some.lines.push_back(support::printable(
        absl::StrReplaceAll(absl::StripTrailingAsciiWhitespace(file.lines[line - 1]), {{"\t", "    "}}),
        kLongestLine));
  }
  return some;
}

}  // namespace mpitap::report
