// Making, naming and freeing communicators.
#include "wrappers/constructors.h"

#include <string_view>

#include "support/in_job/hashing.h"
#include "wrappers/traffic.h"

namespace mpitap::wrappers {

using journal::CollectiveKind;
using recorder::slowPath;
using support::mixed;

Construction::Construction(Call& call, MPI_Comm parent, bool request)
    : call_(call), parent_(communicatorOf(parent)) {
  if (parent_ == nullptr) return;

  pending_ = call.begin(CollectiveBytes(*parent_, parent, CollectiveKind::CreateCommunicator, request).event);
}

int Construction::finish(int result, const MPI_Comm* created, const Lineage& lineage) {
  const Communicator* added = nullptr;
  if (result == MPI_SUCCESS && *created != MPI_COMM_NULL) {
    slowPath([&] { added = isMpiRunning() ? addCommunicator(*created, lineage) : nullptr; });
  }
  if (added != nullptr) call_.note(journal::Created{added->id});
  return returned(call_, pending_, result);
}

int Construction::derived(int result, const MPI_Comm* created) {
  const bool ordered = parent_ != nullptr && result == MPI_SUCCESS;
  return finish(result, created, {ordered ? parent_->nextChildIdentity() : 0, parent_, ordered});
}

int Construction::joined(int result, const MPI_Comm* created, std::uint64_t seed) {
  return finish(result, created, {seed, nullptr, false});
}

int Construction::duplicated(int result, const MPI_Comm* created, const MPI_Request* request) {
  const Communicator* added = nullptr;
  if (result == MPI_SUCCESS && parent_ != nullptr)
    slowPath([&] { added = addDuplicate(*created, *parent_, parent_->nextChildIdentity()); });
  if (added != nullptr) call_.note(journal::Created{added->id});
  return request != nullptr ? started(call_, pending_, result, request) : returned(call_, pending_, result);
}

namespace {

enum Seed : std::uint64_t { kBridged = 16, kFromGroups, kConnected };

constexpr auto kDerive = [](Call& call, const auto& real, MPI_Comm parent, auto...) {
  Construction construction(call, parent);
  return construction.derived(real(), real.last());
};

constexpr auto kDuplicate = [](Call& call, const auto& real, MPI_Comm parent, auto...) {
  Construction construction(call, parent);
  return construction.duplicated(real(), real.last());
};

constexpr auto kStartDuplicate = [](Call& call, const auto& real, MPI_Comm parent, auto... rest) {
  Construction construction(call, parent, true);
  return construction.duplicated(real(), real.template argument<sizeof...(rest) - 1>(), real.last());
};

// Only the group's members call it, so it takes no place among the parent's constructors.
constexpr auto kCreateGroup = [](Call& call, const auto& real, MPI_Comm parent, MPI_Group, int tag,
                                 MPI_Comm* created) {
  const Communicator* const known = communicatorOf(parent);
  const std::uint64_t seed = mixed(known != nullptr ? ~known->identity : 0, static_cast<std::uint64_t>(tag));
  return Construction(call, MPI_COMM_NULL).joined(real(), created, seed);
};

// The tag matters only at the two leaders, so the others may pass another.
constexpr auto kBridge = [](Call& call, const auto& real, MPI_Comm local, int, MPI_Comm, int, int,
                            MPI_Comm* created) {
  Construction construction(call, local);
  return construction.joined(real(), created, kBridged);
};

template <std::size_t TagPlace>
constexpr auto kFromGroup = [](Call& call, const auto& real, auto...) {
  const int result = real();
  const char* const given = real.template argument<TagPlace>();
  const std::string_view tag = result == MPI_SUCCESS && given != nullptr ? given : "";
  const std::uint64_t seed = journal::hashBytes(std::as_bytes(std::span{tag}), kFromGroups);
  return Construction(call, MPI_COMM_NULL).joined(result, real.last(), seed);
};

constexpr auto kConnect = [](Call& call, const auto& real, const char*, MPI_Info, int, MPI_Comm local,
                             MPI_Comm* created) {
  Construction construction(call, local);
  return construction.joined(real(), created, kConnected);
};

constexpr auto kJoin = [](Call& call, const auto& real, int, MPI_Comm* created) {
  return Construction(call, MPI_COMM_NULL).joined(real(), created, kConnected);
};

constexpr auto kGetParent = [](Call&, const auto& real, MPI_Comm* parent) {
  const int result = real();
  if (result == MPI_SUCCESS) communicatorOf(*parent);
  return result;
};

// The handle stays known during the call, as attributes' callbacks may use it.
constexpr auto kFreeCommunicator = [](Call& call, const auto& real, MPI_Comm* comm) {
  Communicator* const known = comm != nullptr ? communicatorOf(*comm) : nullptr;
  if (known == nullptr) return real();
  MPI_Comm handle = *comm;
  const Pending pending =
      call.begin(CollectiveBytes(*known, handle, CollectiveKind::FreeCommunicator, false).event);
  const int result = real();
  if (result == MPI_SUCCESS) communicators.remove(handle, known);
  return returned(call, pending, result);
};

}  // namespace

void bindCommunicators(Bindings& bindings) {
  MPITAP_BIND(Comm_dup, Plain, kDuplicate);
  MPITAP_BIND(Comm_dup_with_info, Plain, kDuplicate);
  MPITAP_BIND(Comm_idup, Plain, kStartDuplicate);
  MPITAP_BIND(Comm_idup_with_info, Plain, kStartDuplicate);
  MPITAP_BIND(Comm_create, Plain, kDerive);
  MPITAP_BIND(Comm_split, Plain, kDerive);
  MPITAP_BIND(Comm_split_type, Plain, kDerive);
  MPITAP_BIND(Cart_create, Plain, kDerive);
  MPITAP_BIND(Cart_sub, Plain, kDerive);
  MPITAP_BIND(Graph_create, Plain, kDerive);
  MPITAP_BIND(Dist_graph_create, Plain, kDerive);
  MPITAP_BIND(Dist_graph_create_adjacent, Plain, kDerive);
  MPITAP_BIND(Intercomm_merge, Plain, kDerive);
  MPITAP_BIND(XComm_shrink, Plain, kDerive);
  MPITAP_BIND(Comm_create_group, Plain, kCreateGroup);
  MPITAP_BIND(Intercomm_create, Plain, kBridge);
  MPITAP_BIND(Comm_create_from_group, Plain, kFromGroup<1>);
  MPITAP_BIND(Intercomm_create_from_groups, Plain, kFromGroup<4>);
  MPITAP_BIND(Comm_accept, Plain, kConnect);
  MPITAP_BIND(Comm_connect, Plain, kConnect);
  MPITAP_BIND(Comm_join, Plain, kJoin);
  MPITAP_BIND(Comm_get_parent, Plain, kGetParent);
  MPITAP_BIND(Comm_free, Plain, kFreeCommunicator);
  MPITAP_BIND(Comm_disconnect, Plain, kFreeCommunicator);
  MPITAP_BIND(Comm_set_name, Plain, kSetName<communicatorOf>);
  MPITAP_BIND(Comm_set_info, Plain, kTimedOnly);
}

}  // namespace mpitap::wrappers
