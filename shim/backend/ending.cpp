#include "shim/backend/ending.h"

#include <unistd.h>

#include <atomic>
#include <cstdio>

#include "collectors/sampling/thread_status.h"
#include "finalize/in_job/finish_child.h"
#include "recorder/output/messages.h"
#include "recorder/output/output.h"
#include "recorder/process.h"
#include "recorder/state.h"
#include "recorder/thread/recorder.h"
#include "recorder/thread/slow_path.h"
#include "shim/backend/exit_signals.h"
#include "shim/backend/held_threads.h"
#include "shim/backend/lifecycle.h"
#include "support/in_job/escape.h"

namespace mpitap::shim {
namespace {

using journal::Stage;
using recorder::output;
using recorder::process;
using recorder::Recorder;
using recorder::state;
using std::chrono::seconds;

// For a job that is failing. Launchers give a rank from one second to half a minute after SIGTERM.
constexpr seconds kPatienceAtDeath{2};
constexpr seconds kPatienceAtExit{5};

std::atomic<pid_t> rankProcess = 0;  // a forked child ends nothing

// What the keeper is to close. Only the first thread that ends the rank sets it.
struct {
  std::atomic<bool> begun = false;
  Stage stage = Stage::Finalized;
  Recorder* recorder = nullptr;
} closing;

bool isRecordingHere() { return rankProcess == getpid() && !closing.begun; }

bool beginClosing(Stage stage) {
  if (closing.begun.exchange(true)) return false;
  closing.stage = stage;
  closing.recorder = Recorder::current();
  return true;
}

// Returns false if it had to give up.
bool closeJournal(seconds patience, bool (*isCalledOff)() = nullptr) {
  const bool closed =
      output().keeper().run([] { process().close(closing.stage, closing.recorder); }, patience, isCalledOff);
  state().stop();
  return closed;
}

void writeOutput(bool (*isCalledOff)() = nullptr) {
  const auto finish = [] {
    runFinish(closing.stage);
    // Programs also write results after MPI_Finalize. But a keeper that cannot see the program's last thread
    // end would keep the process alive.
    if (!collectors::ProcessStatus::isVisible() || !output().watchArchive(commandName()))
      output().keeper().retire();
  };
  // The writer's own watch comes first.
  output().keeper().run(finish, longestSilence() + kPatienceAtExit, isCalledOff);
}

// No marker in the folder can choose the speaker, since touching it would hang too.
void tellOfGivingUp(seconds patience) {
  if (output().rank() != 0 && closing.stage == Stage::Finalized) return;
  recorder::slowPath([&] {
    recorder::say("gave up on closing the trace, since a file operation has hung for " +
                  std::to_string(patience.count()) + " s; 'mpitap check' tells what it lacks");
  });
}

void closeAtExit() {
  const seconds patience = closing.stage == Stage::Exited ? kPatienceAtExit : longestSilence();
  const auto prepare = [] {
    noteBypassedCalls(false);
    process().flush();
  };
  // Output can be made later, but the journal's end cannot.
  const auto isOverdue = [] { return wasToldToEnd(kPatienceAtDeath); };
  if (output().keeper().run(prepare, patience, isOverdue) && closeJournal(patience, isOverdue)) {
    holdOtherThreads();
    writeOutput([] { return wasToldToEnd(); });
  } else if (!wasToldToEnd()) {
    tellOfGivingUp(patience);
  }
}

}  // namespace

seconds longestSilence() {
  // The writers give up on each other first, and a slow file operation gets more time than a slow rank.
  return seconds(3 * state().settings().patience);
}

void prepareEndings() {
  prepareFinish();
  rankProcess = getpid();
}

void beforeFinalize(bool endsMpi) {
  output().define(journal::Progress{Stage::Finalizing});
  if (endsMpi) process().sampler().stop();
  noteBypassedCalls(true);
  output().keeper().run([] { process().flush(); }, seconds(state().settings().patience));
}

void afterFinalize() {
  if (!beginClosing(Stage::Finalized)) return;
  closeJournal(longestSilence()) ? writeOutput() : tellOfGivingUp(longestSilence());
}

void endAtExit(Stage stage) {
  if (!isRecordingHere() || !state().active()) return;
  // The launcher may kill this rank while it waits. This flushes the program's streams just as exit() is
  // about to, whereas fflush would wait for a thread that is reading one.
  fcloseall();
  blockSignalsAtExit();
  holdOtherThreads();
  // An exit from inside MPI is an abort, and so is one from a handler that has interrupted mpitap. The call
  // stays open, and the launcher is not kept waiting.
  const Recorder* const own = Recorder::current();
  if (recorder::SlowPath::underWay() || (own != nullptr && (own->isInCall() || own->isBusy()))) {
    if (output().keeper().runsHere())
      output().keeper().run([] { process().flushBeforeDeath(true); }, kPatienceAtDeath);
  } else if (beginClosing(stage)) {
    closeAtExit();
  }
  restoreEndingSignals();
  releaseThreadsSoon();
}

void beforeAbort() {
  if (!isRecordingHere()) return;
  const auto tell = [] {
    process().flushBeforeDeath(true);
    const std::string folder = support::shellWord(output().folder());
    recorder::sayOnce(
        "remark.abort",
        "MPI_Abort: the trace so far is in " + folder + "; next: " + commandName() + " report " + folder,
        journal::journalFolder(output().folder()));
  };
  output().keeper().run(tell, kPatienceAtExit);
}

bool hasCallsToSend() {
  return isRecordingHere() && output().spool().copies() && output().keeper().runsHere();
}

void beforeDeath(bool isCertain) {
  // Hooks come in a row, such as abort after a handler for a fault. One wait in vain is enough.
  static std::atomic<bool> gaveUp = false;
  if (!hasCallsToSend() || gaveUp) return;
  const recorder::Keeper::Errand certain = [] { process().flushBeforeDeath(true); };
  const recorder::Keeper::Errand likely = [] { process().flushBeforeDeath(false); };
  if (!output().keeper().run(isCertain ? certain : likely, kPatienceAtDeath) && isCertain) gaveUp = true;
}

}  // namespace mpitap::shim
