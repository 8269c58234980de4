#include "analysis/retime/lasting_part.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "analysis/thresholds.h"

namespace mpitap::analysis {
namespace {

double middleValueOf(std::span<const double> values, std::vector<double>& room) {
  room.assign(values.begin(), values.end());
  const auto middle = room.begin() + std::ssize(room) / 2;
  std::ranges::nth_element(room, middle);
  return *middle;
}

}  // namespace

std::vector<double> lastingPartOf(std::span<const double> values) {
  const auto reachAt = [&](std::size_t index) {
    return std::min({kPassesAround, index, values.size() - 1 - index});
  };
  std::vector<double> room;
  std::vector<double> levels;
  double squares = 0;
  for (std::size_t index = 0; index < values.size(); ++index) {
    levels.push_back(middleValueOf(values.subspan(index - reachAt(index), 2 * reachAt(index) + 1), room));
    squares += std::pow(values[index] - levels.back(), 2);
  }
  const double whole = share(std::accumulate(levels.begin(), levels.end(), 0.0), levels.size());
  for (std::size_t index = 0; index < values.size(); ++index) {
    // A median's variance is about pi/2 times a mean's.
    const double variance = std::numbers::pi / 2 * share(squares, values.size() * (2 * reachAt(index) + 1));
    if (std::abs(levels[index] - whole) <= kBeyondChance * std::sqrt(variance)) levels[index] = whole;
  }
  return levels;
}

double sumByChance(std::span<const double> values) {
  constexpr double kDeviationOfMedianSize = 1.48;  // in a normal distribution
  std::vector<double> sizes;
  for (const double value : values) sizes.push_back(std::abs(value));
  std::vector<double> room;
  return kBeyondChance * kDeviationOfMedianSize * middleValueOf(sizes, room) * std::sqrt(values.size());
}

}  // namespace mpitap::analysis
