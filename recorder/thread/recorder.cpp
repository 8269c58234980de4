#include "recorder/thread/recorder.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "recorder/sampling/calling_threads.h"
#include "recorder/thread/signal_context.h"
#include "recorder/thread/slow_path.h"
#include "support/in_job/spare_stack.h"

namespace mpitap::recorder {

using journal::Recording;
using journal::Unrecorded;

namespace {

constexpr std::uint32_t kUntimedPolls = 30;  // a prime period, so that a loop's own rhythm is not sampled

constexpr std::uint64_t kDeepestPhase = 1000;

// Whether signal handlers made such calls that are not in the journal.
std::atomic<bool> droppedLocalCalls = false;
std::atomic<bool> droppedOtherCalls = false;

Unrecorded whyOnlyCounted(Recording recording) {
  if (recording == Recording::Full) return process().hasFailed() ? Unrecorded::Failed : Unrecorded::Full;
  return recording == Recording::Paused ? Unrecorded::Paused : Unrecorded::Early;
}

}  // namespace

Recorder::Recorder(std::uint32_t thread)
    : writer_(store_, thread, [this] { onBlockFull(); }),
      thread_(thread),
      live_(store_.liveState(), thread),
      skipped_(live_),
      wantsCounters_(!process().settings().counters.empty()) {
  if (process().settings().maxSize > 0)
    writer_.limitBlockTo(std::max(process().allowance().spend(0), process().allowance().leastRoom()));
}

// The first thread finds out which counters work, and the others take the same or none.
void Recorder::startCounters() {
  wantsCounters_ = false;
  countersBefore_ = countersNow_;
  static const std::vector<std::string>& working = *[&] {
    std::vector<std::string> complaints;
    counters_ = std::make_unique<collectors::CounterSet>(process().settings().counters, complaints);
    if (!collectors::whyNoCounters().empty())
      complaints.push_back("counters are left out: " + collectors::whyNoCounters());
    for (std::size_t i = 0; i < complaints.size(); ++i)
      process().remark("counter-" + std::to_string(i), complaints[i]);
    process().define(journal::Counters{counters_->names()});
    return new std::vector(counters_->names());
  }();
  std::vector<std::string> complaints;
  if (!counters_) counters_ = std::make_unique<collectors::CounterSet>(working, complaints);
  if (!complaints.empty()) process().remark("thread-counters", "a thread has no counters: " + complaints[0]);
  if (working.empty() || counters_->names() != working) counters_.reset();
}

Recorder* Recorder::currentOrNew() {
  if (!process().active() || SlowPath::underWay()) return nullptr;
  if (ofThisThread != nullptr) [[likely]]
    return ofThisThread;
  slowPath([] {
    static const pthread_key_t atThreadExit = [] {
      pthread_key_t key{};
      pthread_key_create(&key, [](void* recorder) {
        if (process().active()) slowPath([&] { static_cast<Recorder*>(recorder)->retire(); });
        ofThisThread = nullptr;
      });
      return key;
    }();
    ofThisThread = process().threads().acquire();
    pthread_setspecific(atThreadExit, ofThisThread);
    showRecorderToSampler(ofThisThread);
    constexpr int kMostNamed = 256;  // a program may start millions of threads, one after another
    if (static std::atomic<std::int64_t> named = 0; named++ < kMostNamed)
      process().define(
          journal::SystemThread{ofThisThread->thread_, static_cast<std::int32_t>(syscall(SYS_gettid))});
  });
  return ofThisThread;
}

// Ends what the thread has left open, so that the next begins afresh.
void Recorder::retire() {
  while (depth_ > 0) leaveSlowPath(false);
  for (std::uint64_t open = openPhases_; open > 0; --open) markPhase(nullptr);
  markEndOfThread();
  setBusy(true);
  openFolds_ = usualAt_ = countingAt_ = caughtUpAt_ = 0;
  if (counters_) support::withEnoughStack([this] { counters_.reset(); });
  wantsCounters_ = !process().settings().counters.empty();
  ofThisThread = nullptr;
  setBusy(false);
  showRecorderToSampler(nullptr);
  process().threads().release(this);
}

void Recorder::forgetCounters() {
  static_cast<void>(
      counters_.release());  // NOLINT(*-unused-return-value): closing them would stop the parent's
  wantsCounters_ = !process().settings().counters.empty();
}

void Recorder::attach() {
  if (attached_ || !process().attached()) return;
  if (const auto error = process().spool().attach(store_, thread_)) process().cannotWrite(error);
  attached_ = true;
}

void Recorder::attachUnlessInCall() {
  if (earlyLock_.exchange(true)) return;
  attach();
  earlyLock_ = false;
}

[[gnu::always_inline]] inline void Recorder::beginWork() {
  setBusy(true);
  if (attached_ || holdsEarlyLock_) [[likely]]
    return;
  while (earlyLock_.exchange(true)) std::this_thread::yield();
  holdsEarlyLock_ = true;
}

[[gnu::always_inline]] inline void Recorder::endWork() {
  if (holdsEarlyLock_ && depth_ == 0) [[unlikely]] {
    earlyLock_ = holdsEarlyLock_ = false;
    if (!attached_ && process().attached()) slowPath([&] { attachUnlessInCall(); });
  }
  setBusy(false);
}

std::error_code Recorder::close() {
  if (requests_.hasGuessedRest()) {
    process().remark(
        "shared-handle",
        "some requests were never completed, but which is a guess: this MPI gives one handle to all "
        "sends that complete at once, and the program copies its handles");
  }
  attach();
  writer_.publish();
  return attached_ ? process().spool().close(store_) : std::error_code{};
}

// A change of block allocates, and this call may be a signal handler's. So it is left to the next call, which
// takes the careful path and can ask.
void Recorder::onBlockFull() {
  if (std::exchange(wantsBlock_, true) || !writer_.useSlack()) return changeBlock();
  usualAt_ = countingAt_ = caughtUpAt_ = 0;
}

void Recorder::changeBlock() {
  wantsBlock_ = false;
  openFolds_ = 0;
  slowPath([&] {
    writer_.nextBlock();
    limitBlock();
  });
}

// A segment begins between calls, so the next one is sent down the careful path.
void Recorder::limitBlock() {
  if (const auto error = store_.failure()) return process().cannotWrite(error);
  if (recording_ == Recording::Full || process().settings().maxSize == 0) return;
  Allowance& allowance = process().allowance();
  const auto* const segments = store_.segments();
  const std::uint64_t room = segments != nullptr ? segments->room() : allowance.spend(store_.sealedBytes());
  wantsSegment_ = room <= (segments != nullptr ? std::min(allowance.leastRoom(), allowance.segment() / 8)
                                               : allowance.leastRoom());
  if (!wantsSegment_) return writer_.limitBlockTo(room);
  usualAt_ = countingAt_ = caughtUpAt_ = 0;
}

// Without a descriptor to spare, it tries again after the next block.
void Recorder::beginSegment() {
  wantsBlock_ = wantsSegment_ = false;
  openFolds_ = 0;
  slowPath([&] {
    if (!std::exchange(sharesSegments_, true)) process().allowance().addThreadWithSegments();
    if (writer_.bytesInBlock() != 0) writer_.nextBlock();
    if (!store_.beginSegment(process().allowance().segment(), recording_) && !store_.failure()) return;
    if (store_.segments() != nullptr && store_.segments()->hasDropped()) process().tellOfDropping();
    limitBlock();
  });
}

void Recorder::catchUp() {
  const std::uint32_t changes = Process::changes();
  if (changes == caughtUpAt_) [[likely]]
    return;
  caughtUpAt_ = changes;
  sites_.forgetIfOutOfDate();
  slowPath([&] {
    attach();
    if (wantsCounters_) support::withEnoughStack([this] { startCounters(); });  // PAPI needs 24 KiB
  });
  if (wantsBlock_) changeBlock();
  if (wantsSegment_ && attached_) {
    if (depth_ > 0) return void(caughtUpAt_ = 0);
    beginSegment();
  }
  if (process().shouldPause() != process().isPaused()) {
    if (depth_ > 0) return void(caughtUpAt_ = 0);  // not inside a call
    slowPath([&] { process().ledger().followProcess(writer_, [this] { markTime(); }); });
  }
  const Ticks now = collectors::Clock::now();  // first, so that no later change seems to come before this
  if (const Recording recording = process().recording(); recording != recording_ && depth_ == 0) {
    recording_ = recording;
    totalsBySite_.clear();
    openFolds_ = 0;
    writer_.write(journal::RecordingState{now, recording});
    writer_.publish();
    if (recording == Recording::On) live_.followEvents();
  } else if (recording != recording_) {
    caughtUpAt_ = 0;  // not inside a call
    return;
  }
  const bool plain = !counters_ && attached_ && !wantsBlock_ && !wantsSegment_ && process().active();
  usualAt_ = plain && recording_ == Recording::On ? changes : 0;
  countingAt_ = plain && recording_ != Recording::On && !process().hasFailed() ? changes : 0;
}

// A signal handler may have interrupted malloc. A call that communicates takes that risk in any case.
bool Recorder::mustNotAllocate(const Function& function) { return function.local && isInSignalHandler(); }

// Catching up allocates.
bool Recorder::mustPutOffUpkeep(const Function& function) {
  if (ofThisThread == nullptr || ofThisThread->caughtUpAt_ == Process::changes()) [[likely]]
    return false;
  if (!mustNotAllocate(function)) return false;
  return droppedLocalCalls = true;
}

// So does learning a new site or thread.
bool Recorder::mustDrop(const Function& function, const void* caller) {
  const bool interrupts = SlowPath::underWay() || (ofThisThread != nullptr && ofThisThread->busy_);
  const std::optional<Origin> origin = recentOriginOf(caller);
  if (origin == Origin::Mpi) return true;
  if (!interrupts && (!function.local || (origin && ofThisThread != nullptr))) [[likely]]
    return false;
  if (!isInSignalHandler()) return interrupts;
  (function.local ? droppedLocalCalls : droppedOtherCalls) = true;
  return true;
}

void Recorder::tellOfDroppedCalls() {
  if (droppedOtherCalls) {
    process().lose("some MPI calls from signal handlers are missing, as they interrupted mpitap");
  } else if (droppedLocalCalls) {
    process().remark("signals", "some local MPI calls from signal handlers are neither recorded nor counted");
  }
}

Recorder* Recorder::enterSlowPath(FunctionId function, const Caller& caller, CallKind kind) {
  if (!process().active() || mustPutOffUpkeep(functions()[function])) return nullptr;
  // A site that the thread knows is the program's.
  if (Recorder* const own = ofThisThread; own != nullptr && own->depth_ == 0 && !own->busy_ &&
                                          !SlowPath::underWay() && own->sites_.isUpToDate()) {
    own->beginWork();
    if (const SiteId site = own->sites_.findKnown(function, caller); site != Sites::kNone) {
      own->enter(functions()[function], site, kind);
      return own;
    }
    own->endWork();
  }
  if (mustDrop(functions()[function], caller.address)) return nullptr;
  const Origin origin = originOf(caller.address);
  const bool nested = ofThisThread != nullptr && ofThisThread->isInCall();
  // What a layer below mpitap calls while it has the program's call is its own business.
  if (origin == Origin::Mpi || origin == (nested ? Origin::Layer : Origin::Callback)) return nullptr;
  Recorder* const self = currentOrNew();
  if (self == nullptr) return nullptr;
  if (nested && origin == Origin::Binding && self->frames_[self->depth_ - 1].expected == function)
    return nullptr;
  self->beginWork();
  if (self->enterAt(function, caller, origin, kind)) return self;
  self->endWork();
  return nullptr;
}

inline bool Recorder::enterAt(FunctionId function, const Caller& caller, Origin origin, CallKind kind) {
  if (depth_ == kMaxDepth) {
    slowPath([] { process().lose("calls nested more than 8 callbacks deep are not recorded"); });
    return false;
  }
  const SiteId site = sites_.find(function, caller, origin);
  if (site == Sites::kNone) return false;
  enter(functions()[function], site, kind);
  return true;
}

void Recorder::enter(const Function& function, SiteId site, CallKind kind) {
  const bool excluded = function.excluded;
  if (depth_ > 0) {
    writer_.publish();  // takes back the outer call's awaited requests
    frames_[depth_ - 1].mayFold = false;
    if (frames_[depth_ - 1].fold != nullptr) record();
  }
  catchUp();

  Frame& frame = frames_[depth_];
  frame.site = site;
  frame.mayFold = false;
  std::ranges::copy(readCounters(), frame.counters.begin());
  const bool onlyCounts = recording_ != Recording::On || (!attached_ && store_.isBacklogFull());
  if (excluded || (onlyCounts && kind != CallKind::AlwaysRecorded)) {
    frame.total = totalOf(function, site, excluded ? Unrecorded::Excluded : whyOnlyCounted(recording_));
    ++frame.total->calls;
    if (countingAt_ != 0 && !excluded) rememberTotal(function, site, frame.total);
  } else if (kind == CallKind::Poll && depth_ == 0 && process().settings().foldPolls) {
    Fold* const fold = findFold(site);
    if (fold != nullptr && joinFold(*fold)) return;
    if (fold != nullptr || openFolds_ == kMaxFolds) openFolds_ = 0;
    frame.mayFold = true;
  } else {
    openFolds_ = 0;
  }
  ++depth_;
  frame.entered = collectors::Clock::now();
  if (frame.total == nullptr) writeEnter(frame);
  if (frame.total != nullptr || recording_ != Recording::On || depth_ > 1) show(frame, function, kind);
}

// A callback's local call leaves the call around it shown, with its operations.
void Recorder::show(Frame& frame, const Function& function, CallKind kind) {
  if (depth_ > 1 && function.local) return;
  if (frame.total == nullptr && recording_ == Recording::On) return live_.followEvents();
  frame.shownAs = function.name;
  live_.enter(frame.site, function.name, frame.entered, kind == CallKind::Poll);
}

void Recorder::stopShowing(Ticks now, bool unsuccessful) {
  const Frame* const outer = depth_ > 1 ? &frames_[depth_ - 2] : nullptr;
  if (outer != nullptr && outer->shownAs != nullptr) {
    live_.enter(outer->site, outer->shownAs, outer->entered, false);
  } else if (outer != nullptr || recording_ == Recording::On) {
    live_.followEvents();
  } else {
    live_.leave(now, unsuccessful);
  }
}

std::span<const std::int64_t> Recorder::addToEarlier(std::span<const std::int64_t> values, bool hadFailed) {
  if (counters_->hasFailed() && !hadFailed) {
    slowPath([] { process().lose("the counters can no longer be read, and stand still from here on"); });
  }
  for (std::size_t i = 0; i < values.size(); ++i)
    __builtin_add_overflow(countersBefore_[i], values[i], &countersNow_[i]);
  return {countersNow_.data(), values.size()};
}

std::span<const std::int64_t> Recorder::countersAtEnter(const Frame& frame) const {
  return {frame.counters.data(), counters_ ? counters_->names().size() : 0};
}

void Recorder::writeEnter(const Frame& frame) {
  if (counters_) writer_.counters(countersAtEnter(frame));
  writer_.enter(frame.site, frame.entered);
}

void Recorder::record() {
  Frame& frame = frames_[depth_ - 1];
  if (frame.fold != nullptr) {
    frame.site = frame.fold->site;
    frame.mayFold = false;
    --std::exchange(frame.fold, nullptr)->record->calls;
  } else if (frame.total != nullptr) {
    --std::exchange(frame.total, nullptr)->calls;
  } else {
    return;
  }
  openFolds_ = 0;
  writeEnter(frame);
  writer_.publish();
}

void Recorder::recordFromNow() {
  Frame& frame = frames_[depth_ - 1];
  if (frame.total == nullptr) return record(), markTime();
  const Ticks now = std::max(collectors::Clock::now(), frame.entered);
  frame.total->time += now - std::exchange(frame.entered, now);
  record();
}

void Recorder::resumeInCall() {
  slowPath([] { process().ledger().awaitCounts(); });
  recordFromNow();
}

void Recorder::markTime() {
  openFolds_ = 0;
  if (process().threads().count() > 1)
    writer_.write(journal::RecordingState{collectors::Clock::now(), recording_});
}

void Recorder::writeOwnCounts() {
  slowPath([this] {
    const OwnersLock::Guard guard(skipped_.lock());
    skipped_.writeCounts(writer_, [this] { markTime(); });
  });
}

void Recorder::setPaused(bool paused) {
  beginWork();
  slowPath([&] {
    process().setProgramPauses(paused);
    process().ledger().followProcess(writer_, [this] { markTime(); });
  });
  openFolds_ = 0;
  catchUp();
  endWork();
}

void Recorder::writeSkipped() {
  beginWork();
  process().ledger().flush(writer_, [this] { markTime(); });
  endWork();
}

void Recorder::leaveSlowPath(bool unsuccessful) {
  Frame& frame = frames_[depth_ - 1];
  const Ticks now = std::max(collectors::Clock::now(), frame.entered);
  unsuccessful = unsuccessful && now - frame.entered <= kMaxFoldSpan;
  if (frame.total != nullptr) {
    std::exchange(frame.total, nullptr)->time += now - frame.entered;
  } else if (unsuccessful && frame.fold != nullptr) {
    leaveFolded(frame, now);
  } else if (unsuccessful && frame.mayFold) {
    startFold(frame, now);
  } else {
    record();
    openFolds_ = 0;
    if (counters_) writer_.counters(readCounters());
    writer_.leave(now);
  }
  writer_.publish();
  if (std::exchange(frame.shownAs, nullptr) != nullptr) stopShowing(now, unsuccessful);
  frame.expected.reset();
  --depth_;
  endWork();
}

void Recorder::leaveFolded(Frame& frame, Ticks now) {
  Fold& fold = *std::exchange(frame.fold, nullptr);
  const auto duration = static_cast<std::uint32_t>(now - frame.entered);
  fold.record->inMpi += duration;
  fold.record->span = static_cast<std::uint32_t>(now - fold.start);
  fold.record->addCounters(countersAtEnter(frame), readCounters());
  fold.estimate = duration;
  fold.untimed = duration < tightLoop() && !counters_ ? kUntimedPolls : 0;
}

void Recorder::startFold(const Frame& frame, Ticks now) {
  const auto before = countersAtEnter(frame);
  journal::OpenFold* const record =
      writer_.fold(static_cast<std::uint32_t>(now - frame.entered), before.size());
  record->addCounters(before, readCounters());
  folds_[openFolds_++] = {record, frame.entered, frame.site, 0, 0};
}

journal::Total* Recorder::totalOf(const Function& function, SiteId site, Unrecorded reason) {
  const std::uint64_t key = std::uint64_t{site} << 8 | static_cast<unsigned>(reason);
  if (const auto found = totals_.find(key); found != totals_.end()) [[likely]]
    return found->second;
  journal::Total* total = &lostTotal_;
  if (mustNotAllocate(function)) {
    droppedLocalCalls = true;
    return total;
  }
  slowPath([&] {
    if (journal::Total* const added = store_.addTotal(site, reason)) total = added;
    if (total == &lostTotal_) process().lose("no room to count the calls from further call sites");
    totals_[key] = total;
  });
  return total;
}

void Recorder::rememberTotal(const Function& function, SiteId site, journal::Total* total) {
  if (total == &lostTotal_ || (site >= totalsBySite_.capacity() && mustNotAllocate(function))) return;
  if (site >= totalsBySite_.size()) slowPath([&] { totalsBySite_.resize(site + 1); });
  if (site < totalsBySite_.size()) totalsBySite_[site] = total;
}

void Recorder::markPhase(const char* name) {
  if (depth_ > 0 || busy_) return;  // a phase in a callback would not nest with the call around it
  if (name == nullptr && openPhases_ == 0) return;
  beginWork();
  catchUp();
  const std::uint64_t level = name != nullptr ? ++openPhases_ : openPhases_--;
  if (level == kDeepestPhase + 1 && name != nullptr) {
    slowPath([] {
      process().remark("deep-phases", "phases nest too deep, so those inside " +
                                          std::to_string(kDeepestPhase) +
                                          " others are left out; is a call of mpitap_phase_end missing?");
    });
  }
  if (recording_ != Recording::Full && level <= kDeepestPhase)
    writePhaseMark(name != nullptr ? phaseNames_.idOf(name) : 0);
  endWork();
}

// The thread is the outermost phase, so an end with no other phase open is its own.
void Recorder::markEndOfThread() {
  beginWork();
  // A digest keeps only so many ends, and those of requests and phases matter more.
  if (recording_ != Recording::Full && store_.segments() == nullptr) writePhaseMark(0);
  endWork();
}

void Recorder::writePhaseMark(std::uint32_t phase) {
  openFolds_ = 0;
  // On a slow counter a short visit would have no length, and readers pass over those.
  lastPhaseMark_ = std::max(collectors::Clock::now(), lastPhaseMark_ + 1);
  writer_.write(journal::PhaseMark{lastPhaseMark_, phase});
  writer_.publish();
}

std::byte* Recorder::growScratch(std::size_t bytes) {
  std::vector<std::byte>& buffer = frames_[depth_ - 1].scratch;
  slowPath([&] {
    buffer = {};
    buffer.resize(bytes + bytes / 4);
  });
  return bytes <= buffer.size() ? buffer.data() : nullptr;
}

}  // namespace mpitap::recorder
