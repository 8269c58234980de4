#include "trace/slices.h"

#include <algorithm>

namespace mpitap::trace {
namespace {

// Enough for each rank to be worth a visit, and little enough to stay in the caches while the ranks are few.
// Among many ranks a visit costs most, but so does memory: each call in a slice takes about 500 bytes.
// The number of workers has no part in it, so that it cannot change a result.
std::size_t suitableCalls(std::size_t ranks) {
  return std::min(1024 * ranks,
                  std::max(std::clamp<std::size_t>(128 * ranks, 8 << 10, 64 << 10), 16 * ranks));
}

}  // namespace

void onWorkers(const Job& job, const std::function<void(support::WorkerGroup&)>& work) {
  if (job.processGroup().size() > 1) return work(job.processGroup());
  support::onThreads(std::min(job.threads, job.processes.size()), work);
}

std::vector<std::uint32_t> shareOut(const Job& job, const support::WorkerGroup& group) {
  if (job.processGroup().size() > 1) return job.sources().readers;
  const auto total = static_cast<double>(job.journalBytes() + job.processes.size());
  std::vector<std::uint32_t> workers;
  double before = 0;
  for (Rank rank = 0; rank < job.ranks(); ++rank) {
    const auto own = static_cast<double>(job.journalBytesOf(rank) + 1);
    workers.push_back(
        std::min(static_cast<std::size_t>((before + own / 2) / total * group.size()), group.size() - 1));
    before += own;
  }
  return workers;
}

Slices::Slices(const Job& ofJob, support::WorkerGroup& workers, const SliceOptions& options)
    : job(ofJob),
      group(workers),
      progress_(workers),
      leastCalls_(options.calls != 0 ? options.calls : suitableCalls(job.processes.size())),
      calls_(leastCalls_) {
  for (const std::uint32_t worker : shareOut(job, group)) {
    const auto rank = static_cast<Rank>(places_.size());
    places_.push_back({worker, static_cast<std::uint32_t>(readers_.size())});
    if (worker != group.index() || !job.hasJournal(rank)) continue;
    ranks_.push_back(rank);
    readers_.push_back(std::make_unique<RankReader>(job, rank, options.read));
  }
}

// A burst of calls stops a rank early, and with it the slice. The others then hold later rows, which must not
// shorten the next slices.
Slices::Progress Slices::readUntil(Time until, std::size_t kept) {
  const auto add = [](Progress& sum, const Progress& part) {
    sum = {std::min(sum.reached, part.reached), std::min(sum.earliest, part.earliest), sum.rows + part.rows,
           sum.kept + part.kept};
  };
  const std::size_t fairShare = calls_ / job.processes.size() + 1;
  Progress own{.kept = kept};
  for (std::size_t index = 0; index < size(); ++index) {
    if (!fitsCaches() && index + 2 < size()) {
      support::prefetch(readers_[index + 2].get());
      readers_[index + 1]->tables().prefetch();
    }
    RankReader* const reader = readers_[index].get();
    reader->read(until, 2 * std::clamp(reader->tables().calls().size(), fairShare, calls_ + 1));
    add(own, {reader->reached(), reader->earliest(), reader->rowsBefore(until), 0});
  }
  progress_.toAll(own);
  progress_.exchange();
  Progress all;
  progress_.forEach([&](const Progress& part) { add(all, part); });
  return all;
}

bool Slices::next(std::size_t kept) {
  if (isLast()) return false;
  const Time until = span_.end + length_;
  const Progress all = readUntil(until, kept);
  const Time end = all.reached;
  span_ = {span_.end, end};
  for (const auto& reader : readers_) reader->cut(end);
  if (isLast()) return true;

  calls_ = std::max(leastCalls_, 2 * all.kept);
  const double busy = static_cast<double>(std::min(end, until) - std::min({all.earliest, end, until}));
  const double wanted = static_cast<double>(calls_) / static_cast<double>(all.rows + 1);
  if (busy > 0) length_ = std::max<Time>(toTime(busy * std::min(wanted, 4.0)), 1);
  return true;
}

}  // namespace mpitap::trace
