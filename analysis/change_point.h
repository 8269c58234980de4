// Finds where a series of values changes its level.
#pragma once

#include <cstddef>
#include <numeric>
#include <span>

namespace mpitap::analysis {

// The number of values before the split that explains most of their variance. Each side has at least `least`,
// which must be from 1 to half of all.
inline std::size_t bestSplit(std::span<const double> values, std::size_t least) {
  const double all = std::accumulate(values.begin(), values.end(), 0.0);
  double sum = std::accumulate(values.begin(), values.begin() + static_cast<std::ptrdiff_t>(least), 0.0);
  std::size_t best = least;
  double most = 0;
  for (std::size_t split = least; split + least <= values.size(); ++split) {
    const auto before = static_cast<double>(split);
    const auto after = static_cast<double>(values.size() - split);
    const double rise = (all - sum) / after - sum / before;
    sum += values[split];
    if (rise * rise * before * after <= most) continue;
    most = rise * rise * before * after;
    best = split;
  }
  return best;
}

}  // namespace mpitap::analysis
