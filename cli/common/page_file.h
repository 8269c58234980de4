// Where --html puts a page.
#pragma once

#include <optional>
#include <string>

#include "cli/common/subcommand.h"
#include "support/outside_job/staging.h"

namespace mpitap::cli {

inline Option sourceOption(std::vector<std::string>& folders) {
  return {"--source", &folders, "Show source files from this folder too, beside the working folder's", "DIR"};
}

class PageFile {
 public:
  // Throws now if the page could not be written, before the long part. "-" is stdout, which --json needs too.
  PageFile(std::string path, bool withJson);

  void write(const std::string& page) const;

 private:
  std::string path_;
  std::optional<support::Staging> staging_;
};

}  // namespace mpitap::cli
