#include "analysis/waits/collective_waits.h"

#include <algorithm>

#include "model/collectives.h"

namespace mpitap::analysis {

CollectiveWaits::CollectiveWaits(trace::Slices& slices, GraphWriter& graph)
    : slices_(slices), graph_(graph), answers_(slices.group), causes_(slices.size()) {}

void CollectiveWaits::exchange(const Matching& matching) {
  answers_.forEach([&](const Answer& old) { causes_[slices_.indexOf(old.rank)].clear(); });
  matching.forEachCollective([&](const Instance& instance) {
    byTime_.clear();
    byRank_.clear();
    root_.reset();
    ofAll_.reset();
    for (const Instance::Departure& departure :
         std::span(instance.departures).subspan(instance.earlierDepartures)) {
      if (departure.completed) answer(instance, departure);
    }
  });
  answers_.exchange();
  answers_.forEach([&](const Answer& answer) {
    std::vector<const Prerequisite*>& causes = causes_[slices_.indexOf(answer.rank)];
    if (answer.part >= causes.size()) causes.resize(answer.part + 1);
    causes[answer.part] = &answer.cause;
  });
}

void CollectiveWaits::chain(const Arrivals& arrivals, std::vector<Prerequisite>& causes) {
  JoiningLane lane(graph_);
  for (const Instance::Arrival* const arrival : arrivals) {
    if (arrival != nullptr) lane.add(arrival->start);
    causes.push_back(lane.addPoint());
  }
}

Prerequisite CollectiveWaits::join(const Arrivals& arrivals) {
  JoiningLane lane(graph_);
  for (const Instance::Arrival* const arrival : arrivals) lane.add(arrival->start);
  return lane.addPoint();
}

// Usually all have come, which takes a single point.
const Prerequisite& CollectiveWaits::ofThoseWhoCameBy(const Instance& instance, std::size_t count) {
  const bool all = count == instance.arrivals.size();
  if (all ? !ofAll_ : byTime_.empty()) {
    chosen_.clear();
    for (const Instance::Arrival& arrival : instance.arrivals) chosen_.push_back(&arrival);
    all ? void(ofAll_ = join(chosen_)) : chain(chosen_, byTime_);
  }
  return all ? *ofAll_ : byTime_[count - 1];
}

void CollectiveWaits::tell(const Instance::Departure& departure, const Prerequisite& cause) {
  if (cause.last.happened())
    answers_.to(slices_.workerOf(departure.rank)) = {cause, departure.rank, departure.row};
}

// A member that left before another came did not need that one.
void CollectiveWaits::answer(const Instance& instance, const Instance::Departure& departure) {
  using enum model::Pattern;
  const model::Pattern pattern = model::infoOf(departure.kind).pattern;
  const auto& arrivals = instance.arrivals;
  const bool isRoot = departure.root == departure.rank;
  if (pattern == Prefix || pattern == Neighbours)
    return answerAmongMembers(instance, departure, pattern == Prefix);
  if (pattern == OneToAll && !isRoot) {
    if (!root_) {
      const auto root =
          std::ranges::find_if(arrivals, [](const auto& arrival) { return arrival.root == arrival.rank; });
      root_ = root == arrivals.end() ? nullptr : &*root;
    }
    const Instance::Arrival* const root = *root_;
    if (root != nullptr && departure.root >= 0 && root->start.time <= departure.time)
      tell(departure, Prerequisite::of(root->start));
  } else if (pattern == AllToAll || (pattern == AllToOne && isRoot)) {
    const auto come = std::ranges::upper_bound(arrivals, departure.time, {},
                                               [](const auto& arrival) { return arrival.start.time; }) -
                      arrivals.begin();
    if (come > 0) tell(departure, ofThoseWhoCameBy(instance, come));
  }
}

void CollectiveWaits::answerAmongMembers(const Instance& instance, const Instance::Departure& departure,
                                         bool lowerRanks) {
  const trace::Job& job = slices_.job;
  if (job.communicators[instance.communicator].otherGroup) return;
  if (byRank_.empty()) {
    members_.assign(job.groups[job.communicators[instance.communicator].group].size(), nullptr);
    for (const Instance::Arrival& arrival : instance.arrivals)
      members_[localRank(instance.communicator, arrival.rank)] = &arrival;
    chain(members_, byRank_);
  }
  chosen_.clear();
  if (lowerRanks) {
    const std::size_t lower = localRank(instance.communicator, departure.rank);
    if (lower == 0) return;
    if (byRank_[lower - 1].last.time <= departure.time) return tell(departure, byRank_[lower - 1]);
    chosen_.assign(members_.begin(), members_.begin() + static_cast<std::ptrdiff_t>(lower));
  } else if (const trace::Neighbours* const neighbours =
                 job.neighbours(instance.communicator, departure.rank)) {
    for (const std::int32_t source : neighbours->sources) {
      if (source >= 0) chosen_.push_back(members_[source]);
    }
  }
  std::erase_if(chosen_, [&](const auto* arrival) {
    return arrival == nullptr || arrival->start.time > departure.time;
  });
  if (!chosen_.empty()) tell(departure, join(chosen_));
}

std::size_t CollectiveWaits::localRank(trace::CommunicatorId communicator, Rank rank) {
  const std::uint32_t group = slices_.job.communicators[communicator].group;
  auto& places = localRanks_[group];
  if (places.empty()) {
    for (std::size_t local = 0; local < slices_.job.groups[group].size(); ++local)
      places[slices_.job.groups[group][local]] = local;
  }
  return places[rank];
}

}  // namespace mpitap::analysis
