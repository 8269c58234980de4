#include "trace/alignment.h"

namespace mpitap::trace {

void alignClocks(Job&, Job::Sources& sources, const OpenOptions&) {
  sources.corrections.resize(sources.clocks.size());
  sources.origin = placeClocks(sources.clocks, sources.corrections);
}

}  // namespace mpitap::trace
