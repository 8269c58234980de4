// The analyses that find RareDependencies. The Timekeeper tells them of the rare calls that concern them.
#pragma once

#include "analysis/waits/creation_waits.h"
#include "analysis/waits/stalls.h"
#include "analysis/waits/window_waits.h"

namespace mpitap::analysis {

struct DependencyFinders {
  DependencyFinders(const Scope& scope, trace::Slices& slices, GraphWriter& graph)
      : found(slices),
        stalls(slices, graph, found),
        windows(slices, graph, found),
        creations(scope, slices, graph, found) {}

  // All workers call it once all calls of the slice are in.
  void exchange() {
    stalls.answer();
    windows.answer();
    creations.answer();
    found.exchange();
  }

  RareDependencies found;
  Stalls stalls;
  WindowWaits windows;
  CreationWaits creations;
};

}  // namespace mpitap::analysis
