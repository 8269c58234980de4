#include "cli/common/version.h"

#include <fmt/core.h>

#include "cli/common/installation.h"
#include "journal/format/format.h"

namespace mpitap::cli {

std::string versionText() {
  std::string text = fmt::format("mpitap {}\njournal format: {}\n", MPITAP_VERSION, journal::kFormatVersion);
  for (const BackEnd& backEnd : backEnds()) {
    text += fmt::format("back end {}: {} {} ({})\n", backEnd.name, backEnd.family, backEnd.version,
                        backEnd.library);
  }
  return text + fmt::format("PAPI counters: {}", MPITAP_HAS_PAPI ? "yes" : "no (built without PAPI)");
}

}  // namespace mpitap::cli
