// `mpitap view` hands over to lib/mpitap/viewer, which is the command again with this folder added. The HTTP
// library takes 5 ms to load, and every rank starts the command twice.
#pragma once

#include "cli/common/report_options.h"
#include "cli/common/trace_folders.h"

namespace mpitap::cli {

struct Viewing {
  TraceFolders folders;
  std::optional<std::int64_t> port;
  std::vector<std::string> sourceFolders;
  ReportOptions options;
  int (*serve)() = nullptr;  // only the viewer has it
};

inline Viewing viewing;

}  // namespace mpitap::cli
