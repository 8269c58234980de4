// Finds where a series of values changes its level.
#pragma once

#include <cstddef>
#include <numeric>
#include <span>
#include <utility>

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

// The same for the values from one index up to another, against all others. Empty if all are alike.
inline std::pair<std::size_t, std::size_t> bestInterval(std::span<const double> values) {
  const double all = std::accumulate(values.begin(), values.end(), 0.0);
  std::pair<std::size_t, std::size_t> best;
  double most = 0;
  for (std::size_t from = 1; from < values.size(); ++from) {
    double sum = 0;
    for (std::size_t to = from + 1; to <= values.size(); ++to) {
      sum += values[to - 1];
      const auto inside = static_cast<double>(to - from);
      const double outside = static_cast<double>(values.size()) - inside;
      const double rise = sum / inside - (all - sum) / outside;
      if (rise * rise * inside * outside <= most) continue;
      most = rise * rise * inside * outside;
      best = {from, to};
    }
  }
  return best;
}

}  // namespace mpitap::analysis
