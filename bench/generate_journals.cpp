// Makes the journals of a ring of ranks that exchange halos, for measurements at any scale; or those
// of a job that a script describes.
#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <exception>
#include <fstream>
#include <string_view>
#include <vector>

#include "bench/journal_builder.h"
#include "bench/scripted_job.h"

namespace mpitap::bench {
namespace {

constexpr const char* kUsage =
    "usage: generate_journals DIR RANKS CALLS_PER_RANK [REQUESTS_IN_FLIGHT [HOSTS [NEIGHBOURS]]]\n"
    "       generate_journals DIR --script FILE\n";

struct Shape {
  int ranks = 0;
  std::uint64_t calls = 0;
  int inFlight = 4;
  int hosts = 1;
  int neighbours = 2;  // the nearest on either side; 26 are as many as a cell of a 3D grid has
};

// Each step posts receives, sends, and waits for all. Every tenth ends in an MPI_Allreduce.
class HaloRank {
 public:
  HaloRank(RankBuilder& builder, int rank, const Shape& shape)
      : builder_(builder),
        writer_(builder.thread().writer),
        rank_(rank),
        ranks_(shape.ranks),
        neighbours_(shape.neighbours),
        pairs_(shape.inFlight / 2),
        stepTime_(kJitter + 2 * pairs_ * kCallTime + 3 * kWaitTime) {}

  void write(std::uint64_t calls) {
    builder_.thread().call("MPI_Init", 0, kWaitTime);
    Ticks start = 2 * kWaitTime;
    for (std::uint64_t step = 0, made = 2; made < calls; ++step, start += stepTime_) {
      const std::uint64_t noise = (step * 0x9e3779b97f4a7c15 + rank_) * 0xbf58476d1ce4e5b9 >> 40;
      exchange(start + noise % kJitter, start + stepTime_ - 2 * kWaitTime + noise / kJitter % kJitter);
      made += 2 * pairs_ + 1;
      if (step % 10 != 9) continue;
      writer_.enter(allreduce_, start + stepTime_ - kWaitTime + noise % (kWaitTime / 4));
      writer_.write(journal::Collective{0, kWorldObject, journal::kNobody, 8, 8, 8,
                                        journal::CollectiveKind::Allreduce});
      writer_.leave(start + stepTime_ - kCallTime);
      ++made;
    }
    builder_.thread().call("MPI_Finalize", start, start + kWaitTime);
  }

 private:
  static constexpr Ticks kCallTime = 100;
  static constexpr Ticks kJitter = 500;
  static constexpr Ticks kWaitTime = 1000;
  static constexpr std::uint64_t kBytes = 4096;

  int neighbour(int distance) const { return (rank_ + distance % ranks_ + ranks_) % ranks_; }

  void exchange(Ticks time, Ticks end) {
    requests_.clear();
    for (int i = 0; i < 2 * pairs_; ++i, time += kCallTime) {
      const bool sending = i >= pairs_;
      const int tag = i % pairs_ % neighbours_;
      const int distance = tag / 2 + 1;
      const journal::Envelope envelope{kWorldObject,
                                       neighbour((tag % 2 == 0) == sending ? distance : -distance), tag};
      writer_.enter(sending ? isend_ : irecv_, time);
      requests_.push_back(sending ? writer_.send(envelope, kBytes, journal::Mode::Standard, true)
                                  : writer_.post(envelope, journal::Mode::Standard, true));
      writer_.leave(time + kCallTime / 2);
    }
    writer_.enter(waitall_, time);
    for (int i = 0; i < pairs_; ++i) writer_.receivedAsPosted(requests_[i], kBytes);
    for (int i = 0; i < pairs_; ++i) writer_.completed(requests_[pairs_ + i]);
    writer_.leave(end);
  }

  RankBuilder& builder_;
  journal::EventWriter& writer_;
  int rank_;
  int ranks_;
  int neighbours_;
  int pairs_;
  Ticks stepTime_;
  journal::SiteId irecv_ = builder_.site("MPI_Irecv", 0x1000);
  journal::SiteId isend_ = builder_.site("MPI_Isend", 0x1100);
  journal::SiteId waitall_ = builder_.site("MPI_Waitall", 0x1200);
  journal::SiteId allreduce_ = builder_.site("MPI_Allreduce", 0x1300);
  std::vector<OperationId> requests_;
};

void generate(const char* folder, const Shape& shape) {
  JobBuilder job(shape.ranks, folder);
  for (int rank = 0; rank < shape.ranks; ++rank) {
    const std::int64_t index = std::int64_t{rank} * shape.hosts / shape.ranks;
    Host host{fmt::format("host-{}", index)};
    host.wallNs += index * 7919 % 1000 * 1000;  // wall clocks are up to a millisecond off
    HaloRank(job.rank(rank, host), rank, shape).write(shape.calls);
    job.rank(rank).finalize();
  }
}

}  // namespace
}  // namespace mpitap::bench

int main(int argc, char** argv) {
  mpitap::bench::Shape shape;
  const auto take = [&](int index, auto& value, int least) {
    return index >= argc || (absl::SimpleAtoi(argv[index], &value) && std::cmp_greater_equal(value, least));
  };
  const bool scripted = argc == 4 && std::string_view(argv[2]) == "--script";
  if (!scripted &&
      (argc < 4 || argc > 7 || !take(2, shape.ranks, 1) || !take(3, shape.calls, 2) ||
       !take(4, shape.inFlight, 2) || !take(5, shape.hosts, 1) || !take(6, shape.neighbours, 2))) {
    fmt::print(stderr, mpitap::bench::kUsage);
    return 2;
  }
  try {
    if (scripted) {
      std::ifstream script(argv[3]);
      mpitap::bench::writeScriptedJob(script, argv[1]);
    } else {
      mpitap::bench::generate(argv[1], shape);
    }
  } catch (const std::exception& error) {
    fmt::print(stderr, "generate_journals: {}\n", error.what());
    return 1;
  }
}
