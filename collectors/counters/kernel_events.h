// The events that Linux names alike on every processor. PAPI offers them only on a processor
// that its libpfm knows.
#pragma once

#include <linux/perf_event.h>

#include <optional>
#include <string_view>
#include <vector>

#include "collectors/counters/event_group.h"

namespace mpitap::collectors {

enum class KernelEvent { None, Software, Hardware };

KernelEvent kernelEventOf(std::string_view name);
// Reads a name such as "perf::PAGE-FAULTS:u:k=1". Other modifiers than the modes are left to PAPI.
std::optional<perf_event_attr> attributesOf(std::string_view typed);
std::vector<CounterInfo> kernelEvents();

}  // namespace mpitap::collectors
