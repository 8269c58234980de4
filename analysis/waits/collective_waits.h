// Whom each member of a collective needed. The worker that keeps the collective works it out, and tells the
// member's.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <vector>

#include "analysis/retime/graph.h"
#include "analysis/waits/stamp.h"

namespace mpitap::analysis {

// What a call could not end without.
struct Prerequisite {
  Start last;   // of the starts that it needed
  Point point;  // at which they have all happened. In another scenario, another may be the last

  static Prerequisite of(const Start& start) { return {start, pointOf(start)}; }
};

// Writes a lane whose points each follow some starts, and all those before.
class JoiningLane {
 public:
  explicit JoiningLane(GraphWriter& graph) : graph_(graph) { graph.beginRun({graph.newLane(), 0}); }
  JoiningLane(const JoiningLane&) = delete;
  JoiningLane& operator=(const JoiningLane&) = delete;
  ~JoiningLane() { graph_.endRun(); }

  void add(const Start& start) {
    if (graph_.takesCalls()) graph_.add({DependencyKind::Meeting, pointOf(start), 0});
    if (start.time > last_.time) last_ = start;
  }
  Prerequisite addPoint() { return {last_, graph_.takesCalls() ? graph_.addVertex(0, 0, 0) : Point{}}; }

 private:
  GraphWriter& graph_;
  Start last_{};
};

// For a start that the next slice may still need.
inline void keepIfOld(GraphWriter& graph, const trace::Slices& slices, const Start& start) {
  if (start.happened() && start.time < slices.span().begin) graph.keep(pointOf(start));
}

class CollectiveWaits {
 public:
  CollectiveWaits(trace::Slices& slices, GraphWriter& graph);

  // All workers call it once the slice is matched.
  void exchange(const Matching& matching);
  // Of the part that this worker's rank at `index` ends in the slice; null if it needed nobody.
  const Prerequisite* causeOf(std::size_t index, std::uint32_t part) const {
    const std::vector<const Prerequisite*>& causes = causes_[index];
    return part < causes.size() ? causes[part] : nullptr;
  }

 private:
  using Instance = trace::CollectiveInstance<Stamp>;
  using Arrivals = std::vector<const Instance::Arrival*>;

  struct Answer {
    Prerequisite cause;
    Rank rank;
    std::uint32_t part;
  };

  // The causes of those who need the first one, two and so on of some arrivals.
  void chain(const Arrivals& arrivals, std::vector<Prerequisite>& causes);
  Prerequisite join(const Arrivals& arrivals);
  const Prerequisite& ofThoseWhoCameBy(const Instance& instance, std::size_t count);
  void answer(const Instance& instance, const Instance::Departure& departure);
  void answerAmongMembers(const Instance& instance, const Instance::Departure& departure, bool lowerRanks);
  void tell(const Instance::Departure& departure, const Prerequisite& cause);
  std::size_t localRank(trace::CommunicatorId communicator, Rank rank);

  trace::Slices& slices_;
  GraphWriter& graph_;
  support::Mailbox<Answer> answers_;
  std::vector<std::vector<const Prerequisite*>> causes_;                                   // by rank and part
  absl::flat_hash_map<std::uint32_t, absl::flat_hash_map<Rank, std::size_t>> localRanks_;  // by group
  // Of the collective at hand, each empty until a member needs it.
  std::optional<const Instance::Arrival*> root_;
  std::optional<Prerequisite> ofAll_;
  std::vector<Prerequisite> byTime_;
  std::vector<Prerequisite> byRank_;
  Arrivals members_;  // by their ranks in the communicator; null for those who have not come
  Arrivals chosen_;
};

}  // namespace mpitap::analysis
