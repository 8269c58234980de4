// What differs between the families' binary interfaces.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "wrappers/functions.h"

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

// MPICH 4.3 has a draft of the standard ABI, with other numbers for the levels. So any level that is not
// known to be lower counts as MPI_THREAD_MULTIPLE.
inline bool isThreadMultiple() {
  int level = MPI_THREAD_SINGLE;
  pmpi<Mpi::Query_thread>(&level);
  return level != MPI_THREAD_SINGLE && level != MPI_THREAD_FUNNELED && level != MPI_THREAD_SERIALIZED;
}

// Those in which a launcher announces a rank and the job's size.
using RankVariables = std::pair<const char*, const char*>;
constexpr RankVariables kOfOpenMpi{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"};
constexpr RankVariables kOfPmi{"PMI_RANK", "PMI_SIZE"};
constexpr RankVariables kOfSlurmsPmix{"PMIX_RANK", "SLURM_STEP_NUM_TASKS"};

// Where its layout is known, the status is read directly: asking costs as much as the rest of the record.
#ifdef MPI_ABI

inline constexpr std::array kRankVariables{kOfOpenMpi, kOfPmi, kOfSlurmsPmix};

constexpr bool kExchangeFillsStatus = false;  // MPICH may be behind it

inline std::uint64_t bytesIn(const MPI_Status& status) {
  MPI_Count bytes = 0;
  pmpi<Mpi::Get_count_c>(&status, MPI_BYTE, &bytes);
  return bytes > 0 ? static_cast<std::uint64_t>(bytes) : 0;
}
inline bool isCancelled(const MPI_Status& status) {
  int cancelled = 0;
  pmpi<Mpi::Test_cancelled>(&status, &cancelled);
  return cancelled != 0;
}

#elif defined(OPEN_MPI)

inline constexpr std::array kRankVariables{kOfOpenMpi, kOfSlurmsPmix};

constexpr bool kExchangeFillsStatus = true;

inline std::uint64_t bytesIn(const MPI_Status& status) { return status._ucount; }
inline bool isCancelled(const MPI_Status& status) { return status._cancelled != 0; }

#else

inline constexpr std::array kRankVariables{kOfPmi, kOfSlurmsPmix};

// MPICH, up to 5.0 at least, leaves the status of MPI_Isendrecv's request undefined.
constexpr bool kExchangeFillsStatus = false;

inline std::uint64_t bytesIn(const MPI_Status& status) {
  return bitsOf(status.count_hi_and_cancelled) >> 1 << 32 | bitsOf(status.count_lo);
}
inline bool isCancelled(const MPI_Status& status) { return (status.count_hi_and_cancelled & 1) != 0; }

#endif

}  // namespace mpitap::wrappers
