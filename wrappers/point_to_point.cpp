// Sends, receives and probes.
#include <optional>

#include "wrappers/communicators.h"
#include "wrappers/datatypes.h"
#include "wrappers/operations.h"

namespace mpitap::wrappers {
namespace {

using journal::Mode;

// Nothing for MPI_PROC_NULL, and for what MPI will refuse.
std::optional<Envelope> envelopeTo(MPI_Comm comm, int peer, int tag) {
  const Communicator* const known = communicatorOf(comm);
  if (known == nullptr || !known->hasPeer(peer) || tag < 0) [[unlikely]]
    return std::nullopt;
  return Envelope{known->id, peer, tag};
}

std::optional<Envelope> envelopeFrom(MPI_Comm comm, int peer, int tag) {
  const Communicator* const known = communicatorOf(comm);
  if (known == nullptr || !(known->hasPeer(peer) || peer == MPI_ANY_SOURCE) ||
      (tag < 0 && tag != MPI_ANY_TAG)) [[unlikely]] {
    return std::nullopt;
  }
  return Envelope{known->id, peer == MPI_ANY_SOURCE ? journal::kAny : peer,
                  tag == MPI_ANY_TAG ? journal::kAny : tag};
}

Pending beginSend(Call& call, std::int64_t count, MPI_Datatype type, std::optional<Envelope> envelope,
                  Mode mode, bool request) {
  return envelope ? call.send(*envelope, bytesOf(count, type), mode, request) : Pending{};
}

Pending beginReceive(Call& call, std::optional<Envelope> envelope, bool request) {
  return envelope ? call.post(*envelope, Mode::Standard, request) : Pending{};
}

template <Mode How>
constexpr auto kSend = [](Call& call, const auto& real, const void*, auto count, MPI_Datatype type, int peer,
                          int tag, MPI_Comm comm) {
  const Pending send = beginSend(call, count, type, envelopeTo(comm, peer, tag), How, false);
  return returned(call, send, real());
};

template <Mode How>
constexpr auto kStartSend = [](Call& call, const auto& real, const void*, auto count, MPI_Datatype type,
                               int peer, int tag, MPI_Comm comm, MPI_Request* request) {
  const Pending send = beginSend(call, count, type, envelopeTo(comm, peer, tag), How, true);
  return started(call, send, real(), request);
};

constexpr auto kReceive = [](Call& call, const auto& real, void*, auto, MPI_Datatype, int peer, int tag,
                             MPI_Comm comm, MPI_Status*) {
  return completeBlocking(call, beginReceive(call, envelopeFrom(comm, peer, tag), false), real);
};

constexpr auto kStartReceive = [](Call& call, const auto& real, void*, auto, MPI_Datatype, int peer, int tag,
                                  MPI_Comm comm, MPI_Request* request) {
  const Pending receive = beginReceive(call, envelopeFrom(comm, peer, tag), true);
  return started(call, receive, real(), request);
};

struct Side {
  std::int64_t count;
  MPI_Datatype type;
  std::optional<Envelope> envelope;
};

int exchange(Call& call, const auto& real, const Side& out, const Side& in, MPI_Status* /*status*/) {
  const Pending send = beginSend(call, out.count, out.type, out.envelope, Mode::Standard, false);
  const int result = completeBlocking(call, beginReceive(call, in.envelope, false), real);
  call.returned(send, tookPlace(result));
  return result;
}

int exchange(Call& call, const auto& real, const Side& out, const Side& in, MPI_Request* request) {
  const Pending send = beginSend(call, out.count, out.type, out.envelope, Mode::Standard, true);
  const Pending receive = beginReceive(call, in.envelope, true);
  const int result = real();
  if (!in.envelope) return started(call, send, result, request);
  if (result != MPI_SUCCESS || !out.envelope)
    return started(call, receive, returned(call, send, result), request);
  const bool wild = in.envelope->peer == journal::kAny || in.envelope->tag == journal::kAny;
  return started(call, keepSendrecv({send, receive, bytesOf(in.count, in.type), wild}), result, request);
}

constexpr auto kExchange = [](Call& call, const auto& real, const void*, auto count, MPI_Datatype type,
                              int destination, int sendTag, void*, auto receiveCount,
                              MPI_Datatype receiveType, int source, int receiveTag, MPI_Comm comm,
                              auto* ending) {
  return exchange(call, real, {count, type, envelopeTo(comm, destination, sendTag)},
                  {receiveCount, receiveType, envelopeFrom(comm, source, receiveTag)}, ending);
};

constexpr auto kReplace = [](Call& call, const auto& real, void*, auto count, MPI_Datatype type,
                             int destination, int sendTag, int source, int receiveTag, MPI_Comm comm,
                             auto* ending) {
  return exchange(call, real, {count, type, envelopeTo(comm, destination, sendTag)},
                  {count, type, envelopeFrom(comm, source, receiveTag)}, ending);
};

int prepare(PersistentRequest::Kind kind, Mode mode, std::optional<Envelope> envelope, std::int64_t count,
            MPI_Datatype type, int result, const MPI_Request* request, std::uint32_t series = 0) {
  if (!envelope || result != MPI_SUCCESS) return result;
  return keepPersistent(
      {.kind = kind, .envelope = *envelope, .bytes = bytesOf(count, type), .mode = mode, .next = {series, 0}},
      result, request);
}

template <PersistentRequest::Kind Kind, Mode How>
constexpr auto kPrepare = [](Call&, const auto& real, const void*, auto count, MPI_Datatype type, int peer,
                             int tag, MPI_Comm comm, MPI_Request* request) {
  return prepare(Kind, How, envelopeFrom(comm, peer, tag), count, type, real(), request);
};

// All partitions together are one message.
template <PersistentRequest::Kind Kind>
constexpr auto kPreparePartitioned = [](Call&, const auto& real, const void*, int partitions, MPI_Count count,
                                        MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Info,
                                        MPI_Request* request) {
  const auto envelope = envelopeFrom(comm, peer, tag);
  const int result = real();
  if (!envelope || result != MPI_SUCCESS) return result;
  const std::uint32_t series =
      communicatorOf(comm)->nextPartitionedSeries(Kind == PersistentRequest::Send, peer, tag);
  return prepare(Kind, Mode::Partitioned, envelope, partitions * count, type, result, request, series);
};

constexpr auto kPollPartition = [](Call& call, const auto& real, MPI_Request, int, const int* arrived) {
  const int result = real();
  if (result == MPI_SUCCESS && *arrived == 0) call.markUnsuccessful();
  return result;
};

void beginProbe(Call& call, MPI_Comm comm, int peer, int tag) {
  if (const auto envelope = envelopeFrom(comm, peer, tag)) call.note(journal::Probe{*envelope});
}

constexpr auto kProbe = [](Call& call, const auto& real, int peer, int tag, MPI_Comm comm, MPI_Status*) {
  beginProbe(call, comm, peer, tag);
  return real();
};

constexpr auto kPollProbe = [](Call& call, const auto& real, int, int, MPI_Comm, const int* found,
                               MPI_Status*) {
  const int result = real();
  if (result == MPI_SUCCESS && *found == 0) call.markUnsuccessful();
  return result;
};

// A matched probe takes the message out of the matching, so it is there that the receive is posted.
void matched(Call& call, MPI_Comm comm, const MPI_Status& status, const MPI_Message* message) {
  if (*message == MPI_MESSAGE_NO_PROC) return;
  started(call, beginReceive(call, envelopeFrom(comm, status.MPI_SOURCE, status.MPI_TAG), true), MPI_SUCCESS,
          message);
}

constexpr auto kMatch = [](Call& call, const auto& real, int peer, int tag, MPI_Comm comm,
                           MPI_Message* message, MPI_Status* given) {
  beginProbe(call, comm, peer, tag);
  const Status status(given);
  const int result = real.withLast(status.get());
  if (result == MPI_SUCCESS) matched(call, comm, *status.get(), message);
  return result;
};

constexpr auto kPollMatch = [](Call& call, const auto& real, int, int, MPI_Comm comm, const int* found,
                               MPI_Message* message, MPI_Status* given) {
  const Status status(given);
  const int result = real.withLast(status.get());
  if (result == MPI_SUCCESS)
    *found != 0 ? matched(call, comm, *status.get(), message) : call.markUnsuccessful();
  return result;
};

constexpr auto kReceiveMatched = [](Call& call, const auto& real, void*, auto, MPI_Datatype,
                                    MPI_Message* message, auto* ending) {
  if (message == nullptr) return real();
  MPI_Message handle = *message;
  const Pending receive = call.take(bitsOf(handle), message);
  int result = MPI_SUCCESS;
  if constexpr (std::is_same_v<decltype(ending), MPI_Status*>) {
    const Status status(ending);
    result = real.withLast(status.get());
    if (tookPlace(result)) return complete(call, receive, *status.get()), result;
  } else {
    result = real();
    if (result == MPI_SUCCESS)
      return started(call, receive.kind == Pending::Absent ? Pending{} : receive, result, ending);
  }
  if (receive.kind != Pending::Absent)
    call.keep(bitsOf(handle), message, receive);  // the program may try again
  return result;
};

}  // namespace

void bindPointToPoint(Bindings& bindings) {
  MPITAP_BIND(Send, Hot, kSend<Mode::Standard>);
  MPITAP_BIND(Ssend, Hot, kSend<Mode::Synchronous>);
  MPITAP_BIND(Bsend, Plain, kSend<Mode::Buffered>);
  MPITAP_BIND(Rsend, Plain, kSend<Mode::Ready>);
  MPITAP_BIND(Isend, Hot, kStartSend<Mode::Standard>);
  MPITAP_BIND(Issend, Hot, kStartSend<Mode::Synchronous>);
  MPITAP_BIND(Ibsend, Plain, kStartSend<Mode::Buffered>);
  MPITAP_BIND(Irsend, Plain, kStartSend<Mode::Ready>);
  MPITAP_BIND(Recv, Hot, kReceive);
  MPITAP_BIND(Irecv, Hot, kStartReceive);
  MPITAP_BIND(Sendrecv, Hot, kExchange);
  MPITAP_BIND(Isendrecv, Plain, kExchange);
  MPITAP_BIND(Sendrecv_replace, Plain, kReplace);
  MPITAP_BIND(Isendrecv_replace, Plain, kReplace);

  MPITAP_BIND(Send_init, Plain, kPrepare<PersistentRequest::Send, Mode::Standard>);
  MPITAP_BIND(Ssend_init, Plain, kPrepare<PersistentRequest::Send, Mode::Synchronous>);
  MPITAP_BIND(Bsend_init, Plain, kPrepare<PersistentRequest::Send, Mode::Buffered>);
  MPITAP_BIND(Rsend_init, Plain, kPrepare<PersistentRequest::Send, Mode::Ready>);
  MPITAP_BIND(Recv_init, Plain, kPrepare<PersistentRequest::Receive, Mode::Standard>);
  MPITAP_BIND(Psend_init, Plain, kPreparePartitioned<PersistentRequest::Send>);
  MPITAP_BIND(Precv_init, Plain, kPreparePartitioned<PersistentRequest::Receive>);
  MPITAP_BIND(Pready, Plain, kTimedOnly);
  MPITAP_BIND(Pready_range, Plain, kTimedOnly);
  MPITAP_BIND(Pready_list, Plain, kTimedOnly);
  MPITAP_BIND(Parrived, Poll, kPollPartition);

  MPITAP_BIND(Probe, Plain, kProbe);
  MPITAP_BIND(Iprobe, Poll, kPollProbe);
  MPITAP_BIND(Mprobe, Plain, kMatch);
  MPITAP_BIND(Improbe, Poll, kPollMatch);
  MPITAP_BIND(Mrecv, Plain, kReceiveMatched);
  MPITAP_BIND(Imrecv, Plain, kReceiveMatched);
}

}  // namespace mpitap::wrappers
