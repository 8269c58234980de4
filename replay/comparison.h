// The lines in which replay and predict give their times.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

namespace mpitap::replay {

inline std::string timeLine(std::string_view label, double seconds, std::string_view against = {},
                            double reference = 0) {
  const std::string change =
      reference > 0 ? fmt::format("  {:+.1f}% {}", 100 * (seconds / reference - 1), against) : "";
  return fmt::format("{:<9} {:10.6f} s{}\n", label, seconds, change);
}

}  // namespace mpitap::replay
