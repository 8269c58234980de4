#include "recorder/process.h"

#include <pthread.h>
#include <unistd.h>

#include <cerrno>

#include "collectors/clock.h"
#include "recorder/messages.h"
#include "recorder/recorder.h"
#include "recorder/slow_path.h"
#include "support/system.h"
#include "support/text.h"

namespace mpitap::recorder {

using journal::NoteKind;
using journal::Recording;

void Process::start(recorder::Settings settings) {
  settings_ = std::move(settings);
  allowance_.setLimit(settings_.maxSize);
  collectors::Clock::choose(settings_.systemClock);
  define(collectors::Clock::anchor());
  pthread_atfork(nullptr, nullptr, [] { process().continueInChild(); });
  if (settings_.maxSize == 0) {
    full_ = true;
    define(journal::Note{NoteKind::Full, "--max-size 0: calls are counted and not recorded"});
  }
  active_ = true;
}

// Once MPI has begun, the child of a fork shares the mapped tails. Until then it may be the one to begin it.
void Process::continueInChild() {
  bool continues = false;
  if (active() && !attached() && !SlowPath::underWay())
    slowPath([&] { continues = threads_.forgetOthers(); });
  if (!continues) return stop();
  ++changeCount;
}

void Process::stop() {
  active_ = false;
  ++changeCount;
}

std::string Process::startOfDefinitions(const std::string& mpiVersion) const {
  const std::string bootId(support::trimmed(support::readFile("/proc/sys/kernel/random/boot_id")));
  const journal::FileHeader header;
  return std::string(reinterpret_cast<const char*>(&header), sizeof header) +
         encodeFrame(journal::Process{rank(), output_.size(), getpid(), output_.key(), support::hostName(),
                                      bootId, collectors::Clock::isCycleCounter(),
                                      support::commandLine(getpid()), mpiVersion, settings_.stackDepth,
                                      spool_.path()});
}

// Ranks may be swapping names, so each first puts its threads' files aside, under a negative number.
void Process::renumber(int rank, int size, const std::string& mpiVersion) {
  auto error = spool_.renameFiles(-1 - output_.rank());
  {
    const std::lock_guard lock(definitionsMutex_);
    std::string defined;
    if (!error)
      defined = support::readFile(journal::definitionsPath(output_.journal(), output_.rank()), error);
    defined.erase(0, journal::endOfFirstFrame(defined));
    if (const auto failure = output_.claimAgain(settings_, rank, size, definitions_.direct()))
      error = failure;
    defined.insert(0, startOfDefinitions(mpiVersion));
    if (!error) error = definitions_.append(std::as_bytes(std::span{defined}));
    definitionsFailed_ = static_cast<bool>(error);
  }
  if (!error) error = spool_.renameFiles(rank);
  if (!error) return;
  stop();
  journalGone_ = true;
  sayFailure(output_.complaintAboutClaim(error));
}

void Process::attach(int rank, int size, const std::string& mpiVersion) {
  if (attached()) {
    if (hasJournal() && (rank != output_.rank() || size != output_.size())) renumber(rank, size, mpiVersion);
    return;
  }
  if (const auto error = output_.claim(settings_, rank, size, definitions_.direct())) {
    stop();
    return sayOnce(kFailureTopic, output_.complaintAboutClaim(error));
  }
  if (const std::string text = output_.remarkAboutKey(); !text.empty()) remark("job", text);
  keeper_.start(
      [this] { return spool_.copyIfDue(); });  // without it, its errands are done by whoever has them
  spool_.open(settings_.spool, output_, definitions_);
  std::string start = startOfDefinitions(mpiVersion) + encodeFrame(journal::Token{output_.token()});
  std::error_code error;
  std::vector<Message> messages;
  {
    const std::lock_guard lock(definitionsMutex_);
    start += std::exchange(earlyDefinitions_, {}) + encodeFrame(collectors::Clock::anchor());
    error = definitions_.append(std::as_bytes(std::span{start}));
    definitionsFailed_ = static_cast<bool>(error);
    journalGone_ = definitionsFailed_;
    messages.swap(earlyMessages_);
    attached_ = true;
  }
  for (const Message& message : messages) sayOnce(message.topic, message.text, output_.journal());
  if (error) cannotWrite(error);
  ++changeCount;
  threads_.attachAll();
  define(journal::CallCost{Recorder::measureCallCost()});
}

void Process::settle() {
  if (active() && hasJournal()) spool_.relayDefinitions();
}

bool Process::startSampling(std::function<bool()> catchTimerSignal) {
  constexpr std::uint64_t kLeastRoom = 16 << 20;  // a job that only counts calls still has its routines
  if (settings_.sampleRate == 0 || !active() || !hasJournal() || failed_) return false;
  sampler_.start({journal::samplesPath(output_.journal(), rank()), output_.token(), settings_.sampleRate,
                  std::max(settings_.maxSize, kLeastRoom), !support::isLocal(output_.journal()),
                  std::move(catchTimerSignal)});
  return true;
}

void Process::flush() {
  sampler_.flush();
  spool_.copyToFolder();
  noticeChangesOfFolder();
}

// The launcher may kill at any moment, so what matters most goes first.
void Process::flushBeforeDeath(bool isCertain) {
  if (spool_.copyToFolder(true) && isCertain) spool_.abandon();
  sampler_.flush();
  noticeChangesOfFolder();
}

void Process::noticeChangesOfFolder() {
  if (const std::string text = output_.remarkAboutRenaming(); !text.empty()) remark("renamed", text);
  std::unique_lock lock(definitionsMutex_);
  auto error = definitions_.verify();
  lock.unlock();
  const std::string folder = output_.journal();
  if (!error && !journal::statusOf(folder) && errno == ENOENT) error = support::lastError();
  if (error) cannotWrite(error);
}

void Process::close(journal::Stage stage, Recorder* own) {
  stop();
  sampler_.stop();
  Recorder::tellOfDroppedCalls();
  threads_.closeFinished(own);
  spool_.remove();
  if (const std::string text = sampler_.failure(); !text.empty() && !failed_) remark("samples", text);
  define(collectors::Clock::anchor());
  define(journal::Progress{stage});
  std::unique_lock lock(definitionsMutex_);
  const auto error = definitions_.close();
  lock.unlock();
  if (error) cannotWrite(error);
}

void Process::define(const journal::Definition& definition) {
  const std::string frame = encodeFrame(definition);
  std::unique_lock lock(definitionsMutex_);
  if (!attached_) {
    earlyDefinitions_ += frame;
  } else if (!definitionsFailed_) {
    if (const auto error = definitions_.append(std::as_bytes(std::span{frame}))) {
      definitionsFailed_ = true;
      lock.unlock();
      cannotWrite(error);
    }
  }
}

void Process::tell(NoteKind kind, const std::string& topic, const std::string& text) {
  {
    const std::lock_guard lock(definitionsMutex_);
    if (!topics_.emplace(kind, topic).second) return;
    // A process that never initialises MPI is not part of the job, and says nothing.
    if (!attached_) earlyMessages_.push_back({topic, text});
  }
  if (attached()) sayOnce(topic, text, output_.journal());
  define(journal::Note{kind, text});
}

void Process::remark(const std::string& topic, const std::string& text) {
  tell(NoteKind::Remark, "remark." + topic, text);
}

void Process::lose(const std::string& text) { tell(NoteKind::Lost, kFailureTopic, text); }

void Process::sayFailure(const std::string& text) const { sayOnce(kFailureTopic, text, output_.journal()); }

void Process::cannotWrite(std::error_code error) {
  if (!full_) failed_ = true;
  full_ = true;
  ++changeCount;
  if (error == std::errc::no_such_file_or_directory) journalGone_ = true;
  tell(NoteKind::WriteFailed, kFailureTopic, output_.complaintAboutWriting(error));
}

Recording Process::recording() const {
  if (full_) return Recording::Full;
  return paused_ ? Recording::Paused : Recording::On;
}

void Process::setProgramPauses(bool pauses) {
  if (pauses && !toldOfProgramsPause_.exchange(true))
    define(journal::Note{NoteKind::Paused, "paused by MPI_Pcontrol"});
  programPauses_ = pauses;
}

void Process::setOutsideWindow(bool outside) {
  outsideWindow_ = outside;
  ++changeCount;
}

void Process::setPaused(bool paused) {
  if (paused && outsideWindow_ && !toldOfWindow_.exchange(true)) {
    const std::string options = (settings_.from ? " --from " + settings_.from->typed : "") +
                                (settings_.until ? " --until " + settings_.until->typed : "");
    define(journal::Note{NoteKind::Paused, "paused outside the window of" + options +
                                               "; give 'mpitap report' the same to look at that alone"});
  }
  paused_ = paused;
  ++changeCount;
}

void Process::tellOfDropping() {
  tell(NoteKind::Full, "remark.max-size",
       "a journal reached --max-size (" + std::to_string(settings_.maxSize) +
           " bytes): it keeps its first and its newest calls, and only counts those between; raise that, or "
           "MPITAP_MAX_SIZE, for more");
}

void Process::defineForEvents(const journal::Definition& definition) {
  const Recorder* const recorder = Recorder::current();
  if (recorder != nullptr && recorder->recording() == Recording::Full) return;
  define(definition);
  if (allowance_.spendOnDefinition(encodeFrame(definition).size()) || full_.exchange(true)) return;
  ++changeCount;
  tell(NoteKind::Full, "remark.max-objects",
       "past --max-size, a rank made too many communicators, windows or files to keep its newest calls: its "
       "later ones are only counted");
}

}  // namespace mpitap::recorder
