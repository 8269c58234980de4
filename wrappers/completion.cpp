// What programs do with requests: start, wait, test, cancel and free.
#include <algorithm>
#include <span>

#include "wrappers/operations.h"

namespace mpitap::wrappers {
namespace {

// MPI_Request_get_status and its kin report as the tests do, but leave the requests to a later wait.
enum class Manner { Wait, Test, Peek };

struct Watched {
  MPI_Request handle;  // as it was before the call, which overwrites it
  Pending pending;
};

// The requests of one wait or test.
class Completion {
 public:
  Completion(Call& call, Manner manner, const MPI_Request* requests, std::span<Watched> watched)
      : call_(call),
        manner_(manner),
        requests_(requests),
        watched_(watched),
        // Looking them up afterwards is cheaper for polls and long lists, but then a rival thread may
        // already have been given a handle that this call freed.
        takenFirst_((manner == Manner::Wait && watched.size() <= journal::kMaxAwaited) ||
                    Call::hasOtherThreads()) {
    if (!takenFirst_) {
      for (std::size_t i = 0; i < watched.size(); ++i) watched[i].handle = requests[i];
      return;
    }
    for (std::size_t i = 0; i < watched.size(); ++i) {
      watched[i].handle = requests[i];
      watched[i].pending = take(i);
    }
    held_ = watched.size();
  }
  Completion(const Completion&) = delete;
  Completion& operator=(const Completion&) = delete;

  ~Completion() {
    if (!successful_ && manner_ != Manner::Wait) call_.markUnsuccessful();
    for (std::size_t i = 0; held_ > 0 && i < watched_.size(); ++i) {
      if (watched_[i].pending.kind != Pending::Absent) keep(i, watched_[i].pending);
    }
  }

  // Calls MPI. Returns whether its flags, indices and statuses mean anything.
  bool run(const auto& real, MPI_Status* statuses) {
    const bool listed = takenFirst_ && manner_ == Manner::Wait;
    result_ = listed ? real.awaiting(watched_, statuses) : real.withLast(statuses);
    if (result_ == MPI_SUCCESS) [[likely]]
      return true;
    successful_ = true;
    errorsInStatuses_ = errorClassOf(result_) == MPI_ERR_IN_STATUS;
    if (errorsInStatuses_ || tookPlace(result_)) return true;
    for (std::size_t i = 0; i < watched_.size(); ++i) {
      if (requests_[i] != watched_[i].handle) call_.ended(release(i), Outcome::Cancelled);
    }
    return false;
  }

  void finish(int index, const MPI_Status& status) {
    const auto i = static_cast<std::size_t>(index);
    if (i >= watched_.size() || watched_[i].handle == MPI_REQUEST_NULL) return;
    successful_ = true;
    if (errorsInStatuses_ && !tookPlace(status.MPI_ERROR)) [[unlikely]] {
      if (errorClassOf(status.MPI_ERROR) != MPI_ERR_PENDING) call_.ended(release(i), Outcome::Cancelled);
      return;
    }
    const Pending pending = release(i);
    complete(call_, pending, status);
    if (manner_ == Manner::Peek && pending.kind != Pending::Absent) keep(i, {});
  }

  int result() const { return result_; }

 private:
  Pending take(std::size_t i) {
    if (watched_[i].handle == MPI_REQUEST_NULL) return {0, Pending::Absent};
    return call_.take(bitsOf(watched_[i].handle), requests_ + i);
  }
  Pending release(std::size_t i) {
    if (!takenFirst_) return take(i);
    --held_;
    return {watched_[i].pending.id, std::exchange(watched_[i].pending.kind, Pending::Absent)};
  }
  void keep(std::size_t i, Pending pending) {
    call_.keep(bitsOf(watched_[i].handle), requests_ + i, pending);
  }

  Call& call_;
  Manner manner_;
  const MPI_Request* requests_;
  std::span<Watched> watched_;
  bool takenFirst_;
  std::size_t held_ = 0;  // at least those taken and not finished, which go back
  bool successful_ = false;
  bool errorsInStatuses_ = false;
  int result_ = MPI_SUCCESS;
};

// Room for a call on a list of requests. It is false where MPI is better left to itself.
struct Room {
  Room(Call& call, int count, const MPI_Request* requests, MPI_Status* given, bool statusEach)
      : statuses(given) {
    if (count < 0 || (count > 0 && requests == nullptr)) [[unlikely]]
      return;
    const auto size = static_cast<std::size_t>(count);
    const std::size_t own = given != MPI_STATUSES_IGNORE ? 0 : statusEach ? size : 1;
    std::byte* const memory = call.scratch(size * sizeof(Watched) + (own + 1) * sizeof(MPI_Status));
    if (memory == nullptr) [[unlikely]]
      return;
    watched = {reinterpret_cast<Watched*>(memory), size};
    if (own > 0) statuses = reinterpret_cast<MPI_Status*>(watched.data() + size);
  }
  explicit operator bool() const { return watched.data() != nullptr; }

  std::span<Watched> watched;
  MPI_Status* statuses;
};

int completeOne(Call& call, Manner manner, const auto& real, const MPI_Request* request, const int* done) {
  if (request == nullptr) [[unlikely]]
    return real();
  Watched watched;  // NOLINT(*-member-init)
  const Status status(real.last());
  Completion completion(call, manner, request, {&watched, 1});
  if (completion.run(real, status.get()) && (manner == Manner::Wait || *done != 0))
    completion.finish(0, *status.get());
  return completion.result();
}

constexpr auto kWait = [](Call& call, const auto& real, MPI_Request* request, MPI_Status*) {
  return completeOne(call, Manner::Wait, real, request, nullptr);
};

constexpr auto kTest = [](Call& call, const auto& real, MPI_Request* request, int* done, MPI_Status*) {
  return completeOne(call, Manner::Test, real, request, done);
};

constexpr auto kPeek = [](Call& call, const auto& real, MPI_Request request, int* done, MPI_Status*) {
  return completeOne(call, Manner::Peek, real, &request, done);
};

// A test has a flag before the status, and a wait has none.
bool isDone(MPI_Status* /*status*/) { return true; }
bool isDone(const int* done, MPI_Status* /*status*/) { return *done != 0; }

template <Manner How>
constexpr auto kAll =
    [](Call& call, const auto& real, int count, const MPI_Request* requests, auto... results) {
      const Room room(call, count, requests, real.last(), true);
      if (!room) [[unlikely]]
        return real();
      Completion completion(call, How, requests, room.watched);
      if (completion.run(real, room.statuses) && (isDone(results...) || completion.result() != MPI_SUCCESS)) {
        for (int i = 0; i < count; ++i) completion.finish(i, room.statuses[i]);
      }
      return completion.result();
    };

template <Manner How>
constexpr auto kAny = [](Call& call, const auto& real, int count, const MPI_Request* requests,
                         const int* index, auto... results) {
  const Room room(call, count, requests, real.last(), false);
  if (!room) [[unlikely]]
    return real();
  Completion completion(call, How, requests, room.watched);
  if (completion.run(real, room.statuses) && isDone(results...)) completion.finish(*index, *room.statuses);
  return completion.result();
};

template <Manner How>
constexpr auto kSome = [](Call& call, const auto& real, int count, const MPI_Request* requests,
                          const int* finished, const int* indices, MPI_Status* statuses) {
  const Room room(call, count, requests, statuses, true);
  if (!room) [[unlikely]]
    return real();
  Completion completion(call, How, requests, room.watched);
  if (completion.run(real, room.statuses)) {
    for (int i = 0; i < *finished; ++i) completion.finish(indices[i], room.statuses[i]);
  }
  return completion.result();
};

Pending begin(Call& call, PersistentRequest* operation) {
  if (operation == nullptr) return {0, Pending::Absent};
  const journal::Sequence sequence = operation->next;
  if (sequence.series != 0) {
    call.note(sequence);
    ++operation->next.ordinal;
  }
  switch (operation->kind) {
    case PersistentRequest::Send:
      return call.send(operation->envelope, operation->bytes, operation->mode, true);
    case PersistentRequest::Receive: return call.post(operation->envelope, operation->mode, true);
    default: return call.begin(operation->collective, operation->shares);
  }
}

// Open MPI hands out a new request when the old one is still in use inside it.
[[gnu::noinline]] void follow(MPI_Request before, MPI_Request after) {
  auto operation = persistentRequests.remove(before, persistentRequests.find(before));
  recorder::slowPath([&] { persistentRequests.add(after, std::move(operation)); });
}

[[gnu::noinline]] void takeBackStart(MPI_Request request) {
  PersistentRequest* const operation = persistentRequests.find(request);
  if (operation != nullptr && operation->next.series != 0) --operation->next.ordinal;
}

int start(Call& call, const auto& real, int count, const MPI_Request* requests) {
  const Room room(call, count, requests, MPI_STATUSES_IGNORE, false);
  if (!room) [[unlikely]]
    return real();
  for (int i = 0; i < count; ++i)
    room.watched[i] = {requests[i], begin(call, persistentRequests.find(requests[i]))};
  const int result = real();
  for (int i = 0; i < count; ++i) {
    if (room.watched[i].pending.kind == Pending::Absent) continue;
    if (requests[i] != room.watched[i].handle) [[unlikely]]
      follow(room.watched[i].handle, requests[i]);
    if (result != MPI_SUCCESS) [[unlikely]]
      takeBackStart(requests[i]);
    started(call, room.watched[i].pending, result, requests + i);
  }
  return result;
}

constexpr auto kStart = [](Call& call, const auto& real, MPI_Request* request) {
  return start(call, real, 1, request);
};

constexpr auto kStartAll = [](Call& call, const auto& real, int count, MPI_Request* requests) {
  return start(call, real, count, requests);
};

// Whether it worked shows in the status that completes the request.
constexpr auto kCancel = [](Call&, const auto& real, MPI_Request*) {
  anyRequestCancelled = true;
  return real();
};

constexpr auto kFree = [](Call& call, const auto& real, MPI_Request* request) {
  if (request == nullptr || *request == MPI_REQUEST_NULL) return real();
  MPI_Request handle = *request;
  PersistentRequest* const operation = persistentRequests.find(handle);
  Pending pending = call.take(bitsOf(handle), request);
  // A request that was cancelled and then freed takes no place in the matching.
  int done = 0;
  MPI_Status status{};
  if (anyRequestCancelled && pending.isReceive()) pmpi<Mpi::Request_get_status>(handle, &done, &status);
  const int result = real();
  if (result != MPI_SUCCESS) {
    if (pending.kind != Pending::Absent) call.keep(bitsOf(handle), request, pending);
    return result;
  }
  if (operation != nullptr) persistentRequests.remove(handle, operation);
  if (pending.kind == Pending::SendReceive) {
    const Sendrecv exchange = takeSendrecv(pending);
    call.ended(exchange.send, Outcome::Freed);
    pending = exchange.receive;
  }
  done != 0 ? complete(call, pending, status) : call.ended(pending, Outcome::Freed);
  return result;
};

}  // namespace

void bindCompletion(Bindings& bindings) {
  MPITAP_BIND(Wait, Hot, kWait);
  MPITAP_BIND(Waitall, Hot, kAll<Manner::Wait>);
  MPITAP_BIND(Waitany, Hot, kAny<Manner::Wait>);
  MPITAP_BIND(Waitsome, Hot, kSome<Manner::Wait>);
  MPITAP_BIND(Test, Poll, kTest);
  MPITAP_BIND(Testall, Poll, kAll<Manner::Test>);
  MPITAP_BIND(Testany, Poll, kAny<Manner::Test>);
  MPITAP_BIND(Testsome, Poll, kSome<Manner::Test>);
  MPITAP_BIND(Request_get_status, Poll, kPeek);
  MPITAP_BIND(Request_get_status_all, Poll, kAll<Manner::Peek>);
  MPITAP_BIND(Request_get_status_any, Poll, kAny<Manner::Peek>);
  MPITAP_BIND(Request_get_status_some, Poll, kSome<Manner::Peek>);
  MPITAP_BIND(Start, Hot, kStart);
  MPITAP_BIND(Startall, Hot, kStartAll);
  MPITAP_BIND(Cancel, Plain, kCancel);
  MPITAP_BIND(Request_free, Plain, kFree);
}

}  // namespace mpitap::wrappers
