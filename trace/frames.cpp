#include "trace/frames.h"

namespace mpitap::trace {

void resolveFrames(Job& job, const RawPaths& paths, bool) {
  for (const RawPaths::Frame& frame : paths.frames)
    job.frames.push_back({.module = frame.module == kUndefined ? "" : paths.modules[frame.module].path,
                          .address = frame.address});
}

}  // namespace mpitap::trace
