#include "analysis/retime/slice_sampler.h"

namespace mpitap::analysis {

SliceSampler::SliceSampler(const Scope& scope, trace::Slices& slices)
    : scope_(scope), slices_(slices), densities_(slices.group), lastCalls_(scope.job.locations.size()) {}

Time SliceSampler::longestIn(const trace::RankTables& tables) {
  const LocationId main = scope_.mainThread(tables.rank);
  Time last = lastCalls_[main];
  Time longest = 0;
  for (const trace::Call& call : tables.calls()) {
    if (call.location != main) [[unlikely]] {
      // A thread's first row ties it to the main thread.
      if (std::exchange(lastCalls_[call.location], 1) == 0) longest = kForever;
    } else if (call.has(trace::Call::kBegins | trace::Call::kEnds)) [[likely]] {
      const CallSites::OfPath site = scope_.sites.ofPath(call.site);
      if (site.local || site.role == model::Role::Poll) continue;
      const Time end = call.has(trace::Call::kEnds) ? call.leave : call.enter;
      longest = std::max(longest, end - std::exchange(last, end));
    } else if (call.has(trace::Call::kRecording)) {
      longest = kForever;  // a gap stands for nothing else
    }
  }
  lastCalls_[main] = last;
  return longest;
}

SliceRole SliceSampler::choose() {
  Density own;
  for (std::size_t index = 0; index < slices_.size(); ++index)
    own.add({slices_[index].calls().size(), longestIn(slices_[index]),
             lastCalls_[scope_.mainThread(slices_[index].rank)]});
  densities_.toAll(own);
  densities_.exchange();
  Density all;
  densities_.forEach([&](const Density& part) { all.add(part); });

  const Span counted = scope_.window.clip({scope_.start, kForever});
  // Time after the slice's last call belongs to the slice in which the next one ends.
  const Span span = counted.clip({latest_, std::max(latest_, all.latest)});
  latest_ = std::max(latest_, all.latest);
  if (span.length() == 0 || slices_.isLast() || (calls_ += all.calls) <= kCallsKeptWhole) return {};
  const Time longestOfDense = (span.end - counted.begin) / std::max(++slicesSoFar_, kIntervalsInDenseRun);
  if (all.longest > longestOfDense) return {};
  return {chooseAmongDense(span.begin - counted.begin, all.calls), all.calls, span.length()};
}

SliceRole::Kind SliceSampler::chooseAmongDense(Time begin, std::uint64_t calls) {
  const bool isDue = callsInWindow_ == 0 || callsLeftOut_ + calls > kMostLeftOutForOne * callsInWindow_ ||
                     begin - windowBegin_ > begin / kLeastWindows;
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
