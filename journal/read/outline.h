// A thread's journal without its calls, for a reader that has no time for them.
#pragma once

#include "journal/read/block_reader.h"

namespace mpitap::journal {

// The calls that start and end MPI. All between them reads as a pause without totals.
struct Outline {
  struct Call {
    SiteId site;
    Ticks enter;
    Ticks leave;
  };

  Call start;
  Call end;
};

void replaceByOutline(ThreadSnapshot& thread, const Outline& outline);

}  // namespace mpitap::journal
