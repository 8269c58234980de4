// Reads the kernel's events with perf_event_open.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "collectors/counters/event_group.h"

namespace mpitap::collectors {

// The kernel's number for each kind of core's counters, if the processor has several kinds.
const std::vector<std::uint32_t>& kindsOfCore();

// For software events alone, or hardware events alone.
std::unique_ptr<EventGroup> newKernelGroup(int tid);

}  // namespace mpitap::collectors
