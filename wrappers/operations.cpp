#include "wrappers/operations.h"
#include "recorder/output/output.h"

#include <unordered_map>

namespace mpitap::wrappers {
namespace {

struct Exchanges {
  std::mutex mutex;
  std::uint64_t tickets = 0;
  std::unordered_map<std::uint64_t, Sendrecv> open;
};

Exchanges& exchanges() {
  static Exchanges& instance = *new Exchanges;
  return instance;
}

}  // namespace

Pending keepSendrecv(const Sendrecv& exchange) {
  Pending pending;
  recorder::slowPath([&] {
    if (!kExchangeFillsStatus && exchange.wild) {
      recorder::output().remark(
          "exchange", "this MPI gives no status for MPI_Isendrecv, so one with a wildcard stays unmatched");
    }
    const std::lock_guard lock(exchanges().mutex);
    exchanges().open.emplace(++exchanges().tickets, exchange);
    pending = {exchanges().tickets, Pending::SendReceive};
  });
  return pending;
}

Sendrecv takeSendrecv(Pending pending) {
  const std::lock_guard lock(exchanges().mutex);
  return exchanges().open.extract(pending.id).mapped();
}

int keepPersistent(const PersistentRequest& operation, int result, const MPI_Request* request) {
  if (result != MPI_SUCCESS) return result;
  recorder::slowPath(
      [&] { persistentRequests.add(*request, std::make_unique<PersistentRequest>(operation)); });
  return result;
}

int errorClassOf(int error) {
  int errorClass = MPI_ERR_UNKNOWN;
  pmpi<Mpi::Error_class>(error, &errorClass);
  return errorClass;
}

}  // namespace mpitap::wrappers
