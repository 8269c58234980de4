// The installed MPI's functions, as types, and the way to the real ones.
#pragma once

#include <array>

#include "recorder/sites/sites.h"
#include "wrappers/mpi_api.h"

namespace mpitap::wrappers {

using recorder::FunctionId;

template <FunctionId Id, class FunctionType>
struct Function {
  static constexpr FunctionId kId = Id;
  using Type = FunctionType;
};

// Mpi::Send stands for MPI_Send, and Mpi::XBcast_init for MPIX_Bcast_init.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
struct Mpi {
#define MPITAP_FUNCTION(member, name, profiled, id) using member = Function<id, decltype(profiled)>;
#include "declared_functions.inc"
#undef MPITAP_FUNCTION
};
#pragma GCC diagnostic pop

using Addresses = std::array<void*, MPITAP_FUNCTION_COUNT>;

// MPI's own PMPI_ functions.
inline Addresses profiledFunctions{};
// What a wrapper calls: the same, or the function's forwarder if another tool has a layer below mpitap.
inline Addresses nextFunctions{};

// Where a call would go without mpitap, by its MPI_ name and by its PMPI_ name. Either may be a layer's.
inline std::array<Addresses, 2> untracedFunctions{};
// Tells the forwarder which of the two the thread's newest call has used.
[[gnu::tls_model("initial-exec")]] inline thread_local bool cameByProfiledName = false;

// Calls MPI for mpitap's own purposes, unseen by any layer.
template <class Name>
auto pmpi(auto... arguments) {
  return reinterpret_cast<typename Name::Type*>(profiledFunctions[Name::kId])(arguments...);
}

}  // namespace mpitap::wrappers
