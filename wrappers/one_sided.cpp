// Windows, transfers and their synchronisation.
#include "recorder/process.h"
#include "wrappers/communicators.h"
#include "wrappers/datatypes.h"
#include "wrappers/operations.h"

namespace mpitap::wrappers {
namespace {

using journal::RmaKind;
using journal::SyncKind;
using recorder::slowPath;

struct Window {
  journal::ObjectId id;
  int targets;
  std::uint64_t fences = 0;
  std::uint32_t exposedTo = 0;  // the group of MPI_Win_post, until its epoch ends
  std::uint32_t accessing = 0;  // and that of MPI_Win_start
};

constinit HandleMap<Window> windows;

int create(Call& call, const auto& real, MPI_Comm comm, MPI_Aint bytes) {
  Communicator* const known = communicatorOf(comm);
  if (known == nullptr) return real();

  const int result = real();
  if (result != MPI_SUCCESS) return result;
  const journal::ObjectId id = newObjectId();
  slowPath([&] {
    const std::uint64_t identity = known->nextChildIdentity();
    recorder::process().defineForEvents(
        journal::Window{id, identity, known->id, static_cast<std::uint64_t>(bytes)});
    windows.add(*real.last(), std::make_unique<Window>(Window{id, known->peers}));
  });
  call.note(journal::Created{id});
  return result;
}

constexpr auto kCreate = [](Call& call, const auto& real, void*, MPI_Aint bytes, auto, MPI_Info,
                            MPI_Comm comm, MPI_Win*) { return create(call, real, comm, bytes); };

constexpr auto kAllocate = [](Call& call, const auto& real, MPI_Aint bytes, auto, MPI_Info, MPI_Comm comm,
                              void*, MPI_Win*) { return create(call, real, comm, bytes); };

constexpr auto kCreateDynamic = [](Call& call, const auto& real, MPI_Info, MPI_Comm comm, MPI_Win*) {
  return create(call, real, comm, 0);
};

int synchronise(Call& call, const auto& real, const Window& window, SyncKind kind, int target = journal::kAny,
                std::uint32_t group = 0) {
  if (kind == SyncKind::Fence || kind == SyncKind::Free) call.note(journal::Sequence{0, window.fences});
  const Pending pending = call.begin(journal::WindowSync{window.id, target, group, kind});
  return returned(call, pending, real());
}

constexpr auto kFreeWindow = [](Call& call, const auto& real, MPI_Win* win) {
  Window* const window = win != nullptr ? windows.find(*win) : nullptr;
  if (window == nullptr) return real();
  MPI_Win handle = *win;
  const int result = synchronise(call, real, *window, SyncKind::Free);
  if (result == MPI_SUCCESS) windows.remove(handle, window);
  return result;
};

const auto* windowOf(MPI_Win win) { return windows.find(win); }

struct Elements {
  std::int64_t count = 0;
  MPI_Datatype type = MPI_DATATYPE_NULL;
};

Pending begin(Call& call, RmaKind kind, MPI_Win win, int target, Elements sent, Elements received,
              bool request) {
  const Window* const window = windows.find(win);
  if (window == nullptr || target < 0 || target >= window->targets) return {};
  return call.begin(journal::RmaOperation{0, window->id, target, bytesOf(sent.count, sent.type),
                                          bytesOf(received.count, received.type), kind, request});
}

int transfer(Call& call, const auto& real, RmaKind kind, MPI_Win win, int target, Elements sent,
             Elements received, auto... request) {
  const Pending pending = begin(call, kind, win, target, sent, received, sizeof...(request) > 0);
  if constexpr (sizeof...(request) > 0) {
    return started(call, pending, real(), request...);
  } else {
    return returned(call, pending, real());
  }
}

constexpr auto kPut = [](Call& call, const auto& real, const void*, auto count, MPI_Datatype type, int target,
                         MPI_Aint, auto, MPI_Datatype, MPI_Win win, auto... request) {
  return transfer(call, real, RmaKind::Put, win, target, {count, type}, {}, request...);
};

constexpr auto kGet = [](Call& call, const auto& real, void*, auto count, MPI_Datatype type, int target,
                         MPI_Aint, auto, MPI_Datatype, MPI_Win win, auto... request) {
  return transfer(call, real, RmaKind::Get, win, target, {}, {count, type}, request...);
};

constexpr auto kAccumulate = [](Call& call, const auto& real, const void*, auto count, MPI_Datatype type,
                                int target, MPI_Aint, auto, MPI_Datatype, MPI_Op, MPI_Win win,
                                auto... request) {
  return transfer(call, real, RmaKind::Accumulate, win, target, {count, type}, {}, request...);
};

// With MPI_NO_OP the origin's arguments are ignored.
constexpr auto kGetAccumulate = [](Call& call, const auto& real, const void*, auto count, MPI_Datatype type,
                                   void*, auto resultCount, MPI_Datatype resultType, int target, MPI_Aint,
                                   auto, MPI_Datatype, MPI_Op op, MPI_Win win, auto... request) {
  return transfer(call, real, RmaKind::GetAccumulate, win, target, {op == MPI_NO_OP ? 0 : count, type},
                  {resultCount, resultType}, request...);
};

constexpr auto kFetchAndOp = [](Call& call, const auto& real, const void*, void*, MPI_Datatype type,
                                int target, MPI_Aint, MPI_Op op, MPI_Win win) {
  return transfer(call, real, RmaKind::FetchAndOp, win, target, {op == MPI_NO_OP ? 0 : 1, type}, {1, type});
};

constexpr auto kCompareAndSwap = [](Call& call, const auto& real, const void*, const void*, void*,
                                    MPI_Datatype type, int target, MPI_Aint, MPI_Win win) {
  return transfer(call, real, RmaKind::CompareAndSwap, win, target, {2, type}, {1, type});
};

constexpr auto kFence = [](Call& call, const auto& real, int, MPI_Win win) {
  Window* const window = windows.find(win);
  if (window == nullptr) return real();
  const int result = synchronise(call, real, *window, SyncKind::Fence);
  if (result == MPI_SUCCESS) ++window->fences;
  return result;
};

template <SyncKind Kind>
constexpr auto kSyncAll = [](Call& call, const auto& real, auto...) {
  const Window* const window = windows.find(real.last());
  return window != nullptr ? synchronise(call, real, *window, Kind) : real();
};

int synchroniseWith(Call& call, const auto& real, SyncKind kind, int target, MPI_Win win) {
  const Window* const window = windows.find(win);
  if (window == nullptr || target < 0 || target >= window->targets) return real();
  return synchronise(call, real, *window, kind, target);
}

template <SyncKind Kind>
constexpr auto kSyncTarget = [](Call& call, const auto& real, int target, MPI_Win win) {
  return synchroniseWith(call, real, Kind, target, win);
};

constexpr auto kLock = [](Call& call, const auto& real, int type, int target, int, MPI_Win win) {
  const SyncKind kind = type == MPI_LOCK_EXCLUSIVE ? SyncKind::LockExclusive : SyncKind::LockShared;
  return synchroniseWith(call, real, kind, target, win);
};

template <SyncKind Kind, std::uint32_t Window::*Epoch>
constexpr auto kOpenEpoch = [](Call& call, const auto& real, MPI_Group handle, int, MPI_Win win) {
  Window* const window = windows.find(win);
  std::uint32_t group = 0;
  if (window != nullptr) slowPath([&] { group = groupOf(handle).id; });
  if (group == 0) return real();
  const int result = synchronise(call, real, *window, Kind, journal::kAny, group);
  if (result == MPI_SUCCESS) window->*Epoch = group;
  return result;
};

template <SyncKind Kind, std::uint32_t Window::*Epoch>
constexpr auto kCloseEpoch = [](Call& call, const auto& real, MPI_Win win) {
  Window* const window = windows.find(win);
  if (window == nullptr || window->*Epoch == 0) return real();
  const int result = synchronise(call, real, *window, Kind, journal::kAny, window->*Epoch);
  if (result == MPI_SUCCESS) window->*Epoch = 0;
  return result;
};

constexpr auto kPollEpoch = [](Call& call, const auto& real, MPI_Win win, const int* done) {
  const int result = real();
  if (result != MPI_SUCCESS) return result;
  if (*done == 0) return call.markUnsuccessful(), result;
  return kCloseEpoch<SyncKind::Wait, &Window::exposedTo>(
      call, []() -> int { return MPI_SUCCESS; }, win);
};

}  // namespace

void bindOneSided(Bindings& bindings) {
  MPITAP_BIND(Win_create, Plain, kCreate);
  MPITAP_BIND(Win_allocate, Plain, kAllocate);
  MPITAP_BIND(Win_allocate_shared, Plain, kAllocate);
  MPITAP_BIND(Win_create_dynamic, Plain, kCreateDynamic);
  MPITAP_BIND(Win_free, Plain, kFreeWindow);
  MPITAP_BIND(Win_set_name, Plain, kSetName<windowOf>);
  MPITAP_BIND(Win_set_info, Plain, kTimedOnly);

  MPITAP_BIND(Put, Plain, kPut);
  MPITAP_BIND(Rput, Plain, kPut);
  MPITAP_BIND(Get, Plain, kGet);
  MPITAP_BIND(Rget, Plain, kGet);
  MPITAP_BIND(Accumulate, Plain, kAccumulate);
  MPITAP_BIND(Raccumulate, Plain, kAccumulate);
  MPITAP_BIND(Get_accumulate, Plain, kGetAccumulate);
  MPITAP_BIND(Rget_accumulate, Plain, kGetAccumulate);
  MPITAP_BIND(Fetch_and_op, Plain, kFetchAndOp);
  MPITAP_BIND(Compare_and_swap, Plain, kCompareAndSwap);

  MPITAP_BIND(Win_fence, Plain, kFence);
  MPITAP_BIND(Win_post, Plain, kOpenEpoch<SyncKind::Post, &Window::exposedTo>);
  MPITAP_BIND(Win_start, Plain, kOpenEpoch<SyncKind::Start, &Window::accessing>);
  MPITAP_BIND(Win_complete, Plain, kCloseEpoch<SyncKind::Complete, &Window::accessing>);
  MPITAP_BIND(Win_wait, Plain, kCloseEpoch<SyncKind::Wait, &Window::exposedTo>);
  MPITAP_BIND(Win_test, Poll, kPollEpoch);
  MPITAP_BIND(Win_lock, Plain, kLock);
  MPITAP_BIND(Win_lock_all, Plain, kSyncAll<SyncKind::LockShared>);
  MPITAP_BIND(Win_unlock, Plain, kSyncTarget<SyncKind::Unlock>);
  MPITAP_BIND(Win_unlock_all, Plain, kSyncAll<SyncKind::Unlock>);
  MPITAP_BIND(Win_flush, Plain, kSyncTarget<SyncKind::Flush>);
  MPITAP_BIND(Win_flush_all, Plain, kSyncAll<SyncKind::Flush>);
  MPITAP_BIND(Win_flush_local, Plain, kSyncTarget<SyncKind::FlushLocal>);
  MPITAP_BIND(Win_flush_local_all, Plain, kSyncAll<SyncKind::FlushLocal>);
  MPITAP_BIND(Win_sync, Plain, kSyncAll<SyncKind::Sync>);
}

}  // namespace mpitap::wrappers
