// Snapshots that the kernel takes through perf_event_open. The thread gets no signal.
#pragma once

#include <memory>

#include "collectors/sampling/source.h"

namespace mpitap::collectors {

// Null if the kernel refuses, or if it would cost the job its locked memory.
std::unique_ptr<SnapshotSource> openPerfSource(int tid, Nanoseconds period);

// The same at page faults, which its period counts. These are seen even where the kernel's time is hidden.
std::unique_ptr<SnapshotSource> openFaultSource(int tid, std::int64_t faults);

}  // namespace mpitap::collectors
