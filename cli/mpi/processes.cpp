// The build of the command for one MPI, whose workers are the processes of MPI_COMM_WORLD.
#include "cli/common/processes.h"

#include <mpi.h>
#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <vector>

#include "cli/common/installation.h"
#include "cli/common/subcommand.h"
#include "support/outside_job/mail.h"

namespace mpitap::cli {
namespace {

// One that every process knows of.
struct SharedFailure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Some MPIs spin while they wait, and then crawl with more processes than cores.
void waitFor(std::vector<MPI_Request>& requests) {
  for (int done = 0;
       MPI_Testall(static_cast<int>(requests.size()), requests.data(), &done, MPI_STATUSES_IGNORE),
           done == 0;)
    sched_yield();
  requests.clear();
}

int askWorld(int (*question)(MPI_Comm, int*)) {
  int answer = 0;
  question(MPI_COMM_WORLD, &answer);
  return answer;
}

class World : public support::WorkerGroup {
 public:
  World()
      : WorkerGroup(askWorld(MPI_Comm_size), askWorld(MPI_Comm_rank)),
        sending_(size()),
        receiving_(size()),
        spare_(size()) {}

  void exchange(std::span<support::Parcel> parcels) override {
    for (std::size_t peer = 0; peer < size(); ++peer)
      sending_[peer] = static_cast<std::int64_t>(parcels[peer].bytes().size());
    exchangeSizes("");
    for (std::size_t peer = 0; peer < size(); ++peer) {
      if (peer == index()) continue;
      spare_[peer].clear();
      spare_[peer].extend(receiving_[peer]);
      std::swap(spare_[peer], parcels[peer]);
      start(MPI_Irecv, parcels[peer].bytes(), peer);
      start(MPI_Isend, spare_[peer].bytes(), peer);
    }
    waitFor(requests_);
  }

  // Takes this process's part in the exchange that the others are waiting in. Throws the lowest rank's
  // failure.
  void fail(const std::string& cause) {
    std::ranges::fill(sending_, kFailed);
    exchangeSizes(cause);
  }

 private:
  static constexpr std::int64_t kFailed = -1;

  void exchangeSizes(const std::string& ownFailure) {
    MPI_Ialltoall(sending_.data(), 1, MPI_INT64_T, receiving_.data(), 1, MPI_INT64_T, MPI_COMM_WORLD,
                  &requests_.emplace_back());
    waitFor(requests_);
    const auto failed = std::ranges::find(receiving_, kFailed);
    if (failed == receiving_.end()) return;
    std::string cause = ownFailure;
    cause.resize(4096);
    MPI_Bcast(cause.data(), static_cast<int>(cause.size()), MPI_CHAR,
              static_cast<int>(failed - receiving_.begin()), MPI_COMM_WORLD);
    throw SharedFailure(cause);
  }

  // MPI's counts are ints.
  void start(auto transfer, std::span<std::byte> bytes, std::size_t peer) {
    constexpr std::size_t kLargest = 1 << 30;
    for (std::size_t at = 0; at < bytes.size(); at += kLargest)
      transfer(&bytes[at], static_cast<int>(std::min(kLargest, bytes.size() - at)), MPI_BYTE,
               static_cast<int>(peer), 0, MPI_COMM_WORLD, &requests_.emplace_back());
  }

  std::vector<std::int64_t> sending_;
  std::vector<std::int64_t> receiving_;
  std::vector<support::Parcel> spare_;
  std::vector<MPI_Request> requests_;
};

World& world() {
  static World processes;
  return processes;
}

}  // namespace

support::WorkerGroup& joinProcesses(const std::optional<std::string>& /*backEndName*/) {
  if (world().size() == 1 && isOneOfMany() && launch()->rank > 0) {
    throw std::runtime_error(
        "this MPI takes each of the launcher's processes for a job of its own; choose another with --mpi");
  }
  return world();
}

int runCommand(int argc, char** argv, int (*command)(int, char**)) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  int status = kMisuse;
  try {
    try {
      const int own = command(argc, argv);
      support::barrier(world());  // a failure after the last exchange still has one to be told in
      status = own;
    } catch (const SharedFailure&) {
      throw;
    } catch (const std::exception& error) {
      world().fail(error.what());
    }
  } catch (const SharedFailure& failure) {
    if (world().leads()) say(failure.what());
  }
  MPI_Finalize();
  return status;
}

}  // namespace mpitap::cli
