// A job's tables, one slice of time after another. Each worker has those of its own share of the ranks, and
// all cut their slices at the same times. Memory grows with a slice and with what is open at once.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "support/outside_job/mail.h"
#include "trace/read/rank_reader.h"

namespace mpitap::trace {

// Runs `work` on each of the job's processes or, if it has only this one, on each of its cores.
void onWorkers(const Job& job, const std::function<void(support::WorkerGroup&)>& work);

// The same, and returns what `work` gave in this process's first thread.
template <class Work>
auto fromWorkers(const Job& job, const Work& work) {
  std::optional<std::invoke_result_t<Work, support::WorkerGroup&>> result;
  onWorkers(job, [&](support::WorkerGroup& workers) {
    auto own = work(workers);
    if (workers.leads() || &workers == &job.processGroup()) result.emplace(std::move(own));
  });
  return std::move(*result);
}

// By rank, the worker that reads it. Neighbours stay together, as most messages go between them.
std::vector<std::uint32_t> shareOut(const Job& job, const support::WorkerGroup& group);

struct SliceOptions {
  ReadOptions read = {};
  std::size_t calls = 0;  // in a slice, of all ranks together and roughly; 0 takes what suits the job
};

class Slices {
 public:
  Slices(const Job& ofJob, support::WorkerGroup& workers, const SliceOptions& options = {});

  // Returns false after the last slice. `kept` is how many operations this worker holds on to between slices:
  // slices grow with them, so that going through them each time costs no more than the slice does.
  bool next(std::size_t kept = 0);
  Span span() const { return span_; }
  // Otherwise a rank's rows have left them by its next turn; see support/outside_job/prefetch.h.
  bool fitsCaches() const { return size() <= 256; }
  bool isLast() const { return span_.end == kForever; }

  // This worker's ranks, lowest first. One without a journal is nobody's.
  std::size_t size() const { return readers_.size(); }
  RankTables& operator[](std::size_t index) { return readers_[index]->tables(); }
  Remainder remainder(std::size_t index) const { return readers_[index]->remainder(); }
  const CountedOperations& counted(std::size_t index) const { return readers_[index]->counted(); }
  bool skippedItsStart(std::size_t index) const { return readers_[index]->skippedItsStart(); }
  const std::vector<Rank>& ranks() const { return ranks_; }
  // Frees the tables. Only what follows may be used afterwards, and ranks().
  void close() { readers_.clear(); }
  std::uint32_t workerOf(Rank rank) const { return places_[rank].worker; }
  std::uint32_t indexOf(Rank rank) const { return places_[rank].index; }

  const Job& job;
  support::WorkerGroup& group;

 private:
  struct Place {
    std::uint32_t worker;
    std::uint32_t index;
  };
  struct Progress {
    Time reached = kForever;
    Time earliest = kForever;
    std::size_t rows = 0;
    std::size_t kept = 0;
  };

  Progress readUntil(Time until, std::size_t kept);

  std::vector<Place> places_;
  std::vector<Rank> ranks_;
  std::vector<std::unique_ptr<RankReader>> readers_;
  support::Mailbox<Progress> progress_;
  std::size_t leastCalls_;
  std::size_t calls_;
  Span span_;
  Time length_ = 1000;  // a guess at how long the job takes for that many calls
};

}  // namespace mpitap::trace
