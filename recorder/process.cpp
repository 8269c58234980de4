#include "recorder/process.h"

#include <pthread.h>

#include "collectors/clock.h"
#include "recorder/counter_choice.h"
#include "recorder/thread/recorder.h"
#include "recorder/thread/slow_path.h"
#include "recorder/thread/threads.h"
#include "support/in_job/system.h"

namespace mpitap::recorder {

using journal::NoteKind;

namespace {

std::optional<journal::LateObject> inPlaceOf(const journal::Definition& definition) {
  if (const auto* const made = std::get_if<journal::Communicator>(&definition))
    return {{made->id, made->identity, 0, made->group, made->remoteGroup}};
  if (const auto* const made = std::get_if<journal::Window>(&definition))
    return {{made->id, made->identity, made->communicator}};
  if (const auto* const made = std::get_if<journal::File>(&definition))
    return {{made->id, made->identity, made->communicator}};
  return std::nullopt;
}

}  // namespace

// Each part is made by its first use, which must not be left to a signal handler or the child of a fork.
Process::Process() : state_(state()), output_(output()) { threads(); }

void Process::start(Settings settings) {
  state_.setSettings(std::move(settings));
  output_.start({[this] { sampler_.stop(); }, [this] { return sampler_.hasRunOutOfRoom(); }});
  collectors::Clock::choose(state_.settings().systemClock);
  output_.define(collectors::Clock::anchor());
  pthread_atfork(nullptr, nullptr, [] { process().continueInChild(); });
  if (state_.settings().maxSize == 0) {
    state_.setFull();
    output_.define(journal::Note{NoteKind::Full, "--max-size 0: calls are counted and not recorded"});
  }
  state_.start();
}

// Once MPI has begun, the child of a fork shares the mapped tails. Until then it may be the one to begin it.
void Process::continueInChild() {
  bool continues = false;
  if (state_.active() && !output_.attached() && !SlowPath::underWay())
    slowPath([&] { continues = threads().forgetOthers(); });
  if (!continues) return state_.stop();
  State::noteChange();
}

void Process::attach(int rank, int size, const std::string& mpiVersion) {
  if (output_.attached()) return output_.renumber(rank, size, mpiVersion);
  output_.attach(rank, size, mpiVersion);
  if (!output_.attached()) return;
  threads().attachAll();
  output_.define(journal::CallCost{Recorder::measureCallCost()});
}

bool Process::startSampling(std::function<bool()> catchTimerSignal) {
  const unsigned rate = state_.settings().sampleRate;
  if (!state_.active() || !output_.hasJournal() || state_.hasFailed()) return false;
  collectors::SampledCounters counters = countersForSamples();
  if (rate == 0) return false;
  const std::string folder = output_.journalFolder();
  sampler_.start({journal::samplesPath(folder, output_.rank()), output_.token(), rate,
                  output_.roomPlan().samples, !support::isLocal(folder), std::move(catchTimerSignal),
                  std::move(counters)});
  return true;
}

void Process::flush() {
  sampler_.flush();
  output_.spool().copyToFolder();
  output_.noticeChangesOfFolder();
}

// The launcher may kill at any moment, so what matters most goes first.
void Process::flushBeforeDeath(bool isCertain) {
  if (output_.spool().copyToFolder(true) && isCertain) output_.spool().abandon();
  sampler_.flush();
  output_.noticeChangesOfFolder();
}

void Process::close(journal::Stage stage, Recorder* own) {
  output_.beginClosing();
  state_.stop();
  sampler_.stop();
  Recorder::tellOfDroppedCalls();
  threads().closeFinished(own);
  output_.spool().remove();
  if (const std::string text = sampler_.failure(); !text.empty() && !state_.hasFailed())
    output_.remark("samples", text);
  output_.close(stage);
}

void Process::defineForEvents(const journal::Definition& definition) {
  if (Recorder* const recorder = Recorder::current();
      recorder != nullptr && recorder->recording() == journal::Recording::Full) {
    if (const auto late = inPlaceOf(definition)) recorder->writer().write(*late);
    return;
  }
  output_.define(definition);
  if (output_.allowance().spendOnDefinition(encodeFrame(definition).size()) || !state_.setFull()) return;
  output_.tell(
      NoteKind::Full, "remark.max-objects",
      "past --max-size, a rank made too many communicators, windows or files to keep its newest calls: its "
      "later ones are only counted");
}

}  // namespace mpitap::recorder
