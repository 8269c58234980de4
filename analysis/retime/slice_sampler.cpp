#include "analysis/retime/slice_sampler.h"

namespace mpitap::analysis {

SliceSampler::SliceSampler(const Scope& scope, trace::Slices& slices)
    : scope_(scope),
      slices_(slices),
      densities_(slices.group),
      lastCalls_(scope.job.locations.size()),
      expectedLength_(scope.window.overlap({scope.start, std::max(scope.start, scope.job.lifetime())})) {}

// Whether the row begins or ends a call of the thread that is neither local nor a poll.
bool SliceSampler::endsInterval(const trace::Call& call, LocationId main) const {
  if (call.location != main || !call.has(trace::Call::kBegins | trace::Call::kEnds)) return false;
  const CallSites::OfPath site = scope_.sites.ofPath(call.site);
  return !site.local && site.role != model::Role::Poll;
}

// It leaps from one such row to the last that is near enough, and so looks at few of a dense slice's.
bool SliceSampler::hasLongInterval(const trace::RankTables& tables, Time longest) {
  const LocationId main = scope_.mainThread(tables.rank);
  const auto ends = [&](const trace::Call& call) { return endsInterval(call, main); };
  Time& last = lastCalls_[main];
  const std::span calls = tables.calls();
  const auto latest = std::ranges::find_if(calls.rbegin(), calls.rend(), ends);
  if (latest == calls.rend()) return false;
  for (auto next = calls.begin(); latest->leave - last > longest;) {
    const auto far = std::ranges::upper_bound(next, latest.base(), last + longest, {}, &trace::Call::leave);
    const auto near = std::find_if(std::reverse_iterator(far), std::reverse_iterator(next), ends);
    if (near.base() == next) break;
    last = near->leave;
    next = far;
  }
  return latest->leave - std::exchange(last, latest->leave) > longest;
}

// A thread's first row ties it to the main thread, and a gap stands for nothing else.
bool SliceSampler::hasUniqueRow(const trace::RankTables& tables) {
  if (scope_.gaps.empty() && scope_.job.processes[tables.rank].locations.size() == 1) return false;
  const LocationId main = scope_.mainThread(tables.rank);
  bool any = false;
  for (const trace::Call& call : tables.calls())
    any |= call.location == main ? call.has(trace::Call::kRecording)
                                 : std::exchange(lastCalls_[call.location], 1) == 0;
  return any;
}

SliceRole SliceSampler::choose() {
  const Span counted = scope_.window.clip({scope_.start, kForever});
  const Time longest =
      counted.overlap({0, slices_.span().end}) / std::max(slicesSoFar_, kIntervalsInDenseRun);
  Density own;
  for (std::size_t index = 0; index < slices_.size(); ++index) {
    const trace::RankTables& tables = slices_[index];
    const bool hasLong = hasLongInterval(tables, longest);
    own.add(
        {tables.calls().size(), lastCalls_[scope_.mainThread(tables.rank)], hasUniqueRow(tables) || hasLong});
  }
  densities_.toAll(own);
  densities_.exchange();
  Density all;
  densities_.forEach([&](const Density& part) { all.add(part); });

  // Time after the slice's last call belongs to the slice in which the next one ends.
  const Span span = counted.clip({latest_, std::max(latest_, all.latest)});
  latest_ = std::max(latest_, all.latest);
  if (span.length() == 0 || slices_.isLast() || (calls_ += all.calls) <= kCallsKeptWhole) return {};
  ++slicesSoFar_;
  if (all.isUnique) return {};
  return {chooseAmongDense(span.begin - counted.begin, all.calls), all.calls, span.length()};
}

SliceRole::Kind SliceSampler::chooseAmongDense(Time begin, std::uint64_t calls) {
  // The run's length is only expected. So the windows begin close together, and their distance doubles.
  const Time distance = std::min(windowBegin_, std::max(begin, expectedLength_) / kLeastWindows);
  const bool isDue = callsInWindow_ == 0 || callsLeftOut_ + calls > kMostLeftOutForOne * callsInWindow_ ||
                     begin - windowBegin_ > distance;
  if (callsInWindow_ > 0 && callsInWindow_ < kCallsOfRankInWindow * scope_.job.ranks()) {
    callsInWindow_ += calls;
    return SliceRole::InWindow;
  }
  if (!isDue) {
    callsLeftOut_ += calls;
    return SliceRole::LeftOut;
  }
  windowBegin_ = begin;
  callsInWindow_ = calls;
  callsLeftOut_ = 0;
  return SliceRole::BeginsWindow;
}

}  // namespace mpitap::analysis
