// Finishes the digest of a thread that was counting its calls when its tail was read; see CountingState.
#pragma once

#include "journal/read/block_reader.h"

namespace mpitap::journal {

// Adds its blocks, its totals and where the thread stands to a tail whose own have been read.
void finishDigest(const CountingState& state, ThreadSnapshot::Tail& tail);

}  // namespace mpitap::journal
