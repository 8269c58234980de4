#include <gmock/gmock.h>

#include <cmath>
#include <filesystem>
#include <random>

#include "bench/journal_builder.h"
#include "rank_stream.h"
#include "trace/consistency.h"

namespace mpitap::trace {
namespace {

using journal::Ticks;

// A rank on each host. Each host's clock is seconds off and drifts. Messages take 1 us or more.
class Cluster {
 public:
  static constexpr Time kRound = 10'000'000;

  Cluster(int hosts, unsigned seed, double drift) : built(hosts), hosts_(hosts), random_(seed) {
    for (int rank = 0; rank < hosts; ++rank) {
      bench::Host host{"host" + std::to_string(rank)};
      host.wallNs += static_cast<std::int64_t>(random_() % 5'000'000'000);
      rates_.push_back(1 + std::uniform_real_distribution(-drift, drift)(random_));
      built.rank(rank, host);
    }
  }

  // Each rank sends to the one at this distance.
  void shift(int distance) {
    for (int rank = 0; rank < hosts_; ++rank)
      built[rank].send({ticks(rank, now_), ticks(rank, now_ + 100)}, (rank + distance + hosts_) % hosts_, 0,
                       8);
    for (int rank = 0; rank < hosts_; ++rank)
      built[rank].receive({ticks(rank, now_ + 200), arrival(rank)}, (rank - distance + hosts_) % hosts_, 0,
                          8);
    now_ += kRound;
  }

  void collective(CollectiveKind kind) {
    for (int rank = 0; rank < hosts_; ++rank)
      built[rank].collective("MPI_Collective", {ticks(rank, now_), arrival(rank)},
                             {.block = 8, .kind = kind});
    now_ += kRound;
  }

  bench::JobBuilder built;

 private:
  Ticks ticks(int rank, Time time) const {
    return static_cast<Ticks>(static_cast<double>(time) * rates_[rank]);
  }
  Ticks arrival(int rank) {
    return ticks(rank, now_ + 1000 + static_cast<Time>(random_() % (1U << random_() % 18)));
  }

  int hosts_;
  std::mt19937_64 random_;
  std::vector<double> rates_;
  Time now_ = kRound;
};

bool arrivesEarly(const Job& job) {
  const Consistency found = checkConsistency(job, Strictness::Unrecorded);
  return std::ranges::any_of(
      found.problems, [](const Problem& p) { return p.text.find("before the send") != std::string::npos; });
}

// All ranks truly begin each round at one instant. Returns how far apart the job puts them, at most.
Time spread(const Job& job) {
  std::vector<std::vector<Time>> starts(job.ranks());
  for (Rank rank = 0; rank < job.ranks(); ++rank) {
    RankStream stream(job, rank);
    while (const Event* const event = stream.next()) {
      if (std::holds_alternative<Send>(event->what) || std::holds_alternative<Collective>(event->what))
        starts[rank].push_back(event->time);
    }
  }
  Time most = 0;
  for (const std::vector<Time>& own : starts) {
    for (std::size_t round = 0; round < own.size(); ++round)
      most = std::max(most, std::abs(own[round] - starts[0][round]));
  }
  return most;
}

double uncertaintyOf(const Job& job) {
  return std::ranges::max(job.clocks(), {}, &ClockCorrection::uncertainty).uncertainty;
}

TEST(Alignment, FindsOffsetAndDriftFromMessagesWithinTheStatedUncertainty) {
  for (unsigned seed = 0; seed < 8; ++seed) {
    Cluster cluster(2 + static_cast<int>(seed * seed / 3), seed, seed % 2 == 0 ? 1e-4 : 1e-2);
    for (int round = 0; round < 100; ++round) cluster.shift(round % 2 == 0 ? 1 : -1);
    const Job job(cluster.built.finish());
    EXPECT_FALSE(arrivesEarly(job)) << seed;
    EXPECT_LE(spread(job), uncertaintyOf(job)) << seed;
    EXPECT_LT(uncertaintyOf(job), 2000 * job.ranks()) << seed;
    EXPECT_TRUE(arrivesEarly(Job(cluster.built.folder(), {.alignClocks = false}))) << seed;
  }
}

TEST(Alignment, SolvesARingWhoseMessagesGoOneWay) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    Cluster cluster(3 + 4 * static_cast<int>(seed), seed, 1e-4);
    for (int round = 0; round < 60; ++round) cluster.shift(1);
    EXPECT_FALSE(arrivesEarly(Job(cluster.built.finish()))) << seed;
  }
}

TEST(Alignment, NeedsOnlyCollectives) {
  for (const bool rooted : {false, true}) {
    Cluster cluster(6, 1, 1e-4);
    for (int round = 0; round < 50; ++round) {
      cluster.collective(rooted ? CollectiveKind::Bcast : CollectiveKind::Allreduce);
      cluster.collective(rooted ? CollectiveKind::Reduce : CollectiveKind::Barrier);
    }
    EXPECT_LT(spread(Job(cluster.built.finish())), 1000) << rooted;
  }
}

TEST(Alignment, SaysWhenNothingBoundsAClock) {
  Cluster cluster(2, 1, 0);
  cluster.collective(CollectiveKind::Bcast);
  EXPECT_THAT(
      Job(cluster.built.finish()).problems,
      testing::ElementsAre(testing::Field(&Problem::text, testing::HasSubstr("do not go both ways"))));
}

TEST(Alignment, IsKeptUntilTheJournalsChange) {
  Cluster cluster(3, 1, 1e-4);
  for (int round = 0; round < 100; ++round) cluster.shift(round % 2 == 0 ? 1 : -1);
  const std::filesystem::path& folder = cluster.built.finish();
  const Job read(folder);

  // A file of the same size that holds no events to align by.
  const std::string events = journal::eventsPath(journal::journalFolder(folder), 1, 0);
  const std::uintmax_t size = std::filesystem::file_size(events);
  std::filesystem::resize_file(events, 0);
  std::filesystem::resize_file(events, size);
  const Job kept(folder);
  for (Rank rank = 1; rank < 3; ++rank) {
    EXPECT_EQ(kept.clocks()[rank].offset, read.clocks()[rank].offset);
    EXPECT_EQ(kept.clocks()[rank].drift, read.clocks()[rank].drift);
  }
  std::filesystem::resize_file(events, 0);
  EXPECT_LT(Job(folder).clocks()[1].uncertainty, 0);
}

}  // namespace
}  // namespace mpitap::trace
