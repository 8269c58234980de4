#include "analysis/waits/critical_path.h"

#include "analysis/waits/wait_analysis.h"
#include "support/outside_job/workers.h"

namespace mpitap::analysis {

std::vector<Segment> criticalPath(const trace::Job& job, Time begin, Time end) {
  Scope scope(job, {});
  scope.narrowTo({begin, end});
  std::vector<Segment> path;
  trace::onWorkers(job, [&](support::WorkerGroup& workers) {
    WaitAnalysis analysis(scope, workers, nullptr);
    analysis.run();
    analysis.walkCriticalPath([&](const Segment& segment) {
      const Span part = scope.window.clip({segment.begin, segment.end});
      if (part.length() > 0) path.push_back({segment.location, part.begin, part.end});
    });
  });
  std::ranges::reverse(path);
  return path;
}

Crossings::Crossings(const Scope& scope, support::WorkerGroup& workers)
    : found_(workers),
      log_(workers.leads() ? scope.job.locations.size() : 0),
      newest_(workers.leads() ? scope.job.locations.size() : 0),
      junction_(newest_.size(), scope.toRead.end) {}

void Crossings::store() {
  found_.forEach([this](const Crossing& crossing) {
    Time& newest = newest_[crossing.location];
    if (crossing.time < newest) return;
    log_.push(crossing.location, crossing.time - newest);
    log_.push(crossing.location, crossing.cause);
    newest = crossing.time;
    junction_.add(crossing);
  });
  junction_.endSlice();
}

std::optional<Crossing> Crossings::takeLatest(LocationId location, Time notAfter) {
  while (!log_.empty(location)) {
    const Crossing crossing{newest_[location], location, static_cast<LocationId>(log_.pop(location))};
    newest_[location] -= static_cast<Time>(log_.pop(location));
    if (crossing.time <= notAfter) return crossing;
  }
  return std::nullopt;
}

void Crossings::walkBack(const Scope& scope, LocationId last, Time end,
                         const std::function<void(const Segment&)>& visit) {
  const auto startOf = [&](LocationId thread) { return scope.starts[scope.job.locations[thread].rank].time; };
  LocationId location = last;
  while (const auto crossing = takeLatest(location, end)) {
    if (crossing->time < startOf(location)) break;
    if (crossing->time < end) visit({location, crossing->time, end});
    location = crossing->cause;
    end = crossing->time;
  }
  if (const Time start = startOf(location); start < end) visit({location, start, end});
}

void PathStore::add(const Segment& segment) {
  Time& earliest = earliest_[segment.location];
  log_.push(segment.location, std::max<Time>(earliest - segment.end, 0));
  log_.push(segment.location, segment.end - segment.begin);
  earliest = segment.begin;
}

Span PathStore::take(LocationId location) {
  if (log_.empty(location)) return {kForever, kForever};
  Time& earliest = earliest_[location];
  const Span segment{earliest, earliest + static_cast<Time>(log_.pop(location))};
  earliest = segment.end + static_cast<Time>(log_.pop(location));
  return segment;
}

}  // namespace mpitap::analysis
