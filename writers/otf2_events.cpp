#include "writers/otf2_events.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>

#include "trace/stream.h"
#include "writers/open_transfers.h"
#include "writers/otf2_archive.h"

namespace mpitap::writers {
namespace {
using namespace trace;

// OTF2 has no neighbourhood operations. They get their global namesakes; the region's role tells them apart.
OTF2_CollectiveOp operationOf(CollectiveKind kind) {
  using enum CollectiveKind;
  switch (kind) {
    case Barrier: return OTF2_COLLECTIVE_OP_BARRIER;
    case Bcast: return OTF2_COLLECTIVE_OP_BCAST;
    case Gather: return OTF2_COLLECTIVE_OP_GATHER;
    case Gatherv: return OTF2_COLLECTIVE_OP_GATHERV;
    case Scatter: return OTF2_COLLECTIVE_OP_SCATTER;
    case Scatterv: return OTF2_COLLECTIVE_OP_SCATTERV;
    case Allgather:
    case NeighborAllgather: return OTF2_COLLECTIVE_OP_ALLGATHER;
    case Allgatherv:
    case NeighborAllgatherv: return OTF2_COLLECTIVE_OP_ALLGATHERV;
    case Alltoall:
    case NeighborAlltoall: return OTF2_COLLECTIVE_OP_ALLTOALL;
    case Alltoallv:
    case NeighborAlltoallv: return OTF2_COLLECTIVE_OP_ALLTOALLV;
    case Alltoallw:
    case NeighborAlltoallw: return OTF2_COLLECTIVE_OP_ALLTOALLW;
    case Allreduce: return OTF2_COLLECTIVE_OP_ALLREDUCE;
    case Reduce: return OTF2_COLLECTIVE_OP_REDUCE;
    case ReduceScatter: return OTF2_COLLECTIVE_OP_REDUCE_SCATTER;
    case ReduceScatterBlock: return OTF2_COLLECTIVE_OP_REDUCE_SCATTER_BLOCK;
    case Scan: return OTF2_COLLECTIVE_OP_SCAN;
    case Exscan: return OTF2_COLLECTIVE_OP_EXSCAN;
    case CreateCommunicator: return OTF2_COLLECTIVE_OP_CREATE_HANDLE;
    case FreeCommunicator: break;
  }
  return OTF2_COLLECTIVE_OP_DESTROY_HANDLE;
}

OTF2_IoAccessMode accessModeOf(const File& file) {
  if (!file.writable) return OTF2_IO_ACCESS_MODE_READ_ONLY;
  return file.readable ? OTF2_IO_ACCESS_MODE_READ_WRITE : OTF2_IO_ACCESS_MODE_WRITE_ONLY;
}

constexpr OTF2_RmaSyncLevel kFullSync = OTF2_RMA_SYNC_LEVEL_PROCESS | OTF2_RMA_SYNC_LEVEL_MEMORY;
constexpr std::uint64_t kOnlyLock = 0;  // MPI has one lock for each window and target

class RankWriter {
 public:
  RankWriter(const Otf2Refs& refs, Rank rank, const Otf2Archive& archive)
      : refs_(refs), job_(refs.job), archive_(archive), metricClass_(refs.metricClassOfRank[rank]) {
    for (const LocationId location : job_.processes[rank].locations) {
      lanes_.push_back({.location = location,
                        .writer = OTF2_Archive_GetEvtWriter(archive.get(), refs.location(location))});
    }
    switchTo(lanes_.front().location);
  }

  void write(const Event& event) {
    if (event.location != lane_->location) switchTo(event.location);
    now_ = static_cast<OTF2_TimeStamp>(event.time);
    if (lane_->first == OTF2_UNDEFINED_TIMESTAMP) lane_->first = now_;
    if (!event.counters.empty()) takeCounters(event.counters);
    std::visit([this](const auto& what) { on(what); }, event.what);
    lane_->last = now_;
  }

  std::vector<Otf2Written> close(const Remainder& remainder) {
    std::vector<Otf2Written> all(lanes_.size());
    for (std::size_t index = 0; index < lanes_.size(); ++index) {
      const Lane& lane = lanes_[index];
      all[index] = {.first = lane.first, .last = lane.last, .problems = remainder.problems.size()};
      OTF2_EvtWriter_GetNumberOfEvents(lane.writer, &all[index].events);
      OTF2_Archive_CloseEvtWriter(archive_.get(), lane.writer);
    }
    for (const Total& total : remainder.totals) all[indexOf(total.location)].unrecordedCalls += total.calls;
    return all;
  }

 private:
  // Something that began in an open call, and whose closing record belongs before that call's leave.
  struct Closing {
    std::uint32_t depth;
    std::variant<Collective, WindowSync, FileAccess> what;
  };
  struct Lane {
    LocationId location;
    OTF2_EvtWriter* writer;
    OTF2_TimeStamp first = OTF2_UNDEFINED_TIMESTAMP;
    OTF2_TimeStamp last = 0;
    std::uint32_t openCalls = 0;
    bool creating = false;  // the open call is a collective that makes a communicator
    std::vector<Closing> closings;
    std::vector<OTF2_MetricValue> counters;
  };

  std::size_t indexOf(LocationId location) const {
    return static_cast<std::size_t>(std::ranges::lower_bound(lanes_, location, {}, &Lane::location) -
                                    lanes_.begin());
  }
  void switchTo(LocationId location) { lane_ = &lanes_[indexOf(location)]; }

  template <auto Record>
  void put(auto... fields) {
    Record(lane_->writer, nullptr, now_, fields...);
  }
  // The library empties the list as it writes.
  template <auto Record>
  void putWithAttributes(auto... fields) {
    Record(lane_->writer, attributes_.get(), now_, fields...);
  }
  void closeAtLeave(const auto& what) { lane_->closings.push_back({lane_->openCalls, what}); }

  void takeCounters(std::span<const std::int64_t> values) {
    lane_->counters.clear();
    for (const std::int64_t value : values) lane_->counters.push_back({.signed_int = value});
    counterTypes_.resize(std::max(counterTypes_.size(), values.size()), OTF2_TYPE_UINT64);
  }

  // Readers need values at every enter and leave, so those without their own repeat the latest.
  void putCounters() {
    if (lane_->counters.empty()) return;
    put<OTF2_EvtWriter_Metric>(metricClass_, static_cast<std::uint8_t>(lane_->counters.size()),
                               counterTypes_.data(), lane_->counters.data());
  }

  void on(const Enter& enter) {
    const Otf2Refs::Site& site = refs_.sites[enter.site];
    ++lane_->openCalls;
    putCounters();
    if (site.source != OTF2_UNDEFINED_SOURCE_CODE_LOCATION) {
      OTF2_AttributeList_AddSourceCodeLocationRef(attributes_.get(), kCallSite, site.source);
    }
    if (site.deep) OTF2_AttributeList_AddCallingContextRef(attributes_.get(), kCallPath, site.context);
    putWithAttributes<OTF2_EvtWriter_Enter>(site.region);
  }

  void on(const Leave& leave) {
    std::vector<Closing>& closings = lane_->closings;
    for (; !closings.empty() && closings.back().depth >= lane_->openCalls; closings.pop_back()) {
      std::visit([this](const auto& what) { end(what); }, closings.back().what);
    }
    --lane_->openCalls;
    lane_->creating = false;
    putCounters();
    const OTF2_RegionRef region = refs_.sites[leave.site].region;
    if (!leave.fold && !leave.unfinished) return put<OTF2_EvtWriter_Leave>(region);
    if (leave.fold) OTF2_AttributeList_AddUint64(attributes_.get(), kFoldedCalls, leave.calls);
    if (leave.unfinished) OTF2_AttributeList_AddUint8(attributes_.get(), kUnfinished, 1);
    putWithAttributes<OTF2_EvtWriter_Leave>(region);
  }

  void on(const PhaseMark& mark) {
    putCounters();
    if (mark.begins) return put<OTF2_EvtWriter_Enter>(refs_.phase(mark.phase));
    put<OTF2_EvtWriter_Leave>(refs_.phase(mark.phase));
  }

  void on(const Switch& change) {
    put<OTF2_EvtWriter_MeasurementOnOff>(change.recording == Recording::On ? OTF2_MEASUREMENT_ON
                                                                           : OTF2_MEASUREMENT_OFF);
  }

  template <auto Blocking, auto WithRequest>
  void putMessage(const Message& message) {
    const std::uint32_t peer = refs_.member(message.communicator, message.peer, message.localPeer);
    if (!message.request) return put<Blocking>(peer, message.communicator, message.tag, message.bytes);
    put<WithRequest>(peer, message.communicator, message.tag, message.bytes, message.operation);
  }
  void on(const Send& send) { putMessage<OTF2_EvtWriter_MpiSend, OTF2_EvtWriter_MpiIsend>(send); }
  void on(const Received& received) { putMessage<OTF2_EvtWriter_MpiRecv, OTF2_EvtWriter_MpiIrecv>(received); }
  void on(const Post& post) {
    if (post.request) put<OTF2_EvtWriter_MpiIrecvRequest>(post.operation);
  }

  void on(const Finished& finished) {
    const OperationId operation = finished.operation;
    switch (finished.kind) {
      case OperationKind::Send:
        if (finished.outcome != Outcome::Cancelled) return put<OTF2_EvtWriter_MpiIsendComplete>(operation);
        [[fallthrough]];
      case OperationKind::Receive: return put<OTF2_EvtWriter_MpiRequestCancelled>(operation);
      case OperationKind::Collective:
        if (const auto open = collectives_.extract(operation)) {
          putCollective<OTF2_EvtWriter_NonBlockingCollectiveComplete>(open.mapped(), operation);
        }
        return;
      case OperationKind::Transfer:
        if (const auto window = objects_.extract(operation)) {
          put<OTF2_EvtWriter_RmaOpCompleteNonBlocking>(window.mapped(), operation);
        }
        return;
      case OperationKind::FileAccess:
        if (const auto file = objects_.extract(operation)) {
          if (finished.outcome == Outcome::Cancelled) {
            return put<OTF2_EvtWriter_IoOperationCancelled>(file.mapped(), operation);
          }
          put<OTF2_EvtWriter_IoOperationComplete>(file.mapped(), finished.bytes, operation);
        }
    }
  }

  void on(const Collective& collective) {
    lane_->creating = collective.kind == CollectiveKind::CreateCommunicator;
    if (collective.request) {
      collectives_.insert_or_assign(collective.operation, collective);
      return put<OTF2_EvtWriter_NonBlockingCollectiveRequest>(collective.operation);
    }
    put<OTF2_EvtWriter_MpiCollectiveBegin>();
    closeAtLeave(collective);
  }

  void end(const Collective& collective) {
    if (collective.kind == CollectiveKind::FreeCommunicator && !refs_.isPredefined(collective.communicator)) {
      put<OTF2_EvtWriter_CommDestroy>(collective.communicator);
    }
    putCollective<OTF2_EvtWriter_MpiCollectiveEnd>(collective);
  }

  template <auto Record>
  void putCollective(const Collective& collective, auto... request) {
    put<Record>(operationOf(collective.kind), collective.communicator, rootOf(collective), collective.sent,
                collective.received, request...);
  }

  std::uint32_t rootOf(const Collective& collective) const {
    if (collective.localRoot == kThisRoot) return OTF2_COLLECTIVE_ROOT_SELF;
    if (collective.localRoot != kNobody) {
      return refs_.member(collective.communicator, collective.root, collective.localRoot);
    }
    using enum CollectiveKind;
    constexpr std::array kRooted{Bcast, Gather, Gatherv, Scatter, Scatterv, Reduce};
    const bool rooted = std::ranges::find(kRooted, collective.kind) != kRooted.end();
    return rooted ? OTF2_COLLECTIVE_ROOT_THIS_GROUP : OTF2_COLLECTIVE_ROOT_NONE;
  }

  // Windows and communicators are created inside a collective, which begins with the call.
  void on(const Created& created) {
    const OTF2_TimeStamp entered = lane_->last;
    if (created.kind == ObjectKind::File) {
      put<OTF2_EvtWriter_IoCreateHandle>(created.id, accessModeOf(job_.files[created.id]),
                                         OTF2_IO_CREATION_FLAG_NONE, OTF2_IO_STATUS_FLAG_NONE);
    } else if (created.kind == ObjectKind::Window) {
      OTF2_EvtWriter_RmaCollectiveBegin(lane_->writer, nullptr, entered);
      put<OTF2_EvtWriter_RmaWinCreate>(created.id);
      endOnWindow(OTF2_COLLECTIVE_OP_CREATE_HANDLE, OTF2_RMA_SYNC_LEVEL_PROCESS, created.id);
    } else if (!refs_.isPredefined(created.id)) {
      if (!lane_->creating) {
        OTF2_EvtWriter_MpiCollectiveBegin(lane_->writer, nullptr, entered);
        closeAtLeave(Collective{
            .communicator = created.id, .localRoot = kNobody, .kind = CollectiveKind::CreateCommunicator});
      }
      put<OTF2_EvtWriter_CommCreate>(created.id);
    }
  }

  void on(const Transfer& transfer) {
    const std::uint32_t window = transfer.window;
    const std::uint32_t target =
        refs_.member(job_.windows[window].communicator, transfer.target, transfer.localTarget);
    const auto atomic = [&](OTF2_RmaAtomicType type) {
      put<OTF2_EvtWriter_RmaAtomic>(window, target, type, transfer.sent, transfer.received,
                                    transfer.operation);
    };
    switch (transfer.kind) {
      case TransferKind::Put:
        put<OTF2_EvtWriter_RmaPut>(window, target, transfer.sent, transfer.operation);
        break;
      case TransferKind::Get:
        put<OTF2_EvtWriter_RmaGet>(window, target, transfer.received, transfer.operation);
        break;
      case TransferKind::Accumulate: atomic(OTF2_RMA_ATOMIC_TYPE_ACCUMULATE); break;
      case TransferKind::GetAccumulate:
      case TransferKind::FetchAndOp: atomic(OTF2_RMA_ATOMIC_TYPE_FETCH_AND_ACCUMULATE); break;
      case TransferKind::CompareAndSwap: atomic(OTF2_RMA_ATOMIC_TYPE_COMPARE_AND_SWAP); break;
    }
    if (transfer.request) {
      objects_[transfer.operation] = window;
    } else {
      transfers_.add(transfer);
    }
  }

  std::uint32_t targetOf(const WindowSync& sync) const {
    const CommunicatorId communicator = job_.windows[sync.window].communicator;
    const Group& members = job_.groups[job_.communicators[communicator].group];
    if (static_cast<std::size_t>(sync.localTarget) >= members.size()) return OTF2_UNDEFINED_UINT32;  // all
    return refs_.member(communicator, members[sync.localTarget], sync.localTarget);
  }

  void on(const WindowSync& sync) {
    using enum SyncKind;
    if (sync.kind == LockShared || sync.kind == LockExclusive) {
      return put<OTF2_EvtWriter_RmaRequestLock>(
          sync.window, targetOf(sync), kOnlyLock,
          sync.kind == LockShared ? OTF2_LOCK_SHARED : OTF2_LOCK_EXCLUSIVE);
    }
    if (sync.kind == Fence || sync.kind == Free) put<OTF2_EvtWriter_RmaCollectiveBegin>();
    closeAtLeave(sync);
  }

  void end(const WindowSync& sync) {
    transfers_.complete(sync, [&](OperationId operation) {
      put<OTF2_EvtWriter_RmaOpCompleteNonBlocking>(sync.window, operation);
    });
    switch (sync.kind) {
      case SyncKind::Fence: return endOnWindow(OTF2_COLLECTIVE_OP_BARRIER, kFullSync, sync.window);
      case SyncKind::Free:
        put<OTF2_EvtWriter_RmaWinDestroy>(sync.window);
        return endOnWindow(OTF2_COLLECTIVE_OP_DESTROY_HANDLE, OTF2_RMA_SYNC_LEVEL_PROCESS, sync.window);
      case SyncKind::Post:
      case SyncKind::Start:
        return put<OTF2_EvtWriter_RmaGroupSync>(OTF2_RMA_SYNC_LEVEL_NONE, sync.window,
                                                Otf2Refs::group(sync.group));
      case SyncKind::Complete:
      case SyncKind::Wait:
        return put<OTF2_EvtWriter_RmaGroupSync>(kFullSync, sync.window, Otf2Refs::group(sync.group));
      case SyncKind::Unlock:
        return put<OTF2_EvtWriter_RmaReleaseLock>(sync.window, targetOf(sync), kOnlyLock);
      case SyncKind::Flush:
      case SyncKind::Sync:
        return put<OTF2_EvtWriter_RmaSync>(sync.window, targetOf(sync), OTF2_RMA_SYNC_TYPE_MEMORY);
      default: return;
    }
  }

  void endOnWindow(OTF2_CollectiveOp operation, OTF2_RmaSyncLevel level, OTF2_RmaWinRef window) {
    put<OTF2_EvtWriter_RmaCollectiveEnd>(operation, level, window, OTF2_COLLECTIVE_ROOT_NONE, 0U, 0U);
  }

  void on(const FileAccess& access) {
    if (access.kind == AccessKind::Read) beginOnFile(access, OTF2_IO_OPERATION_MODE_READ);
    if (access.kind == AccessKind::Write) beginOnFile(access, OTF2_IO_OPERATION_MODE_WRITE);
    if (access.kind == AccessKind::Sync) beginOnFile(access, OTF2_IO_OPERATION_MODE_FLUSH);
    closeAtLeave(access);
  }

  void beginOnFile(const FileAccess& access, OTF2_IoOperationMode mode) {
    if (access.kind != AccessKind::Sync) {
      objects_[access.operation] = access.file;
      if (access.offset != kUnknownOffset) {
        OTF2_AttributeList_AddUint64(attributes_.get(), kFileOffset,
                                     static_cast<std::uint64_t>(access.offset));
      }
    }
    const OTF2_IoOperationFlag flags = (access.request ? OTF2_IO_OPERATION_FLAG_NON_BLOCKING : 0) |
                                       (access.collective ? OTF2_IO_OPERATION_FLAG_COLLECTIVE : 0);
    putWithAttributes<OTF2_EvtWriter_IoOperationBegin>(access.file, mode, flags, access.bytes,
                                                       access.operation);
  }

  void end(const FileAccess& access) {
    if (access.request) return put<OTF2_EvtWriter_IoOperationIssued>(access.file, access.operation);
    if (access.kind == AccessKind::Sync)
      put<OTF2_EvtWriter_IoOperationComplete>(access.file, 0U, access.operation);
    if (access.kind == AccessKind::Close) put<OTF2_EvtWriter_IoDestroyHandle>(access.file);
    if (access.kind == AccessKind::Seek && access.offset != kUnknownOffset) {
      put<OTF2_EvtWriter_IoSeek>(access.file, access.offset, OTF2_IO_SEEK_FROM_START, access.offset);
    }
  }

  // OTF2 has no records for these.
  void on(const Probe&) {}
  void on(const Awaited&) {}
  void on(const Shares&) {}

  const Otf2Refs& refs_;
  const Job& job_;
  const Otf2Archive& archive_;
  const OTF2_MetricRef metricClass_;
  const Otf2Attributes attributes_{OTF2_AttributeList_New()};
  std::vector<OTF2_Type> counterTypes_;
  std::vector<Lane> lanes_;  // by location
  Lane* lane_ = nullptr;     // of the current event
  OTF2_TimeStamp now_ = 0;
  // Any of the rank's threads may end what is open.
  absl::flat_hash_map<OperationId, Collective> collectives_;
  absl::flat_hash_map<OperationId, std::uint32_t> objects_;  // the window or file of an operation
  OpenTransfers transfers_;
};

}  // namespace

std::vector<Otf2Written> writeOtf2Events(const Otf2Refs& refs, Rank rank, const std::filesystem::path& anchor,
                                         const Survey* leaveOut) {
  Otf2Archive archive(anchor, Otf2Archive::Part::Locations, 0);
  OTF2_Archive_OpenEvtFiles(archive.get());
  RankWriter writer(refs, rank, archive);
  RankStream stream(refs.job, rank, {.lookahead = Lookahead::Off, .leaveOut = leaveOut});
  while (const Event* event = stream.next()) writer.write(*event);
  std::vector<Otf2Written> written = writer.close(stream.remainder());
  OTF2_Archive_CloseEvtFiles(archive.get());
  archive.close();
  return written;
}

}  // namespace mpitap::writers
