#pragma once

namespace mpitap::recorder {

// Whether the caller runs in a signal handler, which may have interrupted malloc. It allocates nothing, but
// takes microseconds. It misses a handler that unblocks its own signal by a call.
bool isInSignalHandler();

}  // namespace mpitap::recorder
