#pragma once

#include <cstdint>

#include "wrappers/communicators.h"
#include "wrappers/operations.h"

namespace mpitap::wrappers {

// A call that makes a communicator. It is a collective on the parent, if it has one.
class Construction {
 public:
  Construction(Call& call, MPI_Comm parent, bool request = false);

  // These take MPI's result and hand it on.
  int derived(int result, const MPI_Comm* created);
  int duplicated(int result, const MPI_Comm* created, const MPI_Request* request = nullptr);
  // For a communicator whose members have no parent in common. `seed` is what they all passed.
  int joined(int result, const MPI_Comm* created, std::uint64_t seed);

 private:
  int finish(int result, const MPI_Comm* created, const Lineage& lineage);

  Call& call_;
  Communicator* parent_;

  Pending pending_;
};

}  // namespace mpitap::wrappers
