// Which of the counters that the user asks for work in this process, and what the user is told of the rest.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "collectors/counters.h"

namespace mpitap::recorder {

// The first call tries them on its thread, and may keep them running in `started`.
const std::vector<std::string>& workingCounters(std::unique_ptr<collectors::CounterSet>* started = nullptr);

// For the thread that has started MPI, whose own counters run already.
collectors::SampledCounters countersForSamples();

std::string wordsForStopped(const std::vector<std::string>& counters);
std::string wordsForFallen(const std::string& counter);

}  // namespace mpitap::recorder
