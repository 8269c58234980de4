#include "trace/clocks/least_drifts.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "trace/clocks/profile_matrix.h"

namespace mpitap::trace {
namespace {

constexpr std::size_t kMostWorkOfStep = 1 << 24;
constexpr std::size_t kWorkOfBound = 64;

// Two linear programs, which Newton's method solves inside logarithmic barriers at the bounds. All unknowns
// are nanoseconds: each clock's shift in the middle of the job, the tilt that its drift adds by the end, and
// the room at every bound.
class JointFit {
 public:
  JointFit(const std::vector<ClockCorrection>& start, const std::vector<ClockLink>& links, double enoughRoom)
      : clocks_(start.size()), enoughRoom_(enoughRoom), firstColumns_(room() + 1), values_(room() + 1) {
    const double middle = measureSpan(links);
    for (std::size_t clock = 0; clock < clocks_; ++clock) values_[tilt(clock)] = start[clock].drift * reach_;
    std::iota(firstColumns_.begin(), firstColumns_.end() - 1, 0);
    for (std::size_t clock = 0; clock < clocks_; ++clock) firstColumns_[tilt(clock)] = shift(clock);
    for (const ClockLink& link : links) {
      const auto [low, high] = std::minmax(link.from, link.to);
      for (const std::size_t row : {shift(low), tilt(low)})
        firstColumns_[row] = std::min(firstColumns_[row], shift(high));
      const double apart = start[link.to].offset - start[link.from].offset +
                           (start[link.to].drift - start[link.from].drift) * middle;
      for (const Bound& bound : link.bounds) {
        limits_.push_back({static_cast<double>(bound.effect - bound.cause) + apart,
                           {{{shift(link.to), 1},
                             {tilt(link.to), (static_cast<double>(bound.effect) - middle) / reach_},
                             {shift(link.from), -1},
                             {tilt(link.from), (middle - static_cast<double>(bound.cause)) / reach_},
                             {room(), -1}}}});
      }
    }
    limits_.push_back({enoughRoom, {{{room(), -1}, {room(), 0}, {room(), 0}, {room(), 0}, {room(), 0}}}});
  }

  std::optional<LeastDrifts> solve() && {
    if (!isAffordable() || !widenRoom()) return std::nullopt;
    values_[room()] /= 2;
    lessenTilts();
    LeastDrifts least{std::vector<double>(clocks_), values_[room()]};
    for (std::size_t clock = 1; clock < clocks_; ++clock) least.drifts[clock] = values_[tilt(clock)] / reach_;
    return least;
  }

 private:
  static constexpr double kGrowth = 8;  // of the goal's weight against the barriers, from stage to stage

  struct Term {
    std::size_t unknown;
    double factor;
  };

  // A sum that must stay positive.
  struct Limit {
    double constant;
    std::array<Term, 5> terms;

    double at(const std::vector<double>& values) const {
      double sum = constant;
      for (const Term& term : terms) sum += term.factor * values[term.unknown];
      return sum;
    }
  };

  // The weights of what a stage seeks. With none for the room, that is held.
  struct Goal {
    double moreRoom;
    double lessTilt;
  };

  struct Cost {
    double value;
    double slope;
    double curvature;
  };

  // Collectives bind every clock to the first few. With those last, the other rows stay short.
  std::size_t shift(std::size_t clock) const { return 2 * (clocks_ - 1 - clock); }
  std::size_t tilt(std::size_t clock) const { return shift(clock) + 1; }
  std::size_t room() const { return 2 * clocks_; }

  // Returns the middle of the bounds' times.
  double measureSpan(const std::vector<ClockLink>& links) {
    Time first = std::numeric_limits<Time>::max();
    Time last = 0;
    for (const ClockLink& link : links) {
      for (const Bound& bound : link.bounds) {
        first = std::min({first, bound.cause, bound.effect});
        last = std::max({last, bound.cause, bound.effect});
      }
    }
    reach_ = std::max(static_cast<double>(last - first) / 2, 1.0);
    return static_cast<double>(last) - reach_;
  }

  bool isAffordable() const {
    std::size_t work = kWorkOfBound * limits_.size();
    for (std::size_t row = 0; row < firstColumns_.size() && work <= kMostWorkOfStep; ++row) {
      for (std::size_t column = firstColumns_[row]; column <= row; ++column)
        work += 1 + column - std::max(firstColumns_[row], firstColumns_[column]);
    }
    return work <= kMostWorkOfStep;
  }

  // False if there is none.
  bool widenRoom() {
    constexpr double kLeastRoom = 16;  // half of it must outlast rounding
    double least = enoughRoom_;
    for (const Limit& limit : limits_) least = std::min(least, limit.at(values_));
    const double below = enoughRoom_ + std::abs(least);
    values_[room()] = least - below;
    // At a stage's end, the room is within `gap` of the most.
    for (double gap = kGrowth * below; gap > std::max(std::abs(values_[room()]), kLeastRoom) / 16;) {
      gap /= kGrowth;
      settle({.moreRoom = static_cast<double>(limits_.size()) / gap, .lessTilt = 1 / reach_});
    }
    return values_[room()] >= kLeastRoom;
  }

  void lessenTilts() {
    for (double gap = reach_; gap > values_[room()] / 16;) {
      gap /= kGrowth;
      settle({.moreRoom = 0, .lessTilt = static_cast<double>(limits_.size()) / gap});
    }
  }

  Cost costOf(std::size_t unknown, double value, Goal goal) const {
    if (unknown == room()) return {-goal.moreRoom * value, -goal.moreRoom, 0};
    // This is the magnitude with its corner rounded. Shifts cost a little too, or the barriers would push a
    // clock with bounds on one side away for ever.
    const double weight = unknown % 2 == 0 ? 1 / reach_ : goal.lessTilt;
    const double scaled = weight * value;
    const double root = std::sqrt(1 + scaled * scaled);
    return {root, weight * scaled / root, weight * weight / (root * root)};
  }

  double totalCost(const std::vector<double>& values, Goal goal) const {
    double total = 0;
    for (const Limit& limit : limits_) {
      const double slack = limit.at(values);
      if (slack <= 0) return std::numeric_limits<double>::infinity();
      total -= std::log(slack);
    }
    for (std::size_t unknown = 0; unknown < values.size(); ++unknown)
      total += costOf(unknown, values[unknown], goal).value;
    return total;
  }

  std::vector<double> newtonStep(Goal goal) const {
    const auto isHeld = [&](std::size_t unknown) {
      return unknown == room() ? goal.moreRoom == 0 : unknown >= shift(0);
    };
    ProfileMatrix curvature(firstColumns_);
    std::vector<double> downhill(values_.size());
    for (std::size_t unknown = 0; unknown < values_.size(); ++unknown) {
      const Cost cost = isHeld(unknown) ? Cost{0, 0, 1} : costOf(unknown, values_[unknown], goal);
      downhill[unknown] = -cost.slope;
      curvature.at(unknown, unknown) = cost.curvature;
    }
    for (const Limit& limit : limits_) {
      const double push = 1 / limit.at(values_);
      for (const Term& row : limit.terms) {
        if (isHeld(row.unknown)) continue;
        downhill[row.unknown] += push * row.factor;
        for (const Term& column : limit.terms) {
          if (column.unknown <= row.unknown && !isHeld(column.unknown))
            curvature.at(row.unknown, column.unknown) += push * push * row.factor * column.factor;
        }
      }
    }
    return std::move(curvature).solve(std::move(downhill));
  }

  // Takes as much of Newton's step as lowers the cost. Returns the new cost.
  double descend(Goal goal, double cost) {
    const std::vector<double> step = newtonStep(goal);
    std::vector<double> tried(values_.size());
    for (int halvings = 0; halvings < 40; ++halvings) {
      for (std::size_t i = 0; i < tried.size(); ++i) tried[i] = values_[i] + std::ldexp(step[i], -halvings);
      if (const double lower = totalCost(tried, goal); lower < cost) {
        values_ = std::move(tried);
        return lower;
      }
    }
    return cost;
  }

  void settle(Goal goal) {
    constexpr int kMostSteps = 50;
    constexpr double kLeastGain = 0.01;
    double cost = totalCost(values_, goal);
    for (int steps = 0; steps < kMostSteps; ++steps) {
      const double before = cost;
      cost = descend(goal, before);
      if (before - cost < kLeastGain) return;
    }
  }

  std::size_t clocks_;
  double enoughRoom_;
  double reach_ = 1;  // from the middle of the job to its ends
  std::vector<std::size_t> firstColumns_;
  std::vector<double> values_;
  std::vector<Limit> limits_;
};

}  // namespace

std::optional<LeastDrifts> findLeastDrifts(const std::vector<ClockCorrection>& start,
                                           const std::vector<ClockLink>& links, double enoughRoom) {
  std::size_t bounds = 0;
  for (const ClockLink& link : links) bounds += link.bounds.size();
  if (links.empty() || kWorkOfBound * bounds > kMostWorkOfStep) return std::nullopt;
  return JointFit(start, links, enoughRoom).solve();
}

}  // namespace mpitap::trace
