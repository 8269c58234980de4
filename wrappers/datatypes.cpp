#include "wrappers/datatypes.h"

#include "wrappers/bind.h"

namespace mpitap::wrappers {
namespace {

// These forget the type also where the call is not recorded, as when a Fortran binding makes a type for an
// array section. They stay local functions, which may be excluded.
template <class Name>
int forgetting(MPI_Datatype* type) {
  if (type != nullptr) Datatypes::forget(*type);
  return Wrapper<Name::kId, Style::Plain, decltype(kTimedOnly), typename Name::Type>::calledFrom(
      type, MPITAP_CALLER);
}

}  // namespace

std::uint64_t Datatypes::askSize(MPI_Datatype type) {
  MPI_Count size = 0;
  pmpi<Mpi::Type_size_x>(type, &size);
  if (size <= 0) return 0;
  MPI_Count begin = 0;
  MPI_Count extent = 0;
  pmpi<Mpi::Type_get_true_extent_x>(type, &begin, &extent);
  return static_cast<std::uint64_t>(size) | (extent > size ? kHasGaps : 0);
}

std::uint64_t Datatypes::findSize(MPI_Datatype type) {
  if (!looksValid(type, MPI_DATATYPE_NULL)) return 0;
  for (std::size_t choice = 1; choice < kPlaces; ++choice) {
    if (const Known& place = placeOf(type, choice); place.holds(type)) return place.size;
  }
  const std::uint64_t size = askSize(type);
  for (std::size_t choice = (size & kHasGaps) != 0 ? 1 : 0; size != 0 && choice < kPlaces; ++choice) {
    Known& place = placeOf(type, choice);
    std::uint64_t free = Known::kFree;
    if (place.handle != free || !place.handle.compare_exchange_strong(free, Known::kBeingFilled)) continue;
    place.size.store(size, std::memory_order_relaxed);
    place.handle.store(bitsOf(type), std::memory_order_release);
    break;
  }
  return size;
}

std::uint64_t Datatypes::findBytes(std::uint64_t count, MPI_Datatype type) {
  const std::uint64_t size = findSize(type);
  const std::uint64_t bytes = count * (size & ~kHasGaps);
  if ((size & kHasGaps) != 0) withGaps.fetch_add(bytes, std::memory_order_relaxed);
  return bytes;
}

void Datatypes::forget(MPI_Datatype type) {
  for (std::size_t choice = 0; choice < kPlaces; ++choice) {
    if (Known& place = placeOf(type, choice); place.holds(type)) place.handle = Known::kFree;
  }
}

// A commit covers a handle whose earlier type was freed unseen.
void bindDatatypes(Bindings& bindings) {
  bindings[Mpi::Type_free::kId].wrapper = reinterpret_cast<void*>(&forgetting<Mpi::Type_free>);
  bindings[Mpi::Type_commit::kId].wrapper = reinterpret_cast<void*>(&forgetting<Mpi::Type_commit>);
}

}  // namespace mpitap::wrappers
