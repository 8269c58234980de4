#include "wrappers/communicators.h"

#include <algorithm>
#include <memory_resource>
#include <unordered_map>

#include "recorder/output/output.h"
#include "recorder/process.h"
#include "recorder/thread/call.h"
#include "recorder/thread/recorder.h"
#include "support/in_job/hashing.h"
#include "wrappers/functions.h"

namespace mpitap::wrappers {
namespace {

using recorder::output;
using support::mixed;

constexpr std::uint64_t kSelfSeed = 2;
constexpr std::uint64_t kAdoptedSeed = 3;

std::pmr::memory_resource& communicatorPool() {
  static auto& pool = *new std::pmr::unsynchronized_pool_resource;
  return pool;
}

std::mutex poolMutex;

Group takeGroup(MPI_Group handle) {
  const Group group = groupOf(handle);
  pmpi<Mpi::Group_free>(&handle);
  return group;
}

std::uint64_t numbered(std::uint64_t seed) {
  static std::mutex mutex;
  static auto& counts = *new std::unordered_map<std::uint64_t, std::uint64_t>;
  const std::lock_guard lock(mutex);
  return mixed(seed, counts[seed]++);
}

Communicator* add(MPI_Comm handle, std::uint64_t identity, const Communicator* parent, int rank, Group local,
                  Group remote) {
  auto added = std::make_unique<Communicator>();
  added->id = newObjectId();
  added->peers = remote.id != 0 ? remote.size : local.size;
  added->rank = rank;
  added->local = local;
  added->remote = remote;
  added->identity = identity;
  const journal::Communicator definition{added->id, identity, parent != nullptr ? parent->id : 0, local.id,
                                         remote.id};
  parent == nullptr ? output().define(definition) : recorder::process().defineForEvents(definition);
  return communicators.add(handle, std::move(added));
}

journal::Topology askTopology(MPI_Comm handle, int rank) {
  journal::Topology found{};
  int kind = MPI_UNDEFINED;
  pmpi<Mpi::Topo_test>(handle, &kind);
  int count = 0;
  if (kind == MPI_CART) {
    pmpi<Mpi::Cartdim_get>(handle, &count);
    found.sources.resize(std::size_t{2} * count);
    for (int axis = 0; axis < count; ++axis) {
      int* const pair = &found.sources[std::size_t{2} * axis];
      pmpi<Mpi::Cart_shift>(handle, axis, 1, pair, pair + 1);
    }
    found.destinations = found.sources;
  } else if (kind == MPI_GRAPH) {
    pmpi<Mpi::Graph_neighbors_count>(handle, rank, &count);
    found.sources.resize(count);
    if (count > 0) pmpi<Mpi::Graph_neighbors>(handle, rank, count, found.sources.data());
    found.destinations = found.sources;
  } else if (kind == MPI_DIST_GRAPH) {
    int out = 0;
    int weighted = 0;
    pmpi<Mpi::Dist_graph_neighbors_count>(handle, &count, &out, &weighted);
    found.sources.resize(count + 1);  // never a null pointer
    found.destinations.resize(out + 1);
    std::vector<int> weights(std::max(count, out) + 1);
    pmpi<Mpi::Dist_graph_neighbors>(handle, count, found.sources.data(), weights.data(), out,
                                    found.destinations.data(), weights.data());
    found.sources.pop_back();
    found.destinations.pop_back();
  }
  std::ranges::replace(found.sources, MPI_PROC_NULL, journal::kNobody);
  std::ranges::replace(found.destinations, MPI_PROC_NULL, journal::kNobody);
  return found;
}

bool mayThreadsOverlap() { return isThreadMultiple() || recorder::Call::hasOtherThreads(); }

void ignoreError(MPI_Comm* /*comm*/, int* /*code*/, ...) {}  // NOLINT(cert-dcl50-cpp): as MPI declares it

// Whether a handle that was freed has since been given out by a call that is not recorded. If not, the
// program is about to get an error, and the question must not run an error handler too.
bool isInUseAgain(MPI_Comm handle) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  int initialized = 0;
  int finalized = 0;
  pmpi<Mpi::Initialized>(&initialized);
  pmpi<Mpi::Finalized>(&finalized);
  // Errors with no valid communicator go to the first before MPI 4, and to the second since.
  std::vector<std::pair<MPI_Comm, MPI_Errhandler>> silenced;
  if (initialized != 0 && finalized == 0) silenced = {{MPI_COMM_WORLD, {}}, {MPI_COMM_SELF, {}}};
  if (!silenced.empty() && mayThreadsOverlap()) {  // another thread's error would miss its handler
    output().lose(
        "a freed communicator's handle was used again, and those calls' messages are missing: under "
        "MPI_THREAD_MULTIPLE, mpitap cannot ask whether an unrecorded call has given it out anew");
    return false;
  }
  for (auto& [comm, handler] : silenced) {
    // Not MPI_ERRORS_RETURN, whose number means MPI_ERRORS_ABORT in MPICH 4.3's draft of the standard ABI.
    MPI_Errhandler silent = MPI_ERRHANDLER_NULL;
    pmpi<Mpi::Comm_create_errhandler>(&ignoreError, &silent);
    pmpi<Mpi::Comm_get_errhandler>(comm, &handler);
    pmpi<Mpi::Comm_set_errhandler>(comm, silent);
    pmpi<Mpi::Errhandler_free>(&silent);
  }
  int rank = 0;
  const bool valid = pmpi<Mpi::Comm_rank>(handle, &rank) == MPI_SUCCESS;
  for (auto& [comm, handler] : silenced) {
    pmpi<Mpi::Comm_set_errhandler>(comm, handler);
    pmpi<Mpi::Errhandler_free>(&handler);
  }
  return valid;
}

}  // namespace

void* Communicator::operator new(std::size_t size) {
  const std::lock_guard lock(poolMutex);
  return communicatorPool().allocate(size);
}

void Communicator::operator delete(void* memory, std::size_t size) {
  const std::lock_guard lock(poolMutex);
  communicatorPool().deallocate(memory, size);
}

journal::ObjectId newObjectId() {
  static std::atomic<journal::ObjectId> last = 0;
  return ++last;
}

std::uint32_t Communicator::nextPartitionedSeries(bool sending, int peer, int tag) {
  static std::mutex mutex;
  std::uint32_t series = 0;
  recorder::slowPath([&] {
    const std::lock_guard lock(mutex);
    if (!partitioned) partitioned = std::make_unique<PartitionedCounts>();
    series = ++(*partitioned)[{sending, peer, tag}];
  });
  return series;
}

const journal::Topology* Communicator::topologyOf(MPI_Comm handle) {
  if (topology) return topology.get();
  recorder::slowPath([&] {
    topology = std::make_unique<journal::Topology>(askTopology(handle, rank));
    topology->communicator = id;
    recorder::process().defineForEvents(*topology);
  });
  return topology.get();
}

void addPredefinedCommunicators(int rank, int size) {
  worldCommunicator = add(MPI_COMM_WORLD, journal::kWorldIdentity, nullptr, rank, worldGroup(size), {});
  output().define(journal::Name{worldCommunicator->id, "MPI_COMM_WORLD"});
  output().define(
      journal::Name{addCommunicator(MPI_COMM_SELF, {kSelfSeed, nullptr, true})->id, "MPI_COMM_SELF"});
}

Communicator* addCommunicator(MPI_Comm handle, const Lineage& lineage) {
  int rank = 0;
  int isInter = 0;
  MPI_Group group = MPI_GROUP_NULL;
  pmpi<Mpi::Comm_rank>(handle, &rank);
  pmpi<Mpi::Comm_test_inter>(handle, &isInter);
  pmpi<Mpi::Comm_group>(handle, &group);
  const Group local = takeGroup(group);
  if (isInter != 0) pmpi<Mpi::Comm_remote_group>(handle, &group);
  const Group remote = isInter != 0 ? takeGroup(group) : Group{};
  // A sum, as the two sides of an intercommunicator see the groups the other way round.
  const std::uint64_t seed = mixed(lineage.seed, local.members + remote.members);
  return add(handle, lineage.ordered ? seed : numbered(seed), lineage.parent, rank, local, remote);
}

Communicator* addDuplicate(MPI_Comm handle, const Communicator& parent, std::uint64_t identity) {
  return add(handle, identity, &parent, parent.rank, parent.local, parent.remote);
}

// One that no recorded call made, such as a spawned job's parent.
Communicator* adoptCommunicator(MPI_Comm handle) {
  Communicator* adopted = nullptr;
  if (!looksValid(handle, MPI_COMM_NULL)) return nullptr;
  recorder::slowPath([&] {
    if (isMpiRunning() && (!communicators.remembers(handle) || isInUseAgain(handle)))
      adopted = addCommunicator(handle, {kAdoptedSeed, nullptr, false});
  });
  return adopted;
}

}  // namespace mpitap::wrappers
