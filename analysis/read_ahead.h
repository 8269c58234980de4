// Decodes and matches a job's events on one core while another takes them in.
#pragma once

#include <functional>
#include <span>

#include "trace/stream.h"

namespace mpitap::analysis {

// Hands on a JobStream's events in order, a batch at a time, without their counters.
trace::Remainder readAhead(const trace::Job& job,
                           const std::function<void(std::span<const trace::Event>)>& take);

}  // namespace mpitap::analysis
