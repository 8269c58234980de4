// Runs a job on paper, on a simple network, and writes its trace. Each function is a step of all ranks'
// program.
#pragma once

#include <optional>
#include <vector>

#include "analysis/results.h"
#include "bench/journal_builder.h"

namespace mpitap::tests {

using bench::Ticks;

constexpr Ticks kMillisecond = 1'000'000;

struct Machine {
  Ticks latency = 0;
  double timeOfByte = 0;
  Ticks timeOfCall = 0;
  Ticks samplePeriod = 0;  // 0 for no samples
};

class SimulatedJob {
 public:
  // Tells call sites apart.
  using Line = std::uint64_t;

  explicit SimulatedJob(int ranks, Machine machine = {}) : machine_(machine), built_(ranks), now_(ranks) {
    for (int rank = 0; rank < ranks; ++rank) {
      built_[rank].call("MPI_Init", 0, 0);
      built_.rank(rank).define(journal::Phase{1, "solve"});
      if (machine.samplePeriod > 0) built_.rank(rank).sampleEvery(machine.samplePeriod);
    }
  }

  int ranks() const { return static_cast<int>(now_.size()); }
  Ticks elapsed() const { return std::ranges::max(now_); }
  Ticks now(int rank) const { return now_[rank]; }
  bench::RankBuilder& rank(int number) { return built_.rank(number); }

  void spend(int rank, Ticks time, const bench::Doing& doing = {{"main"}}) {
    if (machine_.samplePeriod > 0) built_.rank(rank).samples().add(now_[rank], now_[rank] + time, doing);
    now_[rank] += time;
  }
  // In milliseconds, by rank.
  void work(const std::vector<double>& times, const bench::Doing& doing = {{"main"}}) {
    for (int rank = 0; rank < std::ssize(times); ++rank)
      spend(rank, static_cast<Ticks>(times[rank] * kMillisecond), doing);
  }

  void meet(const char* function = "MPI_Allreduce", Ticks longer = 0, std::uint64_t bytes = 8,
            Line line = 0) {
    const Ticks end = elapsed() + flightOf(bytes) + longer;
    for (int rank = 0; rank < ranks(); ++rank)
      built_[rank].collective(
          function, callUntil(rank, end, line),
          {0, 0, journal::kNobody, bytes, bytes, bytes, journal::CollectiveKind::Allreduce});
  }

  void broadcast(int root, Line line = 0) {
    const Ticks arrival = now_[root] + flightOf(8);
    for (int rank = 0; rank < ranks(); ++rank)
      built_[rank].collective("MPI_Bcast", callUntil(rank, rank == root ? 0 : arrival, line),
                              {0, 0, root, 8, 8, 8, journal::CollectiveKind::Bcast});
  }

  // The send never blocks.
  void pass(int from, int to, std::uint64_t bytes = 8, Line line = 0) {
    const Ticks arrival = now_[from] + flightOf(bytes);
    built_[from].send(callUntil(from, 0, line), to, 0, bytes);
    built_[to].receive(callUntil(to, arrival, line), from, 0, bytes);
  }

  // Each rank exchanges with those that far away on either side, and may compute meanwhile. Without `ring`,
  // ranks near the ends make fewer calls.
  void halo(int distance, std::uint64_t bytes, Line line, bool ring = true,
            const std::function<void()>& meanwhile = {}) {
    std::vector<std::vector<bench::OperationId>> sends(ranks());
    std::vector<std::vector<journal::Received>> receives(ranks());
    std::vector<Ticks> arrivals(ranks());
    for (int rank = 0; rank < ranks(); ++rank) {
      for (const int side : {0, 1}) {
        const int beyond = rank + (2 * side - 1) * distance;
        const int peer = (beyond % ranks() + ranks()) % ranks();
        if (peer != beyond && !ring) continue;
        receives[rank].push_back({built_[rank].irecv(callUntil(rank, 0, line + side), peer, 1 - side),
                                  journal::kAsPosted, journal::kAsPosted, bytes});
        arrivals[peer] = std::max(arrivals[peer], now_[rank] + flightOf(bytes));
        sends[rank].push_back(built_[rank].isend(callUntil(rank, 0, line + side), peer, side, bytes));
      }
    }
    if (meanwhile) meanwhile();
    for (int rank = 0; rank < ranks(); ++rank)
      built_[rank].wait(callUntil(rank, arrivals[rank], line), sends[rank], receives[rank]);
  }

  void markPhase(bool begins) {
    for (int rank = 0; rank < ranks(); ++rank)
      built_[rank].writer.write(journal::PhaseMark{now_[rank], begins ? 1U : 0U});
  }

  // Ends the job without MPI_Finalize.
  void kill() {
    for (int rank = 0; rank < ranks(); ++rank) {
      built_[rank].writer.publish();
      built_.rank(rank).kill();
    }
    job_.emplace(built_.finish());
  }

  // Ends the job, if it has not ended.
  const trace::Job& trace() {
    if (job_) return *job_;
    for (int rank = 0; rank < ranks(); ++rank) built_[rank].call("MPI_Finalize", now_[rank], elapsed());
    return job_.emplace(built_.finish());
  }
  const analysis::Results& analyse(analysis::Options options = {}) {
    return results_.emplace(trace(), std::move(options));
  }

 private:
  Ticks flightOf(std::uint64_t bytes) const {
    return machine_.latency + static_cast<Ticks>(machine_.timeOfByte * static_cast<double>(bytes));
  }

  bench::When callUntil(int rank, Ticks end, Line line) {
    const Ticks enter = now_[rank];
    spend(rank, std::max(enter + machine_.timeOfCall, end) - enter, {{"main", "MPI"}});
    return {enter, now_[rank], line};
  }

  Machine machine_;
  bench::JobBuilder built_;
  std::vector<Ticks> now_;
  std::optional<trace::Job> job_;
  std::optional<analysis::Results> results_;
};

}  // namespace mpitap::tests
