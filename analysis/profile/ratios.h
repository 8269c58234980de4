// Ratios of counters, such as instructions per cycle.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mpitap::analysis {

struct Ratio {
  const char* name;
  std::size_t numerator;  // into the counters
  std::size_t denominator;
  double scale = 1;

  std::optional<double> of(const std::vector<std::int64_t>& values) const {
    if (values[denominator] == 0) return std::nullopt;
    return scale * static_cast<double>(values[numerator]) / static_cast<double>(values[denominator]);
  }
};

constexpr std::string_view kInstructionsPerCycle = "instructions per cycle";

// Those whose parts are among the counters.
std::vector<Ratio> ratiosAmong(const std::vector<std::string>& counters);

}  // namespace mpitap::analysis
