// Collectives. A shape says how a function's arguments before the communicator describe its data; the
// blocking, immediate and persistent forms share it.
#include "wrappers/operations.h"
#include "wrappers/traffic.h"

namespace mpitap::wrappers {
namespace {

using Kind = journal::CollectiveKind;
using Type = MPI_Datatype;

constexpr auto kNoData = [](CollectiveBytes&) {};

constexpr auto kBroadcast = [](CollectiveBytes& traffic, void* data, auto count, Type type, int root) {
  traffic.broadcast({data, count, type}, root);
};

constexpr auto kAllreduce = [](CollectiveBytes& traffic, const void* send, void*, auto count, Type type,
                               MPI_Op op) {
  traffic.reduceWith(op);
  traffic.allreduce({send, count, type});
};

constexpr auto kExclusiveScan = [](CollectiveBytes& traffic, const void* send, void*, auto count, Type type,
                                   MPI_Op op) {
  traffic.reduceWith(op);
  traffic.exclusiveScan({send, count, type});
};

constexpr auto kReduce = [](CollectiveBytes& traffic, const void* send, void*, auto count, Type type,
                            MPI_Op op, int root) {
  traffic.reduceWith(op);
  traffic.reduce({send, count, type}, root);
};

constexpr auto kReduceScatter = [](CollectiveBytes& traffic, const void* send, void*, auto counts, Type type,
                                   MPI_Op op) {
  traffic.reduceWith(op);
  traffic.reduceScatter({send, counts, type});
};

// Two buffers, where none, the first, the second or both have a count and a displacement for each peer.
template <auto Pattern>
constexpr auto kEven = [](CollectiveBytes& traffic, const void* send, auto sendCount, Type sendType,
                          void* receive, auto receiveCount, Type receiveType, auto... root) {
  (traffic.*Pattern)({send, sendCount, sendType}, {receive, receiveCount, receiveType}, root...);
};

template <auto Pattern>
constexpr auto kUnevenSend = [](CollectiveBytes& traffic, const void* send, auto sendCounts, auto,
                                Type sendType, void* receive, auto receiveCount, Type receiveType, int root) {
  (traffic.*Pattern)({send, sendCounts, sendType}, {receive, receiveCount, receiveType}, root);
};

template <auto Pattern>
constexpr auto kUnevenReceive = [](CollectiveBytes& traffic, const void* send, auto sendCount, Type sendType,
                                   void* receive, auto receiveCounts, auto, Type receiveType, auto... root) {
  (traffic.*Pattern)({send, sendCount, sendType}, {receive, receiveCounts, receiveType}, root...);
};

template <auto Pattern>
constexpr auto kUneven = [](CollectiveBytes& traffic, const void* send, auto sendCounts, auto, auto sendTypes,
                            void* receive, auto receiveCounts, auto, auto receiveTypes) {
  (traffic.*Pattern)({send, sendCounts, sendTypes}, {receive, receiveCounts, receiveTypes});
};

[[gnu::noinline]] PersistentRequest persistentRequestOf(const CollectiveBytes& traffic) {
  PersistentRequest operation{.kind = PersistentRequest::Collective, .collective = traffic.event};
  recorder::slowPath([&] { operation.shares.assign(traffic.shares().begin(), traffic.shares().end()); });
  return operation;
}

template <Kind Which, Form How, class Shape>
struct Collective {
  template <class... Arguments>
  int operator()(Call& call, const Real<Arguments...>& real, Arguments... /*arguments*/) const {
    // After the communicator come a request, or an info and a request.
    constexpr std::size_t kPlace = sizeof...(Arguments) - (How == Form::Blocking    ? 1
                                                           : How == Form::Immediate ? 2
                                                                                    : 3);
    MPI_Comm comm = real.template argument<kPlace>();
    Communicator* const known = communicatorOf(comm);
    if (known == nullptr) [[unlikely]]
      return real();
    CollectiveBytes traffic(*known, comm, Which, How != Form::Blocking);
    real.template passFirst<kPlace>(Shape{}, traffic);
    if constexpr (How == Form::Persistent) {
      PersistentRequest operation = persistentRequestOf(traffic);
      const int result = real();
      if (result == MPI_SUCCESS) operation.next.series = ++known->persistentCollectives;
      return keepPersistent(operation, result, real.last());
    } else if constexpr (How == Form::Immediate) {
      const Pending pending = call.begin(traffic.event, traffic.shares());
      return started(call, pending, real(), real.last());
    } else {
      const Pending pending = call.begin(traffic.event, traffic.shares());
      return returned(call, pending, real());
    }
  }
};

}  // namespace

#define MPITAP_BIND_COLLECTIVE(name, immediate, kind, shape)                                    \
  MPITAP_BIND_ONE(name, Hot, Collective<Kind::kind, Form::Blocking, decltype(shape)>{});        \
  MPITAP_BIND_ONE(name##_c, Plain, Collective<Kind::kind, Form::Blocking, decltype(shape)>{});  \
  MPITAP_BIND(immediate, Plain, Collective<Kind::kind, Form::Immediate, decltype(shape)>{});    \
  MPITAP_BIND(name##_init, Plain, Collective<Kind::kind, Form::Persistent, decltype(shape)>{}); \
  MPITAP_BIND_ONE(X##name##_init, Plain, Collective<Kind::kind, Form::Persistent, decltype(shape)>{})

void bindCollectives(Bindings& bindings) {
  MPITAP_BIND_COLLECTIVE(Barrier, Ibarrier, Barrier, kNoData);
  MPITAP_BIND_COLLECTIVE(Bcast, Ibcast, Bcast, kBroadcast);
  MPITAP_BIND_COLLECTIVE(Reduce, Ireduce, Reduce, kReduce);
  MPITAP_BIND_COLLECTIVE(Allreduce, Iallreduce, Allreduce, kAllreduce);
  MPITAP_BIND_COLLECTIVE(Scan, Iscan, Scan, kAllreduce);
  MPITAP_BIND_COLLECTIVE(Exscan, Iexscan, Exscan, kExclusiveScan);
  MPITAP_BIND_COLLECTIVE(Reduce_scatter, Ireduce_scatter, ReduceScatter, kReduceScatter);
  MPITAP_BIND_COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, ReduceScatterBlock, kReduceScatter);
  MPITAP_BIND_COLLECTIVE(Gather, Igather, Gather, kEven<&CollectiveBytes::gather>);
  MPITAP_BIND_COLLECTIVE(Gatherv, Igatherv, Gatherv, kUnevenReceive<&CollectiveBytes::gather>);
  MPITAP_BIND_COLLECTIVE(Scatter, Iscatter, Scatter, kEven<&CollectiveBytes::scatter>);
  MPITAP_BIND_COLLECTIVE(Scatterv, Iscatterv, Scatterv, kUnevenSend<&CollectiveBytes::scatter>);
  MPITAP_BIND_COLLECTIVE(Allgather, Iallgather, Allgather, kEven<&CollectiveBytes::allgather>);
  MPITAP_BIND_COLLECTIVE(Allgatherv, Iallgatherv, Allgatherv, kUnevenReceive<&CollectiveBytes::allgather>);
  MPITAP_BIND_COLLECTIVE(Alltoall, Ialltoall, Alltoall, kEven<&CollectiveBytes::alltoall>);
  MPITAP_BIND_COLLECTIVE(Alltoallv, Ialltoallv, Alltoallv, kUneven<&CollectiveBytes::alltoall>);
  MPITAP_BIND_COLLECTIVE(Alltoallw, Ialltoallw, Alltoallw, kUneven<&CollectiveBytes::alltoall>);
  MPITAP_BIND_COLLECTIVE(Neighbor_allgather, Ineighbor_allgather, NeighborAllgather,
                         kEven<&CollectiveBytes::neighbourAllgather>);
  MPITAP_BIND_COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv, NeighborAllgatherv,
                         kUnevenReceive<&CollectiveBytes::neighbourAllgather>);
  MPITAP_BIND_COLLECTIVE(Neighbor_alltoall, Ineighbor_alltoall, NeighborAlltoall,
                         kEven<&CollectiveBytes::neighbourAlltoall>);
  MPITAP_BIND_COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv, NeighborAlltoallv,
                         kUneven<&CollectiveBytes::neighbourAlltoall>);
  MPITAP_BIND_COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw, NeighborAlltoallw,
                         kUneven<&CollectiveBytes::neighbourAlltoall>);
}

}  // namespace mpitap::wrappers
