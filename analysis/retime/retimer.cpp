#include "analysis/retime/retimer.h"

#include <cmath>
#include <map>

#include "analysis/gaps/retime_gaps.h"
#include "analysis/retime/edit_tables.h"
#include "support/outside_job/workers.h"

namespace mpitap::analysis {
namespace {

struct RankEnd {
  ScenarioTimes clock{0};
  Time computed = 0;
};

// The time of a cause that the graph has left out.
constexpr double kLongAgo = -1e300;

// One pass through the graph. A call ends when its thread and all its causes have come, plus the time that it
// really took after the last of them. Each lane is followed until it needs a point that is not known yet, and
// then that point's lane is.
template <std::size_t Width>
class Sweep {
  using Times = FirstScenarioTimes<Width>;

 public:
  Sweep(const JobModel& model, std::span<const Scenario> scenarios,
        std::function<void(const RetimedMark&)> onMark)
      : model_(model),
        edits_(model, scenarios),
        regions_(regionsOf(model.graph, model.workload)),
        onMark_(std::move(onMark)),
        lanes_(model.graph.threads()),
        ends_(edits_.ranks.size()) {
    const Scope& scope = model.results.scope;
    for (LocationId location = 0; location < lanes_.size(); ++location) {
      Lane& lane = lanes_[location];
      lane.rank = scope.job.locations[location].rank;
      lane.isMain = location == scope.mainThread(lane.rank);
      lane.regions = regions_[model.graph.workerOf(location)].data();
    }
    if (edits_.usesBalance) balance_.emplace(*model.balance);
  }

  // Returns when each rank ends.
  std::vector<RankEnd> run() {
    for (Graph::Reader reader(model_.graph); reader.next();) {
      weight_ = reader.weight;
      beginSlice(reader.runs);
      for (const Graph::Run& run : reader.runs) follow(run.lane);
      decltype(older_) kept;
      for (const Point point : reader.kept) {
        if (const Times* const times = timesAt(point)) kept[{point.lane, point.index}] = *times;
      }
      older_ = std::move(kept);
    }
    return std::move(ends_);
  }

 private:
  // A lane's points in one slice.
  struct Points {
    std::uint32_t slice = 0;
    std::uint32_t first = 0;
    std::uint32_t count = 0;
    std::uint32_t known = 0;
    Times* times = nullptr;
  };

  // The call whose dependencies are being read.
  struct OpenCall {
    Time begin = 0;  // as LaneReader counts
    Time length = 0;
    Time waited = 0;
    CallSiteId site = kNoSite;
  };

  struct Lane {
    Times clock{0};
    const std::byte* next = nullptr;
    const std::byte* end = nullptr;
    std::array<Points, 2> points;  // by the slice's parity
    OpenCall call;
    Time computed = 0;
    const GraphRegion* regions = nullptr;  // none in a collective's
    Rank rank = 0;
    bool isMain = false;
    bool following = false;
  };

  void beginSlice(const std::vector<Graph::Run>& runs) {
    std::vector<Times>& times = times_[++slice_ % 2];
    std::size_t points = 0;
    for (const Graph::Run& run : runs) points += run.points;
    if (times.size() < points) times.resize(points);
    Times* next = times.data();
    for (const Graph::Run& run : runs) {
      if (run.lane >= lanes_.size()) lanes_.resize(run.lane + 1);
      Lane& lane = lanes_[run.lane];
      if (lane.regions == nullptr) lane.clock = Times(0);
      lane.next = run.records;
      lane.end = run.records + run.bytes;
      lane.points[slice_ % 2] = {slice_, run.firstPoint, run.points, 0,
                                 std::exchange(next, next + run.points)};
    }
  }

  [[gnu::always_inline]] Time stretched(Time time) const {
    return static_cast<Time>(weight_ * static_cast<double>(time));
  }

  // Null unless it is known.
  [[gnu::always_inline]] const Times* timesAt(Point point) const {
    const Points& current = lanes_[point.lane].points[slice_ % 2];
    if (current.slice == slice_ && point.index - current.first < current.known) [[likely]]
      return current.times + (point.index - current.first);
    return isToCome(point) ? nullptr : olderTimesAt(point);
  }

  [[gnu::always_inline]] bool isToCome(Point point) const {
    const Points& current = lanes_[point.lane].points[slice_ % 2];
    const std::uint32_t place = point.index - current.first;
    return current.slice == slice_ && place >= current.known && place < current.count;
  }

  [[gnu::noinline]] const Times* olderTimesAt(Point point) const {
    const Points& before = lanes_[point.lane].points[(slice_ - 1) % 2];
    if (before.slice == slice_ - 1 && point.index - before.first < before.known)
      return before.times + (point.index - before.first);
    const auto kept = older_.find({point.lane, point.index});
    return kept != older_.end() ? &kept->second : nullptr;
  }

  void follow(LaneId first) {
    goals_.assign(1, {first, 0});
    while (!goals_.empty()) {
      const Point goal = goals_.back();
      Lane& lane = lanes_[goal.lane];
      lane.following = true;
      const std::optional<Point> lacking =
          lane.regions != nullptr ? advanceThread(goal.lane) : advanceCollective(goal.lane);
      if (!lacking || (goals_.size() > 1 && !isToCome(goal))) {
        lane.following = false;
        goals_.pop_back();
      } else if (lanes_[lacking->lane].following) {
        Record::take(lane.next);  // only clocks that put an effect before its cause make a cycle
      } else {
        goals_.push_back(*lacking);
      }
    }
  }

  // These two return the point for which the lane must wait, if it is not at its end.
  std::optional<Point> advanceCollective(LaneId id) {
    Lane& lane = lanes_[id];
    Points& points = lane.points[slice_ % 2];
    for (const std::byte* after = lane.next; after != lane.end; lane.next = after) {
      const Record record = Record::take(after);
      if (record.type == RecordType::Vertex) {
        points.times[points.known++] = lane.clock;
        continue;
      }
      const Point cause = Dependency::of(record, {id, points.known}).cause;
      if (const Times* const times = timesAt(cause)) {
        lane.clock.raiseTo(*times);
      } else if (isToCome(cause)) {
        return cause;
      }
    }
    return std::nullopt;
  }

  std::optional<Point> advanceThread(LaneId id) {
    Lane& lane = lanes_[id];
    Points& points = lane.points[slice_ % 2];
    Times clock = lane.clock;
    std::optional<Point> lacking;
    for (const std::byte* after = lane.next; after != lane.end; lane.next = after) {
      const Record record = Record::take(after);
      if (record.type == RecordType::Vertex) {
        const GraphRegion region = lane.regions[record.first];
        const Span pass{endCall(lane, clock), lane.call.begin + stretched(record.second)};
        compute(lane, clock, region, static_cast<Time>(record.second), pass);
        points.times[points.known++] = clock;
        lane.call = {pass.end, stretched(record.third), 0, region.site};
      } else if (record.type == RecordType::Dependency) {
        const Dependency dependency = Dependency::of(record, {id, points.first + points.known});
        const Times* const times = timesAt(dependency.cause);
        if (times == nullptr && isToCome(dependency.cause)) {
          lacking = dependency.cause;
          break;
        }
        await(lane, clock, dependency.kind, stretched(dependency.late),
              times != nullptr ? *times : Times(kLongAgo));
      } else if (record.type == RecordType::Local) {
        lane.call.begin = endCall(lane, clock) + stretched(record.first);
        clock.add(static_cast<double>(stretched(record.first)), edits_.local);
      } else {
        lane.clock = clock;
        takeRare(id, record);
        clock = lane.clock;
      }
    }
    lane.clock = clock;
    return lacking;
  }

  [[gnu::always_inline]] Times factorsOfCall(const Lane& lane) const {
    const EditTables::Site& site = edits_.sites[lane.call.site];
    const EditTables::CallParts& parts = edits_.ranks[lane.rank].calls[site.company];
    Times factors(parts.stalled);
    factors.add(parts.transferring, site.factors);
    return factors;
  }

  // Leaves a call without length open. Returns the real time.
  [[gnu::always_inline]] Time endCall(Lane& lane, Times& clock) const {
    clock.add(static_cast<double>(lane.call.length - lane.call.waited), factorsOfCall(lane));
    lane.call = {lane.call.begin + lane.call.length};
    return lane.call.begin;
  }

  [[gnu::always_inline]] void compute(Lane& lane, Times& clock, GraphRegion region, Time length, Span pass) {
    const bool known = lane.isMain && region.isPass;
    const std::uint32_t passClass = known ? model_.workload.classOf(lane.rank, region.ofWorkload, length) : 0;
    clock.add(static_cast<double>(pass.length()), Times(edits_.classes[passClass]));
    lane.computed += pass.length();
    if (!known || !balance_) return;
    const Balance::Change change = balance_->ofPass(lane.rank, region.ofWorkload, pass, weight_,
                                                    model_.workload.classes[passClass].work);
    edits_.ranks[lane.rank].addChange(clock, change, model_.workload.classes[passClass]);
  }

  [[gnu::always_inline]] void await(Lane& lane, Times& clock, DependencyKind kind, Time late,
                                    const Times& timesOfCause) {
    OpenCall& call = lane.call;
    const EditTables::Site& site = edits_.sites[call.site];
    if (kind == DependencyKind::Rendezvous && !site.sendsBlock) return;
    if (call.site == model_.barrier && call.site != kNoSite) kind = DependencyKind::Barrier;
    if (balance_ && lane.isMain && late > call.waited) {
      const Span wait{call.begin + call.waited, call.begin + std::min(late, call.length)};
      const EditTables::OfRank& rank = edits_.ranks[lane.rank];
      rank.shared.addTo(clock, balance_->ofWait(lane.rank, wait), rank.queuedPerWork);
    }
    // The message cannot have taken longer than it did.
    const Time flight =
        std::min(kind == DependencyKind::Message ? stretched(site.hiddenFlight) : 0, call.length - late);
    call.waited = std::max(call.waited, late + flight);
    Times cause = timesOfCause;
    if (flight != 0) cause.add(static_cast<double>(flight), factorsOfCall(lane));
    cause.add(edits_.gates[static_cast<std::size_t>(kind)]);
    clock.raiseTo(cause);
  }

  [[gnu::noinline]] void takeRare(LocationId location, const Record& record) {
    Lane& lane = lanes_[location];
    const auto what = static_cast<RareRecord>(record.first);
    const auto one = static_cast<Time>(record.second);
    const auto other = static_cast<Time>(record.third);
    if (what != RareRecord::Polled || other == 0) endCall(lane, lane.clock);
    switch (what) {
      case RareRecord::Polled:
        lane.clock.add(static_cast<double>(-stretched(one)), edits_.local);
        lane.call.begin -= stretched(one);
        lane.call.length += stretched(one);
        return;
      case RareRecord::Computed: mark_ = {.location = location, .elapsed = one, .computed = other}; return;
      case RareRecord::PhaseMark:
        mark_.phase = static_cast<std::uint32_t>(one / 2);
        mark_.begins = one % 2 != 0;
        mark_.notRecorded = other;
        mark_.clock = mark_.computed + std::llround(lane.clock[0]) - lane.computed;
        if (onMark_) onMark_(mark_);
        return;
      case RareRecord::EndsRun: ends_[lane.rank] = {ScenarioTimes(lane.clock), lane.computed}; return;
    }
  }

  const JobModel& model_;
  EditTables edits_;
  std::vector<std::vector<GraphRegion>> regions_;
  std::function<void(const RetimedMark&)> onMark_;
  std::optional<Balance::Cursor> balance_;
  double weight_ = 1;
  std::uint32_t slice_ = 1;
  std::vector<Lane> lanes_;
  std::array<std::vector<Times>, 2> times_;  // by the slice's parity
  absl::flat_hash_map<std::pair<LaneId, std::uint32_t>, Times> older_;
  std::vector<Point> goals_;
  RetimedMark mark_{};
  std::vector<RankEnd> ends_;
};

std::vector<RankEnd> sweep(const JobModel& model, std::span<const Scenario> scenarios,
                           const std::function<void(const RetimedMark&)>& onMark) {
  if (scenarios.size() <= 2) return Sweep<2>(model, scenarios, onMark).run();
  if (scenarios.size() <= 4) return Sweep<4>(model, scenarios, onMark).run();
  return Sweep<kScenariosAtOnce>(model, scenarios, onMark).run();
}

}  // namespace

std::vector<double> messageBytesBySite(const Results& results) {
  std::map<model::Family, Traffic> families;
  for (const SiteProfile& site : results.profile.sites)
    families[results[site.site].info.family].add(site.messages);
  std::vector<double> bytes(results.scope.sites.size(), -1);
  for (const SiteProfile& site : results.profile.sites) {
    const model::Family family = results[site.site].info.family;
    Traffic moved = site.messages.count > 0 ? site.messages : families[family];
    if (moved.count == 0 && !results.scope.gaps.empty()) moved = {site.calls, site.bytes};
    if (family != model::Family::Other && moved.count > 0 && !movesFileData(results, site))
      bytes[site.site] = share(moved.bytes, moved.count);
  }
  return bytes;
}

Retimed retime(const JobModel& model, std::span<const Scenario> scenarios,
               const std::function<void(const RetimedMark&)>& onMark) {
  const bool hasGaps = !model.workload.gaps.empty();
  Time unchanged = model.results.elapsed();
  if (hasGaps && model.graph.isSampled() && !scenarios.empty()) {
    unchanged = 0;
    for (const RankEnd& end : sweep(model, std::array{Scenario()}, nullptr))
      unchanged = std::max<Time>(unchanged, std::llround(end.clock[0]));
  }
  Retimed retimed{std::vector<Time>(scenarios.size())};
  support::onAllCores((scenarios.size() + kScenariosAtOnce - 1) / kScenariosAtOnce, [&](std::size_t number) {
    const std::size_t first = number * kScenariosAtOnce;
    const std::span own = scenarios.subspan(first, std::min(kScenariosAtOnce, scenarios.size() - first));
    for (const auto& [end, computed] : sweep(model, own, number == 0 ? onMark : nullptr)) {
      if (number == 0) retimed.endsInFirst.push_back({std::llround(end[0]), computed});
      for (std::size_t place = 0; place < own.size(); ++place)
        retimed.elapsed[first + place] =
            std::max<Time>(retimed.elapsed[first + place], std::llround(std::min(end[place], kLongestRun)));
    }
    if (hasGaps) retimeGaps(model, own, unchanged, std::span(retimed.elapsed).subspan(first, own.size()));
  });
  return retimed;
}

}  // namespace mpitap::analysis
