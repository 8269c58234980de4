#include "recorder/thread/recorder.h"

#include <thread>

#include "recorder/output/output.h"
#include "recorder/sampling/calling_threads.h"
#include "recorder/state.h"
#include "recorder/thread/slow_path.h"
#include "support/in_job/spare_stack.h"

namespace mpitap::recorder {

Recorder::Recorder(std::uint32_t thread, journal::SharedEndings& endings)
    : writer_(store_, thread, [this] { onBlockFull(); }),
      thread_(thread),
      counted_(store_, writer_, endings,
               [this](SiteId site, journal::Unrecorded reason) { return totalInTail(site, reason); }),
      wantsCounters_(state().settings().readsCountersAtCalls()) {
  if (state().settings().maxSize > 0)
    writer_.limitBlockTo(std::max(output().allowance().spend(0), output().allowance().leastRoom()));
}

// Ends what the thread has left open, so that the next begins afresh.
void Recorder::retire() {
  while (depth_ > 0) leaveSlowPath(false);
  for (std::uint64_t open = openPhases_; open > 0; --open) markPhase(nullptr);
  markEndOfThread();
  setBusy(true);
  openFolds_ = usualAt_ = caughtUpAt_ = 0;
  if (counters_) support::withEnoughStack([this] { counters_.reset(); });
  wantsCounters_ = state().settings().readsCountersAtCalls();
  ofThisThread = nullptr;
  setBusy(false);
  showCallsToSampler(nullptr);
}

void Recorder::attach() {
  if (attached_ || !output().attached()) return;
  if (const auto error = output().spool().attach(store_, thread_)) output().cannotWrite(error);
  attached_ = true;
  if (counted_.reason() == journal::Unrecorded::Early) State::noteChange();
}

void Recorder::attachUnlessInCall() {
  if (earlyLock_.exchange(true)) return;
  attach();
  earlyLock_ = false;
}

std::error_code Recorder::close() {
  if (requests_.hasGuessedRest()) {
    output().remark(
        "shared-handle",
        "some requests were never completed, but which is a guess: this MPI gives one handle to all "
        "sends that complete at once, and the program copies its handles");
  }
  attach();
  counted_.end();
  writer_.publish();
  return attached_ ? output().spool().close(store_) : std::error_code{};
}

void Recorder::catchUp() {
  const std::uint32_t changes = State::changes();
  if (changes == caughtUpAt_) [[likely]]
    return;
  caughtUpAt_ = changes;
  sites_.forgetIfOutOfDate();
  slowPath([&] {
    attach();
    if (wantsCounters_) support::withEnoughStack([this] { startCounters(); });  // PAPI needs 24 KiB
  });
  if (wantsBlock_) changeBlock();
  slowPath([this] { followRecording(); });
  const bool plain =
      (!counters_ || counted_.hasWriter()) && attached_ && caughtUpAt_ == changes && state().active();
  usualAt_ = plain ? changes : 0;
}

void Recorder::takeEarlyLock() {
  while (earlyLock_.exchange(true)) std::this_thread::yield();
  holdsEarlyLock_ = true;
}

void Recorder::releaseEarlyLock() {
  earlyLock_ = holdsEarlyLock_ = false;
  if (!attached_ && output().attached()) slowPath([&] { attachUnlessInCall(); });
}

}  // namespace mpitap::recorder
