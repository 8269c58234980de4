#include <system_error>

#include "cli/common/installation.h"
#include "cli/common/page_file.h"
#include "cli/viewer/viewing.h"

namespace mpitap::cli::view_command {
namespace {

int view() {
  if (viewing.serve != nullptr) return viewing.serve();
  const std::string viewer = libraryFolder() / "mpitap" / "viewer";
  std::vector<std::string> command = givenArguments();
  command.insert(command.begin(), viewer);
  throw std::system_error(exec(command), std::generic_category(), "cannot start " + viewer);
}

const Registration kView({
    .name = "view",
    .summary = "Serve the report's page at full detail, to this machine only",
    .example = "mpitap view mpitap-trace --port 8080",
    .options = viewing.options.filtersAfter({viewing.folders.option(),
                                             sourceOption(viewing.sourceFolders),
                                             {"--port", &viewing.port,
                                              "On the loopback address; by default, any that is free", "N"}}),
    .run = view,
});

}  // namespace
}  // namespace mpitap::cli::view_command
