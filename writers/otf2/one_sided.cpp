#include "writers/otf2/one_sided.h"

namespace mpitap::writers {
using namespace trace;
namespace {

constexpr OTF2_RmaSyncLevel kFullSync = OTF2_RMA_SYNC_LEVEL_PROCESS | OTF2_RMA_SYNC_LEVEL_MEMORY;
constexpr std::uint64_t kOnlyLock = 0;  // MPI has one lock for each window and target

}  // namespace

void Otf2OneSided::create(std::uint32_t id, OTF2_TimeStamp entered) {
  const OTF2_RmaWinRef window = context_.refs.windows[id];
  out_.putAt<OTF2_EvtWriter_RmaCollectiveBegin>(entered);
  out_.put<OTF2_EvtWriter_RmaWinCreate>(window);
  endOnWindow(OTF2_COLLECTIVE_OP_CREATE_HANDLE, OTF2_RMA_SYNC_LEVEL_PROCESS, window);
}

void Otf2OneSided::finish(const Finished& finished) {
  out_.put<OTF2_EvtWriter_RmaOpCompleteNonBlocking>(context_.refs.windows[finished.rma->window],
                                                    finished.operation);
}

void Otf2OneSided::begin(const RmaOperation& transfer) {
  const OTF2_RmaWinRef window = context_.refs.windows[transfer.window];
  const std::uint32_t target = context_.members.of(context_.job.windows[transfer.window].communicator,
                                                   transfer.target, transfer.localTarget);
  const auto atomic = [&](OTF2_RmaAtomicType type) {
    out_.put<OTF2_EvtWriter_RmaAtomic>(window, target, type, transfer.sent, transfer.received,
                                       transfer.operation);
  };
  switch (transfer.kind) {
    case RmaKind::Put:
      out_.put<OTF2_EvtWriter_RmaPut>(window, target, transfer.sent, transfer.operation);
      break;
    case RmaKind::Get:
      out_.put<OTF2_EvtWriter_RmaGet>(window, target, transfer.received, transfer.operation);
      break;
    case RmaKind::Accumulate: atomic(OTF2_RMA_ATOMIC_TYPE_ACCUMULATE); break;
    case RmaKind::GetAccumulate:
    case RmaKind::FetchAndOp: atomic(OTF2_RMA_ATOMIC_TYPE_FETCH_AND_ACCUMULATE); break;
    case RmaKind::CompareAndSwap: atomic(OTF2_RMA_ATOMIC_TYPE_COMPARE_AND_SWAP); break;
  }
  if (!transfer.request) transfers_.add(transfer);
}

std::uint32_t Otf2OneSided::targetOf(const WindowSync& sync) const {
  const CommunicatorId communicator = context_.job.windows[sync.window].communicator;
  const Group& members = context_.job.groups[context_.job.communicators[communicator].group];
  if (static_cast<std::size_t>(sync.localTarget) >= members.size()) return OTF2_UNDEFINED_UINT32;  // all
  return context_.members.of(communicator, members[sync.localTarget], sync.localTarget);
}

void Otf2OneSided::begin(const WindowSync& sync) {
  using enum SyncKind;
  if (sync.kind == LockShared || sync.kind == LockExclusive) {
    return out_.put<OTF2_EvtWriter_RmaRequestLock>(
        context_.refs.windows[sync.window], targetOf(sync), kOnlyLock,
        sync.kind == LockShared ? OTF2_LOCK_SHARED : OTF2_LOCK_EXCLUSIVE);
  }
  if (sync.kind == Fence || sync.kind == Free) out_.put<OTF2_EvtWriter_RmaCollectiveBegin>();
}

void Otf2OneSided::end(const WindowSync& sync) {
  const OTF2_RmaWinRef window = context_.refs.windows[sync.window];
  transfers_.takeCompleted(sync).forEach([&](OperationId operation, std::int32_t) {
    out_.put<OTF2_EvtWriter_RmaOpCompleteNonBlocking>(window, operation);
  });
  switch (sync.kind) {
    case SyncKind::Fence: return endOnWindow(OTF2_COLLECTIVE_OP_BARRIER, kFullSync, window);
    case SyncKind::Free:
      out_.put<OTF2_EvtWriter_RmaWinDestroy>(window);
      return endOnWindow(OTF2_COLLECTIVE_OP_DESTROY_HANDLE, OTF2_RMA_SYNC_LEVEL_PROCESS, window);
    case SyncKind::Post:
    case SyncKind::Start:
      return out_.put<OTF2_EvtWriter_RmaGroupSync>(OTF2_RMA_SYNC_LEVEL_NONE, window,
                                                   context_.refs.groups[sync.group]);
    case SyncKind::Complete:
    case SyncKind::Wait:
      return out_.put<OTF2_EvtWriter_RmaGroupSync>(kFullSync, window, context_.refs.groups[sync.group]);
    case SyncKind::Unlock: return out_.put<OTF2_EvtWriter_RmaReleaseLock>(window, targetOf(sync), kOnlyLock);
    case SyncKind::Flush:
    case SyncKind::Sync:
      return out_.put<OTF2_EvtWriter_RmaSync>(window, targetOf(sync), OTF2_RMA_SYNC_TYPE_MEMORY);
    default: return;
  }
}

void Otf2OneSided::endOnWindow(OTF2_CollectiveOp operation, OTF2_RmaSyncLevel level, OTF2_RmaWinRef window) {
  out_.put<OTF2_EvtWriter_RmaCollectiveEnd>(operation, level, window, OTF2_COLLECTIVE_ROOT_NONE, 0U, 0U);
}

}  // namespace mpitap::writers
