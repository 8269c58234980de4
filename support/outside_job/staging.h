// Output appears under its name only when it is whole, and replaces nothing but mpitap's own.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace mpitap::support {

// A hidden folder to write in. It goes, with all that was not published, when this does.
class Staging {
 public:
  // Makes the folder beside `target`, and clears away those that killed processes left there.
  explicit Staging(const std::filesystem::path& target);
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging();

  const std::filesystem::path& folder() const { return folder_; }
  // Where to make the file or folder that will be the target.
  std::filesystem::path draft() const { return folder_ / target_.filename(); }
  void publish() const { replace(draft(), target_); }

  // Moves a file or folder over another. What was there ends up beside `from`, or is gone.
  static void replace(const std::filesystem::path& from, const std::filesystem::path& to);

 private:
  std::filesystem::path target_;
  std::filesystem::path folder_;
};

// Throws unless `file` is absent, empty, or has `signature` near its start.
void requireOursOrAbsent(const std::filesystem::path& file, std::string_view signature,
                         std::string_view option = "-o");

// Throws the refusal to replace `path`.
[[noreturn]] void refuseToReplace(const std::filesystem::path& path, std::string_view option = "-o");

}  // namespace mpitap::support
