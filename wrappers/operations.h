// How an operation's beginning and end meet, whichever family it belongs to.
#pragma once

#include <atomic>
#include <vector>

#include "wrappers/abi.h"
#include "wrappers/bind.h"
#include "wrappers/handle_map.h"

namespace mpitap::wrappers {

using journal::Outcome;

// How a function's operation ends: with the call, with a request, or with each start of a request.
enum class Form { Blocking, Immediate, Persistent };

// What each start of a persistent request does.
struct PersistentRequest {
  enum Kind { Send, Receive, Collective } kind;
  Envelope envelope;  // of a message
  std::uint64_t bytes;
  journal::Mode mode;
  journal::Collective collective;
  std::vector<journal::PeerCounts> shares;
  journal::Sequence next;  // of a collective or partitioned request; otherwise its series is 0
};

inline constinit HandleMap<PersistentRequest> persistentRequests;

// Until then no status needs to be asked, and MPI does not fill in all of them.
inline std::atomic<bool> anyRequestCancelled = false;

// Each of the following takes MPI's result and hands it on.

inline int returned(Call& call, Pending pending, int result) {
  call.returned(pending, result == MPI_SUCCESS);
  return result;
}

// `handle` is a request or a matched message.
int started(Call& call, Pending pending, int result, const auto* handle) {
  if (result == MPI_SUCCESS) [[likely]] {
    call.keep(bitsOf(*handle), handle, pending);
  } else {
    call.ended(pending, Outcome::Failed);
  }
  return result;
}

int keepPersistent(const PersistentRequest& operation, int result, const MPI_Request* request);

[[gnu::cold]] int errorClassOf(int error);

// A message that was too long for its buffer was received all the same.
inline bool tookPlace(int error) { return error == MPI_SUCCESS || errorClassOf(error) == MPI_ERR_TRUNCATE; }

// The two operations behind the request of an MPI_Isendrecv.
struct Sendrecv {
  Pending send;
  Pending receive;
  std::uint64_t capacity;
  bool wild;
};

Pending keepSendrecv(const Sendrecv& exchange);
Sendrecv takeSendrecv(Pending pending);

// Without a status, the size is left to the reader, which knows the send, and a wildcard stays unknown.
inline void completeBlindly(Call& call, const Sendrecv& exchange) {
  if (exchange.wild) return call.ended(exchange.receive, Outcome::Freed);
  call.received(exchange.receive, journal::kAsPosted, journal::kAsPosted, exchange.capacity);
}

inline void complete(Call& call, Pending pending, const MPI_Status& status) {
  if (pending.kind <= Pending::Nothing) return;
  if (anyRequestCancelled.load(std::memory_order_relaxed) && isCancelled(status)) [[unlikely]] {
    if (pending.kind != Pending::SendReceive) return call.ended(pending, Outcome::Cancelled);
  }
  if (pending.kind == Pending::Other) return call.ended(pending, Outcome::Completed);
  if (pending.kind == Pending::Receive)
    return call.received(pending, status.MPI_SOURCE, status.MPI_TAG, bytesIn(status));
  if (pending.kind == Pending::SendReceive) [[unlikely]] {
    const Sendrecv exchange = takeSendrecv(pending);
    call.ended(exchange.send, Outcome::Completed);
    pending = exchange.receive;
    if (!kExchangeFillsStatus) return completeBlindly(call, exchange);
  }
  if (pending.isReceive()) {
    call.received(pending, status.MPI_SOURCE, status.MPI_TAG, bytesIn(status));
  } else {
    call.ended(pending, Outcome::Completed, pending.kind == Pending::FileAccess ? bytesIn(status) : 0);
  }
}

// The program's status, or one of ours where it ignores it.
class Status {
 public:
  explicit Status(MPI_Status* given)
      : status_(given == MPI_STATUS_IGNORE ? &own_ : given) {}  // NOLINT(*-member-init)
  Status(const Status&) = delete;
  Status& operator=(const Status&) = delete;
  ~Status() = default;

  MPI_Status* get() const { return status_; }

 private:
  MPI_Status own_;
  MPI_Status* status_;
};

// Calls a blocking function whose last argument is a status, and records what the status says.
int completeBlocking(Call& call, Pending pending, const auto& real) {
  const Status status(real.last());
  const int result = real.withLast(status.get());
  if (!tookPlace(result)) [[unlikely]] {
    call.ended(pending, Outcome::Failed);
  } else if (pending.kind == Pending::FileAccess) {
    call.ended(pending, Outcome::Completed, bytesIn(*status.get()));
  } else if (pending.isReceive()) {
    call.received(pending, status.get()->MPI_SOURCE, status.get()->MPI_TAG, bytesIn(*status.get()));
  }
  return result;
}

}  // namespace mpitap::wrappers
