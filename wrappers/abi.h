// What differs between the two families' binary interfaces.
#pragma once

#include <cstdint>
#include <type_traits>

#include "wrappers/mpi_api.h"

namespace mpitap::wrappers {

template <class Handle>
std::uint64_t bitsOf(Handle handle) {
  if constexpr (std::is_pointer_v<Handle>) {
    return reinterpret_cast<std::uintptr_t>(handle);
  } else {
    return static_cast<std::uint32_t>(handle);
  }
}

// Whether MPI can be asked about a handle. A question about a bad one would run an error handler that the
// program's own call does not.
template <class Handle>
bool looksValid(Handle handle, Handle null) {
  if constexpr (std::is_pointer_v<Handle>) {
    return handle != nullptr && handle != null;
  } else {
    constexpr std::uint64_t kStorage = 0xc0000000;  // 0 in a null handle
    constexpr std::uint64_t kKindOfObject = 0x3c000000;
    return (bitsOf(handle) & kStorage) != 0 && ((bitsOf(handle) ^ bitsOf(null)) & kKindOfObject) == 0;
  }
}

// The status is read directly: MPI_Get_count would cost as much as the rest of the record.
#ifdef OPEN_MPI

constexpr const char* kRankVariable = "OMPI_COMM_WORLD_RANK";
constexpr const char* kSizeVariable = "OMPI_COMM_WORLD_SIZE";

constexpr bool kExchangeFillsStatus = true;

inline std::uint64_t bytesIn(const MPI_Status& status) { return status._ucount; }
inline bool isCancelled(const MPI_Status& status) { return status._cancelled != 0; }

#else

constexpr const char* kRankVariable = "PMI_RANK";
constexpr const char* kSizeVariable = "PMI_SIZE";

// MPICH, up to 5.0 at least, leaves the status of MPI_Isendrecv's request undefined.
constexpr bool kExchangeFillsStatus = false;

inline std::uint64_t bytesIn(const MPI_Status& status) {
  return bitsOf(status.count_hi_and_cancelled) >> 1 << 32 | bitsOf(status.count_lo);
}
inline bool isCancelled(const MPI_Status& status) { return (status.count_hi_and_cancelled & 1) != 0; }

#endif

}  // namespace mpitap::wrappers
