#include "analysis/steps/steps.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "analysis/change_point.h"
#include "analysis/profile/series.h"
#include "analysis/thresholds.h"

namespace mpitap::analysis {
namespace {

constexpr std::size_t kMostStarts = 4096;
constexpr std::size_t kMostOutliers = 3;

Time medianOf(std::span<const Time> times) {
  std::vector<Time> copy(times.begin(), times.end());
  std::ranges::nth_element(copy, copy.begin() + (std::ssize(copy) - 1) / 2);
  return copy[(copy.size() - 1) / 2];
}

std::optional<Steps::Change> findChange(const Steps& steps) {
  std::vector<Time> all;
  for (std::size_t index = 1; index < steps.starts.size(); ++index)
    all.push_back((steps.starts[index] - steps.starts[index - 1]) / static_cast<Time>(steps.stride));
  const std::size_t leastOnASide = std::max<std::size_t>(kLeastSteps, all.size() * kLeastBesideChange);
  if (all.size() < 2 * leastOnASide) return std::nullopt;
  const std::span<const Time> lengths(all);
  // With logarithms, one long step weighs little.
  std::vector<double> logarithms;
  for (const Time length : lengths) logarithms.push_back(std::log1p(length));
  const std::size_t split = bestSplit(logarithms, leastOnASide);
  const Time before = medianOf(lengths.first(split));
  const Time after = medianOf(lengths.subspan(split));
  const auto agrees = [&](std::span<const Time> side, Time own, Time other) {
    const auto nearer = [&](Time length) { return std::abs(length - own) < std::abs(length - other); };
    return std::ranges::count_if(side, nearer) >= kMostAlike * side.size();
  };
  if (std::max(before, after) < kLeastChange * std::min(before, after) ||
      !agrees(lengths.first(split), before, after) || !agrees(lengths.subspan(split), after, before))
    return std::nullopt;
  return Steps::Change{split * steps.stride, steps.starts[split], before, after};
}

// A step stands out if it is far longer than usual, matters to the run, and few others are like it.
void keepOutstanding(Steps& steps, Time all) {
  std::vector<Steps::Outlier>& longest = steps.outliers;
  const Time ofTheRest = longest.size() > kMostOutliers ? longest.back().span.length() : 0;
  std::erase_if(longest, [&](const Steps::Outlier& one) {
    Time usual = steps.lengths.median;
    if (steps.change) usual = one.step < steps.change->step ? steps.change->before : steps.change->after;
    return one.span.length() <
           std::max({kTimesLongerThanUsual * usual, 2 * ofTheRest, usual + Time(kLeastOfOutlier * all)});
  });
}

}  // namespace

std::uint64_t Steps::numberAt(Time time) const {
  return std::max<std::ptrdiff_t>(std::ranges::upper_bound(starts, time) - starts.begin() - 1, 0) * stride;
}

Time Steps::nearestStart(Time time, Span run) const {
  if (change && std::abs(change->time - time) <= 2 * Series::binLength(run)) return change->time;
  const Time start = starts[numberAt(time) / stride];
  return std::abs(start - time) <= Series::binLength(run) ? start : time;
}

void StepTally::add(Time start, const Gaps& gaps) {
  if (count_ > 0 && gaps.overlap({last_, start}) > 0) {
    ++atGaps_;
  } else if (count_ > 0) {
    lengths_.add(start - last_);
    std::vector<Steps::Outlier>& longest = steps_.outliers;
    if (longest.size() <= kMostOutliers || start - last_ > longest.back().span.length()) {
      const auto length = [](const Steps::Outlier& one) { return one.span.length(); };
      longest.insert(std::ranges::upper_bound(longest, start - last_, std::greater(), length),
                     {count_ - 1, {last_, start}});
      if (longest.size() > kMostOutliers + 1) longest.pop_back();
    }
  }
  last_ = start;
  if ((count_++ & (steps_.stride - 1)) != 0) return;
  std::vector<Time>& starts = steps_.starts;
  starts.push_back(start);
  if (starts.size() < kMostStarts) return;
  for (std::size_t kept = 0; kept < kMostStarts / 2; ++kept) starts[kept] = starts[2 * kept];
  starts.resize(kMostStarts / 2);
  steps_.stride *= 2;
}

Steps StepTally::finish() {
  if (atGaps_ > 0 && count_ - atGaps_ < kLeastSteps) return {};
  steps_.lengths = lengths_.spread();
  steps_.lengths.count = count_;
  steps_.change = findChange(steps_);
  keepOutstanding(steps_, last_ - steps_.starts.front());
  return std::move(steps_);
}

}  // namespace mpitap::analysis
