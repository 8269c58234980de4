// One MPI call, from its enter to its leave. Guards, clock reads, nesting, pauses and folds live here, so
// that a handler says only what the call means.
#pragma once

#include <cstdint>
#include <mutex>
#include <span>

#include "recorder/state.h"
#include "recorder/thread/skipping.h"

namespace mpitap::recorder {

class Call {
 public:
  Call(FunctionId function, const Caller& caller, CallKind kind)
      : Call(enterFastPath(function, caller, kind), kind) {
    if (recorder_ != nullptr) return;
    quick_ = false;
    recorder_ = enterOtherwise(function, caller, kind);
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

  // The same for the usual case of a call that is only counted.
  struct Counted {};
  static Recorder* enterCounted(FunctionId function, Caller caller, CallKind kind) {
    Recorder* const recorder = Recorder::current();
    const bool mayCount = recorder != nullptr && kind != CallKind::AlwaysRecorded;
    return mayCount && recorder->enterCounted(function, caller, kind) ? recorder : nullptr;
  }
  Call(Recorder* entered, Counted) : recorder_(entered), quick_(false), counted_(true) {}

  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() { leave(); }

  // False for MPI's own calls, and when nothing is being recorded. Nothing else may be called then.
  explicit operator bool() const { return recorder_ != nullptr; }

  void leave() {
    if (quick_ || recorder_ != nullptr) regainControl();
    if (quick_) [[likely]] {
      recorder_->leaveFastPath();
    } else if (recorder_ != nullptr) {
      const bool left = counted_ ? recorder_->leaveCounted(unsuccessful_)
                                 : unsuccessful_ && recorder_->leaveUnsuccessfulFastPath();
      if (!left) leaveOtherwise(*recorder_, unsuccessful_);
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
  bool isRecording() { return quick_ || recorder_->isRecording(); }

  Pending send(const Address& to, std::uint64_t bytes, journal::Mode mode, bool request) {
    if (!isRecording()) {
      const Pending skipped = counted_ ? skipSend(*recorder_, to, bytes, mode, request)
                                       : skipSendOutOfLine(*recorder_, to, bytes, mode, request);
      if (skipped.kind != Pending::Absent) return skipped;
    }
    return begun(writer().send(to.envelope, bytes, mode, request), Pending::Other);
  }

  Pending post(const Address& from, journal::Mode mode, bool request) {
    if (!isRecording()) {
      const Pending skipped = counted_ ? skipPost(*recorder_, from, mode, request)
                                       : skipPostOutOfLine(*recorder_, from, mode, request);
      if (skipped.kind != Pending::Absent) return skipped;
    }
    const bool wild = (from.envelope.peer | from.envelope.tag) < 0;
    return begun(writer().post(from.envelope, mode, request), wild ? Pending::WildReceive : Pending::Receive);
  }

  void probe(const Address& from);

  Pending begin(const journal::Collective& event, const Place& place,
                std::span<const journal::PeerCounts> shares = {}) {
    if (!isRecording()) {
      const Pending skipped = counted_ ? skipCollective(*recorder_, event, place)
                                       : skipCollectiveOutOfLine(*recorder_, event, place);
      if (skipped.kind != Pending::Absent) return skipped;
    }
    const Pending pending = begun(writer().write(event), Pending::Other);
    for (const journal::PeerCounts& part : shares) writer().write(part);
    return pending;
  }

  Pending begin(const journal::RmaOperation& event) {
    if (isRecording()) return begun(writer().write(event), Pending::Other);
    recorder_->countBytes(event.sent + event.received);
    return {};
  }

  // `place` matters only if it is collective.
  Pending begin(const journal::FileAccess& event, const Place& place);

  // The place's ordinal matters only for a Fence or Free.
  void beginSynchronising(const journal::WindowSync& event, const Place& place);
  void endSynchronising(const journal::WindowSync& event, const Place& place, bool succeeded);

  // An event that needs no ending.
  void note(const auto& event) {
    if (isRecording()) writer().write(event);
  }

  void received(Pending pending, int source, int tag, std::uint64_t bytes) {
    if (counted_ && pending.isSkipped()) {
      pending = endSkipped(*recorder_, pending.skipped(), true, Arrival{source, tag});
      if (!pending.isRecorded()) return recorder_->countBytes(bytes);
    }
    if (!quick_ || !pending.isRecorded()) [[unlikely]]
      pending = settle(*recorder_, quick_, pending, source, tag, bytes);
    if (pending.kind == Pending::Receive) [[likely]] {
      writer().receivedAsPosted(pending.id, bytes);
    } else if (pending.isRecorded()) {
      writer().write(journal::Received{pending.id, source, tag, bytes});
    }
  }

  void ended(Pending pending, journal::Outcome outcome, std::uint64_t bytes = 0) {
    if (counted_ && pending.isSkipped() && outcome == journal::Outcome::Completed) {
      pending = endSkipped(*recorder_, pending.skipped(), true, std::nullopt);
      if (!pending.isRecorded()) return;
    }
    if (!quick_ || !pending.isRecorded()) [[unlikely]]
      pending = settle(*recorder_, quick_, pending, outcome);
    if (pending.kind == Pending::Other && outcome == journal::Outcome::Completed) [[likely]] {
      writer().completed(pending.id);
    } else if (pending.isRecorded()) {
      writer().write(journal::Finished{pending.id, outcome, bytes});
    }
  }

  // Ends a blocking send, collective or transfer, for which the leave is record enough.
  void returned(Pending pending, bool succeeded) {
    if (succeeded && !pending.isSkipped()) [[likely]]
      return;
    ended(pending, succeeded ? journal::Outcome::Completed : journal::Outcome::Failed);
  }

  // In place of publish(), with the requests that the call is about to wait for.
  template <class Requests>
  void publishAwaited(const Requests& requests) {
    if (isRecording()) {
      writer().publishAwaited(requests, [this](const auto& request) {
        if (request.pending.isRecorded()) [[likely]]
          return request.pending.id;
        if (request.pending.isSkipped()) recorder_->skipped().await(request.pending.skipped());
        return journal::EventWriter::kNoOperation;
      });
    } else {
      for (const auto& request : requests) {
        if (request.pending.isRecorded()) recorder_->live().await(request.pending.id);
        if (request.pending.isSkipped()) recorder_->skipped().await(request.pending.skipped());
      }
    }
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

  Pending begun(journal::OperationId id, Pending::Kind kind) {
    lastBegun_ = id;
    ++begun_;
    return {id, kind};
  }

  static Recorder* enterOtherwise(FunctionId function, const Caller& caller, CallKind kind);
  static void leaveOtherwise(Recorder& recorder, bool unsuccessful);

  // For the wrappers that are not made for counting.
  static Pending skipSendOutOfLine(Recorder& recorder, Address to, std::uint64_t bytes, journal::Mode mode,
                                   bool request);
  static Pending skipPostOutOfLine(Recorder& recorder, Address from, journal::Mode mode, bool request);
  static Pending skipCollectiveOutOfLine(Recorder& recorder, const journal::Collective& event, Place place);

  // The unusual endings. They return what is still to be written, and are static so that a Call can stay
  // in registers.
  static Pending settle(Recorder& recorder, bool quick, Pending pending, int source, int tag,
                        std::uint64_t bytes);
  static Pending settle(Recorder& recorder, bool quick, Pending pending, journal::Outcome outcome);
  static void fail(Recorder& recorder, journal::OperationId last, unsigned count);
  static Pending takeFromOthers(const Recorder* recorder, std::uint64_t handle, const void* variable);

  static inline std::atomic<bool> concurrent = false;

  Recorder* recorder_;
  journal::OperationId lastBegun_ = 0;
  unsigned begun_ = 0;
  bool quick_;
  bool counted_ = false;
  bool unsuccessful_ = false;
};

}  // namespace mpitap::recorder
