// Times in which calls were only counted: a pause, the outside of a window, or the middle that --max-size
// dropped.
#pragma once

#include <array>
#include <vector>

#include "analysis/timeline/walker.h"

namespace mpitap::analysis {

class Gaps {
 public:
  Gaps() = default;
  // They may overlap, and come in any order.
  explicit Gaps(std::vector<Span> spans);

  bool empty() const { return spans_.empty(); }
  const std::vector<Span>& spans() const { return spans_; }
  bool holds(Time time) const { return overlap({time, time + 1}) > 0; }
  Time overlap(Span span) const { return empty() ? 0 : before(span.end) - before(span.begin); }
  // When so much of the gaps has passed, counting from `begin`.
  Time after(Time begin, Time length) const;

  // The parts of the span that lie in no gap, in order.
  std::vector<Span> outside(Span span) const;
  // The same of a pass whose computing lies within `counted`. If nothing is left, it does not count.
  Pass outside(Pass pass, Span counted) const;

 private:
  Time before(Time time) const;

  std::vector<Span> spans_;
  std::vector<Time> before_;  // the length of all spans before each
};

// The gaps of a run, cut into stretches that have as much of them each.
class Stretches {
 public:
  static constexpr std::size_t kCount = 32;

  Stretches() = default;
  Stretches(const Gaps& gaps, Span run);

  Time total() const { return total_; }
  double length() const { return static_cast<double>(total_) / kCount; }
  // With any recorded time between its gaps.
  Span operator[](std::size_t stretch) const { return {edges_[stretch], edges_[stretch + 1]}; }
  // Or the nearest.
  std::size_t at(Time time) const;

 private:
  Time total_ = 0;
  std::array<Time, kCount + 1> edges_{};
};

}  // namespace mpitap::analysis
