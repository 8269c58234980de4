// The live communicators. Each has an identity that all its members work out alike, with no message.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <tuple>

#include "journal/format/definitions.h"
#include "recorder/process.h"
#include "recorder/thread/call.h"
#include "support/in_job/hashing.h"
#include "wrappers/groups.h"
#include "wrappers/handle_map.h"

namespace mpitap::wrappers {

struct Communicator {
  journal::ObjectId id = 0;
  int peers = 0;  // the size of the group that its ranks refer to
  int rank = 0;
  Group local;
  Group remote;
  std::uint64_t identity = 0;
  MPI_Op lastOp{};  // of its latest reduction
  journal::Operator lastOperator = journal::Operator::User;
  std::atomic<std::uint64_t> children = 0;
  std::unique_ptr<journal::Topology> topology;
  std::uint32_t persistentCollectives = 0;  // made so far
  using PartitionedCounts = std::map<std::tuple<bool, int, int>, std::uint32_t>;
  std::unique_ptr<PartitionedCounts> partitioned;  // requests made so far, by direction, peer and tag

  // From a pool: scattered among MPI's own large objects, thousands of them would each miss the cache.
  static void* operator new(std::size_t size);
  static void operator delete(void* memory, std::size_t size);

  bool isInter() const { return remote.id != 0; }
  bool hasPeer(int peer) const { return static_cast<unsigned>(peer) < static_cast<unsigned>(peers); }

  // For a constructor that is collective over this communicator. All members call those in one order, so
  // it is taken when the call succeeds, not when its request completes.
  std::uint64_t nextChildIdentity() { return support::mixed(identity, children++); }
  // For a new partitioned request; see journal::Sequence.
  std::uint32_t nextPartitionedSeries(bool sending, int peer, int tag);
  // Defines it in the journal at the first use.
  const journal::Topology* topologyOf(MPI_Comm handle);
};

// Where a new communicator comes from.
struct Lineage {
  std::uint64_t seed;  // the same in all members
  const Communicator* parent;
  bool ordered;  // the seed is unique; if not, those with the same seed and members are numbered
};

inline constinit HandleMap<Communicator> communicators;
inline Communicator* worldCommunicator = nullptr;  // also in the map; most calls need no look-up

journal::ObjectId newObjectId();

// The handler of a *_set_name function. `Find` gives the handle's object, or null.
template <auto Find>
constexpr auto kSetName = [](auto& /*call*/, const auto& real, auto handle, const char* name) {
  const int result = real();
  if (const auto* const object = result == MPI_SUCCESS ? Find(handle) : nullptr)
    recorder::slowPath([&] { recorder::process().defineForEvents(journal::Name{object->id, name}); });
  return result;
};

// These three belong inside slowPath().
void addPredefinedCommunicators(int rank, int size);
Communicator* addCommunicator(MPI_Comm handle, const Lineage& lineage);
// Asks MPI nothing about the handle, which may not be usable yet.
Communicator* addDuplicate(MPI_Comm handle, const Communicator& parent, std::uint64_t identity);

[[gnu::cold]] Communicator* adoptCommunicator(MPI_Comm handle);

// Null if the handle is not valid.
inline Communicator* communicatorOf(MPI_Comm handle) {
  Communicator* const known = handle == MPI_COMM_WORLD ? worldCommunicator : communicators.find(handle);
  return known != nullptr ? known : adoptCommunicator(handle);
}

}  // namespace mpitap::wrappers
