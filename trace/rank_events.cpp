#include "trace/rank_events.h"

#include <algorithm>

namespace mpitap::trace {

RankEvents::RankEvents(const Job& job, Rank rank, const StreamOptions& options)
    : rank_(rank),
      firstLocation_(job.processes[rank].locations.front()),
      leaveOut_(options.leaveOut),
      listsAny_(leaveOut_ != nullptr && leaveOut_->listsAnyOf(rank)),
      checksum_(options.checksum),
      // All ranks may be read at once.
      sliceCalls_(options.sliceCalls != 0 ? options.sliceCalls
                                          : std::clamp<std::size_t>(16384 / job.ranks(), 16, 1024)),
      entered_(job.processes[rank].locations.size()) {
  if (job.hasJournal(rank)) reader_.emplace(job, rank, ReadOptions{.lookahead = options.lookahead});
}

const Call* RankEvents::nextSlice() {
  if (!reader_) return nullptr;
  while (!reader_->exhausted()) {
    reader_->read(kForever, sliceCalls_);
    reader_->cut(kForever);
    if (checksum_ != nullptr) checksum_->add(reader_->tables());
    const std::span<const Call> calls = reader_->tables().calls();
    next_ = calls.data();
    end_ = next_ + calls.size();
    if (next_ != end_) return next_;
  }
  remainder_ = reader_->remainder();
  reader_.reset();
  RankProblems problems;
  for (const Problem& problem : std::exchange(remainder_.problems, {})) problems.add(rank_, problem);
  problems.appendTo(remainder_.problems);
  return nullptr;
}

}  // namespace mpitap::trace
