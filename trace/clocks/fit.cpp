#include "trace/clocks/fit.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <queue>
#include <set>

#include "trace/clocks/least_drifts.h"

namespace mpitap::trace {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kMostDrift = 0.5;
constexpr double kUsualDrift = 5e-4;         // NTP gives up on a crystal that is further off
constexpr double kUsualRoundTrip = 2e3;      // nanoseconds
constexpr double kWidestMargin = 50e3;       // with more room than this, the wall clock is the better guess
constexpr double kShiftMargin = 4;           // against rounding
constexpr std::size_t kWorkLimit = 1 << 24;  // keeps the solver to seconds, whatever the bounds

// Narrows [no, yes] to where `holds` changes, and returns the end at which it holds.
double bisect(double no, double yes, const auto& holds) {
  for (int step = 0; step < 56; ++step) (holds((no + yes) / 2) ? yes : no) = (no + yes) / 2;
  return yes;
}

double mostDrift(const std::vector<ClockCorrection>& corrections) {
  double most = 0;
  for (const ClockCorrection& correction : corrections) most = std::max(most, std::abs(correction.drift));
  return most;
}

// Where a clock's drift comes from. Bounds on one side only give none, unless it follows their edge.
enum class Drift : std::uint8_t { FromBothSides, AlsoFromEdge, Held };

// The room for one clock's correction, as a function of its own time: above some points and below others.
class FeasibleRegion {
 public:
  struct Point {
    double time;
    double correction;
  };
  std::vector<Point> floor, ceiling;

  double slope(Drift source) const {
    if (!floor.empty() && !ceiling.empty()) return chooseDrift();
    return source == Drift::AlsoFromEdge && floor.size() + ceiling.size() > 1 ? slopeOfEdge() : 0;
  }

  double room(double drift) const { return floor.empty() || ceiling.empty() ? kInfinity : width(drift); }

  ClockCorrection line(double drift) const {
    const double low = floor.empty() ? -kInfinity : offsetThrough(highestFloor(drift), drift);
    const double high = ceiling.empty() ? kInfinity : offsetThrough(lowestCeiling(drift), drift);
    const double margin = std::min((high - low) / 2, kWidestMargin);
    return {std::min(std::max(0.0, low + margin), high - margin), drift};
  }

 private:
  static double offsetThrough(const Point& point, double drift) {
    return point.correction - drift * point.time;
  }
  const Point& highestFloor(double drift) const {
    return *std::ranges::max_element(floor, {}, [drift](const Point& p) { return offsetThrough(p, drift); });
  }
  const Point& lowestCeiling(double drift) const {
    return *std::ranges::min_element(ceiling, {},
                                     [drift](const Point& p) { return offsetThrough(p, drift); });
  }
  double width(double drift) const {
    return offsetThrough(lowestCeiling(drift), drift) - offsetThrough(highestFloor(drift), drift);
  }

  // That of the fastest messages, which is the drift if they take equally long throughout.
  double slopeOfEdge() const {
    const auto [first, last] = std::ranges::minmax(floor.empty() ? ceiling : floor, {}, &Point::time);
    const double middle = (first.time + last.time) / 2;
    return bisect(-kMostDrift, kMostDrift, [&](double drift) {
      return floor.empty() ? lowestCeiling(drift).time >= middle : highestFloor(drift).time <= middle;
    });
  }

  // The slope with most room, if a real clock could have it. A few slow messages can favour any slope, so
  // beyond that it takes no more than it needs.
  double chooseDrift() const {
    const double widest = bisect(-kMostDrift, kMostDrift, [this](double drift) {
      return highestFloor(drift).time <= lowestCeiling(drift).time;
    });
    if (std::abs(widest) <= kUsualDrift) return widest;
    const bool unbounded = std::abs(widest) > 0.99 * kMostDrift;
    const double enough =
        std::min(width(widest), std::max(kUsualRoundTrip, unbounded ? 0 : width(widest) / 2));
    return width(0) >= enough ? 0 : bisect(0, widest, [&](double drift) { return width(drift) >= enough; });
  }
};

class Solver {
 public:
  Solver(std::size_t clocks, const std::vector<ClockLink>& links)
      : links_(links), linksOf_(clocks), corrections_(clocks) {
    for (const ClockLink& link : links) {
      linksOf_[link.from].push_back(&link);
      linksOf_[link.to].push_back(&link);
      bounds_ += link.bounds.size();
    }
  }

  std::vector<ClockCorrection> solve() && {
    placeAll(Drift::FromBothSides);
    keepIfBest();
    fitTogether();
    for (const Drift guess : {Drift::FromBothSides, Drift::AlsoFromEdge}) {
      if (best_.slack >= 0) break;
      placeAll(guess);
      refine();
    }
    if (best_.slack < 0) tryWithoutDrifts();
    corrections_ = std::move(best_.corrections);
    measureUncertainty();
    constexpr double kRounding = 2;  // nanoseconds
    for (ClockCorrection& correction : corrections_) correction.keepsOrder = best_.slack >= kRounding;
    return std::move(corrections_);
  }

 private:
  double corrected(std::uint32_t clock, Time time) const {
    return static_cast<double>(time) * (1 + corrections_[clock].drift) + corrections_[clock].offset;
  }
  double slackOf(const ClockLink& link) const {
    double slack = kInfinity;
    for (const Bound& bound : link.bounds)
      slack = std::min(slack, corrected(link.to, bound.effect) - corrected(link.from, bound.cause));
    return slack;
  }
  double leastSlack() const {
    double slack = kInfinity;
    for (const ClockLink& link : links_) slack = std::min(slack, slackOf(link));
    return slack;
  }

  void keepIfBest() {
    if (const double slack = leastSlack(); slack > best_.slack) best_ = {slack, corrections_};
  }

  // A clock placed early may take the room of later ones, which then make up for it with a drift that they do
  // not have. So those lines stand only if they meet all bounds, with drifts that are usual or needed.
  void fitTogether() {
    if (best_.slack >= 0 && mostDrift(corrections_) <= kUsualDrift) return;
    const std::optional<LeastDrifts> least = findLeastDrifts(corrections_, links_, kWidestMargin);
    if (!least) return;
    for (std::size_t clock = 0; clock < corrections_.size(); ++clock)
      corrections_[clock].drift = least->drifts[clock];
    const double needed = mostDrift(corrections_);
    if (needed > kMostDrift || (best_.slack >= 0 && mostDrift(best_.corrections) <= 2 * needed)) return;
    placeAll(Drift::Held);
    if (!shiftOffsets(least->room - kShiftMargin)) return;
    for (std::uint32_t clock = 1; clock < corrections_.size(); ++clock) takeOwnRoom(clock);
    best_ = {leastSlack(), corrections_};
  }

  // The joint fit gives up half of the room that the tightest cycle leaves. A clock that can have more than
  // twice its room is on no such cycle, and its own bounds tell its drift better.
  void takeOwnRoom(std::uint32_t clock) {
    const double held = fit(clock, Drift::Held);
    const ClockCorrection joint = corrections_[clock];
    if (fit(clock, Drift::FromBothSides) <= 2 * held) corrections_[clock] = joint;
  }

  // Where the clocks cannot be fitted together, each is fitted again, with the others held.
  void refine() {
    const std::size_t sweeps = std::clamp<std::size_t>(kWorkLimit / 64 / (bounds_ + 1), 2, 64);
    for (std::size_t sweep = 0;; ++sweep) {
      keepIfBest();
      if (best_.slack >= 0 || sweep == sweeps) return;
      if (std::has_single_bit(sweep + 1) && shiftOffsets(kShiftMargin)) continue;
      for (std::uint32_t clock = 1; clock < corrections_.size(); ++clock) fit(clock, Drift::FromBothSides);
    }
  }

  // Lines that break a bound may be worse than the wall clocks.
  void tryWithoutDrifts() {
    std::ranges::fill(corrections_, ClockCorrection{});
    shiftOffsets(kShiftMargin);
    keepIfBest();
  }

  // Against the clocks that are placed. Returns the room for its offset.
  double fit(std::uint32_t clock, Drift source) {
    FeasibleRegion region;
    for (const ClockLink* const link : linksOf_[clock]) {
      const bool inward = link->to == clock;
      if (!placed_[inward ? link->from : link->to]) continue;
      for (const Bound& bound : link->bounds) {
        const auto own = static_cast<double>(inward ? bound.effect : bound.cause);
        const double other = inward ? corrected(link->from, bound.cause) : corrected(link->to, bound.effect);
        (inward ? region.floor : region.ceiling).push_back({own, other - own});
      }
    }
    corrections_[clock] =
        region.line(source == Drift::Held ? corrections_[clock].drift : region.slope(source));
    placed_[clock] = true;
    return region.room(corrections_[clock].drift);
  }

  // Those with bounds on both sides go first, as only they show their drift.
  void placeAll(Drift source) {
    placed_.assign(corrections_.size(), false);
    std::vector<unsigned> sides(corrections_.size());  // bit 0: a floor, bit 1: a ceiling
    std::set<std::pair<int, std::uint32_t>> waiting;
    const auto entryOf = [&](std::uint32_t clock) { return std::pair(-std::popcount(sides[clock]), clock); };
    for (std::uint32_t clock = 0; clock < sides.size(); ++clock) waiting.insert(entryOf(clock));
    while (!waiting.empty()) {
      const std::uint32_t clock = waiting.extract(waiting.begin()).value().second;
      fit(clock, source);
      for (const ClockLink* const link : linksOf_[clock]) {
        const std::uint32_t other = link->from == clock ? link->to : link->from;
        if (waiting.erase(entryOf(other)) == 0) continue;
        sides[other] |= other == link->to ? 1U : 2U;
        waiting.insert(entryOf(other));
      }
    }
  }

  // With the drifts held, the offsets are a system of differences, which Bellman and Ford solve if anything
  // can.
  bool shiftOffsets(double margin) {
    std::vector<double> slacks;
    slacks.reserve(links_.size());
    for (const ClockLink& link : links_) slacks.push_back(slackOf(link) - margin);
    std::vector<double> shifts(corrections_.size());
    bool settled = false;
    for (std::size_t round = 0; !settled && round <= std::min(shifts.size(), kWorkLimit / links_.size());
         ++round) {
      settled = true;
      for (std::size_t i = 0; i < links_.size(); ++i) {
        const double needed = shifts[links_[i].from] - slacks[i];
        settled &= needed <= shifts[links_[i].to];
        shifts[links_[i].to] = std::max(shifts[links_[i].to], needed);
      }
    }
    for (std::size_t clock = 0; settled && clock < shifts.size(); ++clock)
      corrections_[clock].offset += shifts[clock] - shifts[0];
    return settled;
  }

  // How far each clock could move one way before a chain of bounds to clock 0 breaks.
  std::vector<double> leeway(bool later) const {
    std::vector<double> distances(corrections_.size(), kInfinity);
    using Entry = std::pair<double, std::uint32_t>;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> frontier;
    for (frontier.emplace(0, 0); !frontier.empty();) {
      const auto [distance, clock] = frontier.top();
      frontier.pop();
      if (distances[clock] <= distance) continue;
      distances[clock] = distance;
      for (const ClockLink* const link : linksOf_[clock]) {
        if ((later ? link->to : link->from) == clock)
          frontier.emplace(distance + std::abs(slackOf(*link)), later ? link->from : link->to);
      }
    }
    return distances;
  }

  void measureUncertainty() {
    const std::vector<double> earlier = leeway(false);
    const std::vector<double> later = leeway(true);
    for (std::size_t clock = 0; clock < corrections_.size(); ++clock) {
      const double most = std::max(earlier[clock], later[clock]);
      corrections_[clock].uncertainty = std::isfinite(most) ? most : -1;
    }
  }

  const std::vector<ClockLink>& links_;
  std::vector<std::vector<const ClockLink*>> linksOf_;
  std::vector<ClockCorrection> corrections_;
  std::vector<bool> placed_;
  std::size_t bounds_ = 0;
  struct {
    double slack = -kInfinity;
    std::vector<ClockCorrection> corrections;
  } best_;
};

}  // namespace

std::vector<ClockCorrection> fitClocks(std::size_t clocks, const std::vector<ClockLink>& links) {
  return Solver(clocks, links).solve();
}

}  // namespace mpitap::trace
