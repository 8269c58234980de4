#include "wrappers/operations.h"

namespace mpitap::wrappers {

int standing(const Standing& operation, int result, const MPI_Request* request) {
  if (result != MPI_SUCCESS) return result;
  collectors::housekeeping([&] { standingRequests.add(*request, std::make_unique<Standing>(operation)); });
  return result;
}

int errorClassOf(int error) {
  int errorClass = MPI_ERR_UNKNOWN;
  pmpi<Mpi::Error_class>(error, &errorClass);
  return errorClass;
}

}  // namespace mpitap::wrappers
