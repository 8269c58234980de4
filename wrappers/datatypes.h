// How many bytes a count of some datatype is.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "support/in_job/hashing.h"
#include "wrappers/abi.h"

namespace mpitap::wrappers {

// Remembers each type's size from its first use until its handle may mean another type.
class Datatypes {
 public:
  static std::uint64_t bytesOf(std::uint64_t count, MPI_Datatype type) {
    const Known& first = placeOf(type, 0);
    return first.holds(type) ? count * first.size.load(std::memory_order_relaxed) : findBytes(count, type);
  }

  // Of all that bytesOf() has returned, those in types with gaps, which MPI has to pack.
  static std::uint64_t bytesWithGaps() { return withGaps.load(std::memory_order_relaxed); }

  static void forget(MPI_Datatype type);

 private:
  static constexpr int kBits = 11;
  static constexpr std::size_t kPlaces = 4;  // that a handle may take; if others have them all, MPI is asked
  // It marks the size of a type with gaps. Those never take their first place, so only they are counted.
  static constexpr std::uint64_t kHasGaps = std::uint64_t{1} << 63;

  // A place stays with its type until that is forgotten, so that no thread reads another type's size.
  struct Known {
    static constexpr std::uint64_t kFree = 0;
    static constexpr std::uint64_t kBeingFilled = ~kFree;

    std::atomic<std::uint64_t> handle;
    std::atomic<std::uint64_t> size;

    bool holds(MPI_Datatype type) const { return handle.load(std::memory_order_acquire) == bitsOf(type); }
  };

  static Known& placeOf(MPI_Datatype type, std::size_t choice) {
    return known[support::slotOf(bitsOf(type), kBits) ^ choice];
  }
  static std::uint64_t askSize(MPI_Datatype type);
  static std::uint64_t findSize(MPI_Datatype type);
  static std::uint64_t findBytes(std::uint64_t count, MPI_Datatype type);

  static inline std::array<Known, 1 << kBits> known{};
  static inline std::atomic<std::uint64_t> withGaps = 0;
};

// With no elements the type is not looked at, as it may be anything.
inline std::uint64_t bytesOf(std::int64_t count, MPI_Datatype type) {
  return count > 0 ? Datatypes::bytesOf(static_cast<std::uint64_t>(count), type) : 0;
}

}  // namespace mpitap::wrappers
