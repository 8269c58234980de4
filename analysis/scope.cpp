#include "analysis/scope.h"

#include <algorithm>

#include "trace/excerpt.h"

namespace mpitap::analysis {

Scope::Scope(const trace::Job& traced, Options asked)
    : job(traced),
      options(std::move(asked)),
      filter(options.skip),
      sites(job, filter),
      starts(trace::findRunStarts(job)),
      start(std::ranges::min(starts, {}, &trace::RunStart::time).time),
      sampled(job.ranks()) {
  narrowTo({options.from ? start + *options.from : 0, options.until ? start + *options.until : kForever});
}

bool Scope::isMain(Rank rank, const trace::SampledThread& thread) const {
  // If that one has ended, a later thread may have taken its location.
  if (starts[rank].startedMpi && thread.startedMpi) return true;
  return std::ranges::count(job.processes[rank].systemThreads,
                            std::pair(job.locations[mainThread(rank)].thread, thread.tid)) > 0;
}

void Scope::narrowTo(Span span) {
  window = span;
  if (!trace::ranToItsEnd(job)) return;
  toRead.begin = span.begin;
  if (std::ssize(job.locations) == job.ranks()) toRead.end = span.end;
}

}  // namespace mpitap::analysis
