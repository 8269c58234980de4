#include "cli/common/page_file.h"

#include <iostream>

#include "cli/common/subcommand.h"
#include "report/views.h"
#include "support/outside_job/output_file.h"
#include "support/outside_job/words.h"

namespace mpitap::cli {

PageFile::PageFile(std::string path, bool withJson) : path_(std::move(path)) {
  if (path_ == "-" && withJson) throw std::runtime_error("--json needs stdout; give --html a file");
  report::requirePages();
  if (path_ == "-") return;
  support::requireOursOrAbsent(path_, report::kPageSignature, "--html");
  staging_.emplace(path_);
}

void PageFile::write(const std::string& page) const {
  if (!staging_) {
    std::cout << page;
    return;
  }
  support::OutputFile file(staging_->draft());
  file.write(page);
  file.close();
  staging_->publish();
  say("wrote " + support::printable(path_) + "; open it in a browser");
}

}  // namespace mpitap::cli
