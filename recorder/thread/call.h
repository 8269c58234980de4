// One MPI call, from its enter to its leave. Guards, clock reads, nesting and folds live here, so
// that a handler says only what the call means.
#pragma once

#include <cstdint>
#include <mutex>
#include <span>

#include "recorder/state.h"
#include "recorder/thread/recorder.h"

namespace mpitap::recorder {

class Call {
 public:
  Call(FunctionId function, const Caller& caller, CallKind kind)
      : Call(enterFastPath(function, caller, kind), kind) {
    if (recorder_ != nullptr) return;
    quick_ = false;
    recorder_ = Recorder::enterSlowPath(function, caller, kind);
  }

  // For a wrapper that keeps the usual case apart, so that the compiler can drop the others from it.
  // Null if this is not the usual case; otherwise the call has begun, and needs a Call.
  static Recorder* enterFastPath(FunctionId function, Caller caller, CallKind kind) {
    Recorder* const recorder = Recorder::current();
    if (recorder == nullptr || kind == CallKind::AlwaysRecorded) [[unlikely]]
      return nullptr;
    const bool entered = kind == CallKind::Poll ? recorder->enterPollFastPath(function, caller)
                                                : recorder->enterFastPath(function, caller);
    return entered ? recorder : nullptr;
  }
  Call(Recorder* entered, CallKind kind) : recorder_(entered), quick_(kind == CallKind::Usual) {}

  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() { leave(); }

  // False for MPI's own calls, and when nothing is being recorded. Nothing else may be called then.
  explicit operator bool() const { return recorder_ != nullptr; }

  void leave() {
    if (quick_ || recorder_ != nullptr) regainControl();
    if (quick_) [[likely]] {
      recorder_->leaveFastPath();
    } else if (recorder_ != nullptr && !(unsuccessful_ && recorder_->leaveUnsuccessfulFastPath())) {
      recorder_->leaveSlowPath(unsuccessful_);
    }
    quick_ = false;
    recorder_ = nullptr;
  }

  // Makes what has been written survive the process. It comes last before MPI is called.
  void publish() {
    writer().publish();
    recorder_->setBusy(false);
  }
  // It comes first after MPI has returned, unless leave() does.
  void regainControl() { recorder_->setBusy(true); }
  // If the binding goes on to call the same function in C, that is this call and no other.
  void enteredByFortranName(FunctionId function) {
    recorder_->expectFromBinding(function);
    quick_ = false;
    publish();
  }
  // An error handler threw, or the thread was cancelled: what the call began did not happen.
  void unwinding() { fail(*recorder_, lastBegun_, begun_); }
  void markUnsuccessful() { unsuccessful_ = true; }

  Pending send(const journal::Envelope& to, std::uint64_t bytes, journal::Mode mode, bool request) {
    return begun(records().send(to, bytes, mode, request), Pending::Other);
  }

  Pending post(const journal::Envelope& from, journal::Mode mode, bool request) {
    const bool wild = (from.peer | from.tag) < 0;
    return begun(records().post(from, mode, request), wild ? Pending::WildReceive : Pending::Receive);
  }

  Pending begin(const journal::Collective& event, std::span<const journal::PeerCounts> shares = {}) {
    const Pending pending = begun(records().write(event), Pending::Other);
    for (const journal::PeerCounts& part : shares) writer().write(part);
    return pending;
  }

  Pending begin(const journal::RmaOperation& event) { return begun(records().write(event), Pending::Other); }
  Pending begin(const journal::FileAccess& event) {
    return begun(records().write(event), Pending::FileAccess);
  }
  Pending begin(const journal::WindowSync& event) {
    note(event);
    return begun(journal::kSynchronisation, Pending::Other);
  }

  // An event that needs no ending.
  void note(const auto& event) { records().write(event); }

  void received(Pending pending, int source, int tag, std::uint64_t bytes) {
    if (pending.kind == Pending::Receive) [[likely]] {
      records().receivedAsPosted(pending.id, bytes);
    } else if (pending.isRecorded()) {
      note(journal::Received{pending.id, source, tag, bytes});
    }
  }

  void ended(Pending pending, journal::Outcome outcome, std::uint64_t bytes = 0) {
    if (pending.kind == Pending::Other && outcome == journal::Outcome::Completed) [[likely]] {
      records().completed(pending.id);
    } else if (pending.isRecorded()) {
      note(journal::Finished{pending.id, outcome, bytes});
    }
  }

  // Ends a blocking send, collective, transfer or synchronisation, for which the leave is record enough.
  void returned(Pending pending, bool succeeded) {
    if (!succeeded) [[unlikely]]
      ended(pending, journal::Outcome::Failed);
  }

  // In place of publish(), with the requests that the call is about to wait for.
  template <class Requests>
  void publishAwaited(const Requests& requests) {
    records().publishAwaited(requests, [](const auto& request) {
      return request.pending.isRecorded() ? request.pending.id : journal::EventWriter::kNoOperation;
    });
    recorder_->setBusy(false);
  }
  // It must follow the wait.
  void withdrawAwaited() { writer().publish(); }

  void keep(std::uint64_t handle, const void* variable, Pending pending) {
    const TableGuard guard(recorder_->requests());
    recorder_->requests().add(handle, variable, pending);
  }

  Pending take(std::uint64_t handle, const void* variable) {
    Pending pending;
    {
      const TableGuard guard(recorder_->requests());
      pending = recorder_->requests().take(handle, variable);
    }
    if (pending.kind != Pending::Absent) [[likely]]
      return pending;
    return takeFromOthers(recorder_, handle, variable);
  }

  std::byte* scratch(std::size_t bytes) { return recorder_->scratch(bytes); }

  // Whether two threads may be in MPI at once.
  static void setConcurrent(bool isConcurrent) { concurrent.store(isConcurrent, std::memory_order_relaxed); }
  static bool hasOtherThreads() {
    return concurrent.load(std::memory_order_relaxed) && state().threadCount() > 1;
  }

 private:
  class TableGuard {
   public:
    explicit TableGuard(RequestTable& table)
        : table_(concurrent.load(std::memory_order_relaxed) ? &table : nullptr) {
      if (table_ != nullptr) table_->lock();
    }
    TableGuard(const TableGuard&) = delete;
    TableGuard& operator=(const TableGuard&) = delete;
    ~TableGuard() {
      if (table_ != nullptr) table_->unlock();
    }

   private:
    RequestTable* table_;
  };

  journal::EventWriter& writer() { return recorder_->writer(); }
  // The writer, once the call's enter has been written.
  journal::EventWriter& records() {
    if (!quick_) recorder_->unfold();
    return writer();
  }

  Pending begun(journal::OperationId id, Pending::Kind kind) {
    lastBegun_ = id;
    ++begun_;
    return {id, kind};
  }

  // They are static so that a Call can stay in registers.
  static void fail(Recorder& recorder, journal::OperationId last, unsigned count);
  static Pending takeFromOthers(const Recorder* recorder, std::uint64_t handle, const void* variable);

  static inline std::atomic<bool> concurrent = false;

  Recorder* recorder_;
  journal::OperationId lastBegun_ = 0;
  unsigned begun_ = 0;
  bool quick_;
  bool unsuccessful_ = false;
};

}  // namespace mpitap::recorder
