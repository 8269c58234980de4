// In place of perfetto/, for a build without protozero.
#include <stdexcept>

#include "writers/perfetto/perfetto.h"

namespace mpitap::writers {

std::vector<trace::Problem> writePerfetto(const trace::Job& /*job*/, const std::filesystem::path& /*path*/,
                                          const trace::SampledCode* /*samples*/,
                                          const trace::Selection& /*selection*/) {
  throw std::runtime_error(
      "this mpitap was built without protozero, so it cannot write Perfetto's format; see docs/install.md");
}

}  // namespace mpitap::writers
