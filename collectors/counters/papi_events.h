// PAPI's events. PAPI is opened privately, at the first of these calls but programHasPapi().
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "collectors/counters/event_group.h"

namespace mpitap::collectors {

bool programHasPapi();

FoundEvent findPapiEvent(const std::string& name);

// For events of one component. Only those of the scope Thread can count for another thread.
std::unique_ptr<EventGroup> newPapiGroup(CounterSource source, int tid);

// Adds a remark for each component that is off.
std::vector<CounterInfo> papiEvents(std::vector<std::string>& remarks);

}  // namespace mpitap::collectors
