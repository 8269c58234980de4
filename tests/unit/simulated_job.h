// Runs a job on paper, on a simple network, and writes its trace. Each function is a step of all ranks'
// program.
#pragma once

#include <map>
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
  Ticks timeToWake = 0;    // for which a call that has waited then lacks a core
};

class SimulatedJob {
 public:
  // Tells call sites apart.
  using Line = std::uint64_t;

  explicit SimulatedJob(int ranks, Machine machine = {})
      : machine_(machine), built_(ranks), now_(ranks), pauses_(ranks) {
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
    for (int rank = 0; rank < ranks(); ++rank) {
      const bench::When when = callUntil(rank, end, line);
      if (!count(rank, function, when, 2 * bytes, journal::SkippedKind::Collectives))
        built_[rank].collective(
            function, when,
            {0, 0, journal::kNobody, bytes, bytes, bytes, journal::CollectiveKind::Allreduce});
    }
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
    const bench::When send = callUntil(from, 0, line);
    if (!count(from, "MPI_Send", send, bytes, journal::SkippedKind::Sends, to))
      built_[from].send(send, to, 0, bytes);
    const bench::When receive = callUntil(to, arrival, line);
    if (!count(to, "MPI_Recv", receive, bytes, journal::SkippedKind::Receives, from))
      built_[to].receive(receive, from, 0, bytes);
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

  // Until resume(), the rank only counts its calls in meet() and pass().
  void pause(int rank) {
    built_.rank(rank).define(journal::Note{journal::NoteKind::Paused});
    built_[rank].writer.write(journal::RecordingState{now_[rank], journal::Recording::Paused});
    pauses_[rank].isOn = true;
  }
  void resume(int rank) {
    for (const auto& [channel, calls] : std::exchange(pauses_[rank].skipped, {}))
      built_[rank].writer.write(
          journal::Skipped{{bench::kWorldObject, channel.second, 0}, calls, channel.first});
    built_[rank].writer.write(journal::RecordingState{now_[rank], journal::Recording::On});
    pauses_[rank].isOn = false;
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
  struct Pause {
    bool isOn = false;
    std::map<std::pair<journal::SkippedKind, int>, std::uint64_t> skipped;
    std::map<journal::SiteId, journal::Total*> totals;
  };

  // Returns whether the rank is paused.
  bool count(int rank, const char* function, bench::When when, std::uint64_t bytes, journal::SkippedKind kind,
             int peer = 0) {
    Pause& pause = pauses_[rank];
    if (!pause.isOn) return false;
    const journal::SiteId site = built_.rank(rank).site(function, when.address);
    journal::Total*& total = pause.totals[site];
    if (total == nullptr) total = built_[rank].store.addTotal(site, journal::Unrecorded::Paused);
    *total = {site, total->reason, total->calls + 1, total->time + when.leave - when.enter,
              total->bytes + bytes};
    ++pause.skipped[{kind, peer}];
    return true;
  }

  Ticks flightOf(std::uint64_t bytes) const {
    return machine_.latency + static_cast<Ticks>(machine_.timeOfByte * static_cast<double>(bytes));
  }

  bench::When callUntil(int rank, Ticks end, Line line) {
    const Ticks enter = now_[rank];
    spend(rank, std::max(enter + machine_.timeOfCall, end) - enter, {{"main", "MPI"}});
    if (end > enter && machine_.timeToWake > 0)
      spend(rank, machine_.timeToWake, {{"main", "MPI"}, journal::ThreadState::NoCore});
    return {enter, now_[rank], line};
  }

  Machine machine_;
  bench::JobBuilder built_;
  std::vector<Ticks> now_;
  std::vector<Pause> pauses_;
  std::optional<trace::Job> job_;
  std::optional<analysis::Results> results_;
};

}  // namespace mpitap::tests
