// The clock fit that a trace keeps in its folder, so that only the first command reads every message for it.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "trace/job.h"

namespace mpitap::trace {

constexpr std::string_view kStartOfFit = "{\n \"mpitap_clocks\"";

// Nothing if there is none, if it is damaged, or if it is of other journals than the job's.
std::optional<std::vector<ClockCorrection>> loadFit(const Job& job);
void storeFit(const Job& job, const std::vector<ClockCorrection>& corrections);

}  // namespace mpitap::trace
