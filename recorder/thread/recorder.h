// One thread's recording. The usual call is enterFastPath(), a record or two, and leaveFastPath(): no lock,
// no allocation, no system call. Every other case keeps a Frame, on the careful path. Calls that are only
// counted go the same ways, and their records go to journal::CountedCalls.
//
// A call may begin inside another only while MPI has control. At other times the recorder is busy, and the
// call, which only a signal handler can make, is dropped.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "collectors/clock.h"
#include "collectors/counters.h"
#include "journal/write/block_store.h"
#include "journal/write/counted_calls.h"
#include "journal/write/event_writer.h"
#include "recorder/sites/phases.h"
#include "recorder/sites/sites.h"
#include "recorder/state.h"
#include "recorder/thread/requests.h"

namespace mpitap::recorder {

using collectors::CounterValues;
using journal::Ticks;

enum class CallKind : std::uint8_t {
  Usual,
  Poll,            // may turn out unsuccessful
  AlwaysRecorded,  // recorded even while calls are only counted
};

class alignas(64) Recorder {
 public:
  Recorder(std::uint32_t thread, journal::SharedEndings& endings);

  static Recorder* current() { return ofThisThread; }
  // Null if the thread cannot record now.
  static Recorder* currentOrNew();

  [[gnu::always_inline]] bool enterFastPath(FunctionId function, Caller caller) {
    if (!isUsual()) [[unlikely]]
      return false;
    setBusy(true);
    const SiteId site = sites_.findKnown(function, caller);
    if (site == Sites::kNone) [[unlikely]]
      return setBusy(false), false;
    depth_ = 1;
    openFolds_ = 0;
    writer_.enter(site, collectors::Clock::now());
    return true;
  }

  [[gnu::always_inline]] void leaveFastPath() {
    writer_.leave(collectors::Clock::now());
    writer_.publish();
    depth_ = 0;
    setBusy(false);
  }

  // Counts a poll in its site's fold, if the loop has one.
  [[gnu::always_inline]] bool enterPollFastPath(FunctionId function, Caller caller) {
    if (!isUsual() || openFolds_ == 0) return false;
    setBusy(true);
    Fold* const fold = findFold(sites_.findKnown(function, caller));
    if (fold != nullptr && joinFold(*fold)) return true;
    setBusy(false);
    return false;
  }

  // In a tight loop, most polls take the time of the last one that was timed.
  [[gnu::always_inline]] bool leaveUnsuccessfulFastPath() {
    Fold* const fold = frames_[0].fold;
    if (depth_ != 1 || fold == nullptr || fold->untimed == 0) return false;
    --fold->untimed;
    fold->record->inMpi += fold->estimate;
    frames_[0].fold = nullptr;
    depth_ = 0;
    setBusy(false);
    return true;
  }

  [[gnu::always_inline]] void setBusy(bool busy) {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    busy_ = busy;
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }

  // Null if the call is not the program's, or nothing is being recorded.
  static Recorder* enterSlowPath(FunctionId function, const Caller& caller, CallKind kind);
  void leaveSlowPath(bool unsuccessful);

  // For an open call with a Frame, before it writes: a folded poll gets its own record now.
  [[gnu::always_inline]] void unfold() {
    if (frames_[depth_ - 1].fold != nullptr) leaveFold();
  }

  // Takes in what has changed in the process since this thread last looked.
  void catchUp();
  void expectFromBinding(FunctionId function) { frames_[depth_ - 1].expected = function; }
  // Begins a phase, or ends the innermost if there is no name.
  void markPhase(const char* name);
  void setPaused(bool paused);

  // Memory that lasts until the open call ends. Null if there is none to be had.
  [[gnu::always_inline]] std::byte* scratch(std::size_t bytes) {
    std::vector<std::byte>& buffer = frames_[depth_ - 1].scratch;
    return bytes <= buffer.size() ? buffer.data() : growScratch(bytes);
  }

  // Room for the shares of the collective that is about to begin.
  std::vector<journal::PeerCounts>& shares() { return shares_; }

  journal::Recording recording() const { return recording_; }
  bool isInCall() const { return depth_ > 0; }
  // Whether its thread is in mpitap's code, rather than in MPI's or the program's.
  bool isBusy() const { return busy_; }
  journal::EventWriter& writer() { return writer_; }
  RequestTable& requests() { return requests_; }

  // Only its own thread may call this one. Any may call the next; a thread in a call attaches as it leaves.
  void attach();
  void attachUnlessInCall();
  bool isInEarlyCall() const { return earlyLock_; }
  // After a fork, they count another process.
  void forgetCounters();
  std::error_code close();
  static void tellOfDroppedCalls();
  // Times the records of a send, with this thread's counters, in a journal that nobody keeps. In nanoseconds.
  static std::int64_t measureCallCost();

 private:
  static constexpr unsigned kMaxDepth = 8;  // callbacks within callbacks
  static constexpr unsigned kMaxFolds = 16;
  static constexpr Ticks kMaxFoldSpan = Ticks{1} << 30;  // keeps a fold's 32-bit fields from overflowing
  // Long enough to span a turn on a shared core, and short enough that interrupts leave most polls untimed.
  static constexpr Ticks kTimedPerHoldUp = 8;

  struct Fold {
    journal::OpenFold* record;
    Ticks start;
    SiteId site;
    std::uint32_t estimate;
    std::uint32_t untimed;  // polls until the next is timed
  };

  // An open call. With neither `fold` nor `total`, it has been written.
  struct Frame {
    Fold* fold = nullptr;
    journal::Total* total = nullptr;  // if it is excluded
    Ticks entered = 0;
    SiteId site = 0;
    bool mayFold = false;
    std::optional<FunctionId> expected;
    CounterValues counters{};
    std::vector<std::byte> scratch;
  };

  // Polls this close together are timed by sampling.
  static Ticks tightLoop() { return collectors::Clock::ticksPerMicrosecond(); }

  // A loop that was held up may be so again, as when MPI yields the core in a poll. An untimed poll would
  // give that time to the program.
  [[gnu::always_inline]] void timePollsAfter(Ticks holdUp, Ticks now) {
    timePollsUntil_ = std::max(timePollsUntil_, now + kTimedPerHoldUp * holdUp);
  }

  [[gnu::always_inline]] bool isUsual() const {
    return depth_ == 0 && !busy_ && usualAt_ == State::changes();
  }

  [[gnu::always_inline]] Fold* findFold(SiteId site) {
    for (unsigned i = 0; i < openFolds_; ++i) {
      if (folds_[i].site == site) return &folds_[i];
    }
    return nullptr;
  }

  [[gnu::always_inline]] bool joinFold(Fold& fold) {
    const Ticks now = collectors::Clock::now();
    const Ticks span = now - fold.start;
    if (span > kMaxFoldSpan) [[unlikely]]
      return false;
    if (const Ticks gap = span - fold.record->span; gap > tightLoop() * openFolds_) [[unlikely]] {
      timePollsAfter(gap, now);
      fold.untimed = 0;
    }
    ++fold.record->calls;
    fold.record->span = static_cast<std::uint32_t>(span);
    frames_[0].fold = &fold;
    frames_[0].entered = now;
    depth_ = 1;
    return true;
  }

  [[gnu::always_inline]] void beginWork() {
    setBusy(true);
    if (!attached_ && !holdsEarlyLock_) [[unlikely]]
      takeEarlyLock();
  }

  [[gnu::always_inline]] void endWork() {
    if (holdsEarlyLock_ && depth_ == 0) [[unlikely]]
      releaseEarlyLock();
    setBusy(false);
  }

  static bool mustNotAllocate(const Function& function);
  static bool mustPutOffUpkeep(const Function& function);
  static bool mustDrop(const Function& function, const void* caller);
  void takeEarlyLock();
  void releaseEarlyLock();
  void retire();
  void startCounters();
  bool enterAt(FunctionId function, const Caller& caller, Origin origin, CallKind kind);
  void enter(const Function& function, SiteId site, CallKind kind);
  void enterExcluded(const Function& function, Frame& frame);
  void leaveFold();
  void followRecording();
  std::optional<journal::Unrecorded> reasonToCount() const;
  bool mustWriteDigest() const;
  void interruptCounting();
  void recordUntilNextCall();
  void markEndOfThread();
  void writePhaseMark(std::uint32_t phase);
  [[gnu::always_inline]] std::span<const std::int64_t> readCounters() {
    if (!counters_) [[likely]]
      return {};
    const collectors::CounterSet::Troubles known = counters_->troubles();
    return addToEarlier(counters_->read(), known);
  }
  std::span<const std::int64_t> addToEarlier(std::span<const std::int64_t> values,
                                             collectors::CounterSet::Troubles known);
  std::span<const std::int64_t> countersAtEnter(const Frame& frame) const;
  void writeEnter(const Frame& frame);
  void leaveFolded(Frame& frame, Ticks now);
  void startFold(const Frame& frame, Ticks now);
  static std::uint64_t keyOfTotal(SiteId site, journal::Unrecorded reason) {
    return std::uint64_t{site} << 8 | static_cast<unsigned>(reason);
  }
  journal::Total* knownTotalOf(SiteId site, journal::Unrecorded reason) const {
    const auto found = totals_.find(keyOfTotal(site, reason));
    return found != totals_.end() ? found->second : nullptr;
  }
  journal::Total& totalOf(SiteId site, journal::Unrecorded reason);
  journal::Total* totalInTail(SiteId site, journal::Unrecorded reason);
  void onBlockFull();
  void changeBlock();
  void limitBlock();
  void beginSegment();
  [[gnu::cold]] std::byte* growScratch(std::size_t bytes);

  [[gnu::tls_model("initial-exec")]] static inline thread_local Recorder* ofThisThread = nullptr;
  // Whether signal handlers made such calls that are not in the journal.
  static inline std::atomic<bool> droppedLocalCalls = false;
  static inline std::atomic<bool> droppedOtherCalls = false;

  std::uint8_t depth_ = 0;
  bool busy_ = false;
  unsigned openFolds_ = 0;
  // The State::changes() at which the fast path was right; never before MPI_Init, or with counters to record.
  std::uint32_t usualAt_ = 0;
  std::uint32_t caughtUpAt_ = 0;
  journal::BlockStore store_;
  journal::EventWriter writer_;
  RequestTable requests_;
  std::array<Fold, kMaxFolds> folds_{};
  std::array<Frame, kMaxDepth> frames_{};
  Sites sites_;

  std::vector<journal::PeerCounts> shares_;
  std::uint32_t thread_;
  journal::CountedCalls counted_;
  std::uint8_t countedFromDepth_ = 0;  // above 0 in the callbacks of a call that is always recorded
  std::uint64_t pausesBegun_ = 0;
  std::atomic<bool> attached_ = false;
  std::atomic<bool> earlyLock_ = false;  // keeps another thread from attaching it while it writes
  bool holdsEarlyLock_ = false;
  bool wantsBlock_ = false;
  bool wantsSegment_ = false;
  bool sharesSegments_ = false;  // the Allowance counts this thread
  std::uint64_t openPhases_ = 0;
  PhaseNames phaseNames_;
  Ticks lastPhaseMark_ = 0;
  Ticks timePollsUntil_ = 0;
  journal::Recording recording_ = journal::Recording::On;
  std::unique_ptr<collectors::CounterSet> counters_;
  bool wantsCounters_;
  CounterValues countersBefore_{};  // of the threads that had this recorder before
  CounterValues countersNow_{};
  std::unordered_map<std::uint64_t, journal::Total*> totals_;
  journal::Total lostTotal_{};
};

}  // namespace mpitap::recorder
