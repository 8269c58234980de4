// Reads ahead to the counts that end a pause. Matching would otherwise have to keep all that the other ranks
// do with this one meanwhile.
#pragma once

#include <vector>

#include "journal/read/event_reader.h"

namespace mpitap::trace {

struct PauseAhead {
  std::vector<journal::Skipped> skipped;  // the thread's next ones, with no recorded operation before them
  bool endless = false;
};

// `reader` stands just after the mark of a pause, in a rank's only thread.
PauseAhead lookPastPause(journal::EventReader reader);

}  // namespace mpitap::trace
