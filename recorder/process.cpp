#include "recorder/process.h"

#include <pthread.h>
#include <unistd.h>

#include <cerrno>

#include "collectors/clock.h"
#include "recorder/output/command_line.h"
#include "recorder/output/messages.h"
#include "recorder/thread/recorder.h"
#include "recorder/thread/slow_path.h"
#include "support/in_job/escape.h"
#include "support/in_job/free_room.h"
#include "support/in_job/system.h"
#include "support/in_job/text.h"

namespace mpitap::recorder {

using journal::NoteKind;
using journal::Recording;

void Process::start(recorder::Settings settings) {
  settings_ = std::move(settings);
  roomPlan_ = RoomPlan::make(settings_, 1, std::nullopt);
  allowance_.setLimit(roomPlan_.events);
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
         encodeFrame(
             journal::Process{rank(), output_.size(), getpid(), output_.key(), support::hostName(), bootId,
                              collectors::Clock::isCycleCounter(),
                              settings_.keepsArguments ? ownCommand() : withoutArguments(ownCommand()),
                              mpiVersion, settings_.stackDepth, spool_.path()});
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
  if (!error) return planRoom();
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
  planRoom();
  // If it cannot be started, its errands are done by whoever has them.
  keeper_.start([this] { return std::min(spool_.copyIfDue(), watchRoom()); });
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
  settled_ = true;
  keeper_.wake();
}

bool Process::startSampling(std::function<bool()> catchTimerSignal) {
  if (settings_.sampleRate == 0 || !active() || !hasJournal() || failed_) return false;
  sampler_.start({journal::samplesPath(output_.journal(), rank()), output_.token(), settings_.sampleRate,
                  roomPlan_.samples, !support::isLocal(output_.journal()), std::move(catchTimerSignal)});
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
  closed_ = true;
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
    const auto error = definitions_.append(std::as_bytes(std::span{frame}));
    if (!error) return;
    // Without definitions a reader cannot even tell how the rank ended, so they get the first of the room.
    if (support::isOutOfRoom(error)) giveRoomBack(0);
    definitionsFailed_ = !support::isOutOfRoom(error) || definitions_.append(std::as_bytes(std::span{frame}));
    lock.unlock();
    cannotWrite(error);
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

void Process::stopEvents() {
  if (!full_) failed_ = true;
  full_ = true;
  ++changeCount;
}

void Process::planRoom() {
  roomPlan_ = RoomPlan::make(settings_, output_.size(), output_.freeRoom());
  allowance_.setLimit(roomPlan_.events);
}

void Process::giveRoomBack(std::uint64_t keep) {
  stopEvents();
  sampler_.stop();
  room_.giveBack(keep, output_.journal(), rank(), threads_.count());
}

bool Process::watchArchive(const std::string& command) {
  if (settings_.formatsAreNamed || !hasJournal() || !DefaultArchive::liesIn(folder())) return false;
  archive_.emplace();
  command_ = command;
  nextLookAtRoom_ = {};
  return true;
}

void Process::giveArchivesRoomBack(std::uint64_t free) {
  // It holds no more than was planned, so there is seldom a need to measure it.
  if (free >= roomPlan_.folder || !archive_->deleteIfOver(free, folder())) return;
  say("the disk of " + folder() +
      " is nearly full, so its OTF2 archive was deleted to leave the job that room; " + "next: " + command_ +
      " convert " + support::shellWord(folder()) + " --to otf2");
}

// The keeper's chore. Returns the time until the next look.
std::chrono::nanoseconds Process::watchRoom() {
  using Timer = std::chrono::steady_clock;
  if (!settled_ || !hasJournal() || (closed_ && !archive_)) return std::chrono::nanoseconds::max();
  if (!closed_ && sampler_.hasRunOutOfRoom() && room_.kept() > Room::kAlwaysKept)
    cannotWrite(std::make_error_code(std::errc::no_space_on_device));
  if (Timer::now() < nextLookAtRoom_) return nextLookAtRoom_ - Timer::now();
  const std::uint64_t free = output_.freeRoom().value_or(UINT64_MAX);
  nextLookAtRoom_ = Timer::now() + Room::timeToFill(free, spool_.folderIsLocal());
  if (closed_) return giveArchivesRoomBack(free), nextLookAtRoom_ - Timer::now();
  const auto samples = journal::statusOf(journal::samplesPath(output_.journal(), rank()));
  const std::uint64_t held = std::min(allowance_.taken(), room_.kept()) + (samples ? samples->size : 0);
  if (const auto keep = Room::toKeep(held, free, output_.size())) {
    giveRoomBack(*keep);
    lose(output_.complaintAboutRoom({}));
  }
  return nextLookAtRoom_ - Timer::now();
}

void Process::cannotWrite(std::error_code error) {
  stopEvents();
  if (support::isOutOfRoom(error)) giveRoomBack(0);
  // From then on, writes fail because their files were cut.
  if (room_.hasGivenBack())
    return lose(output_.complaintAboutRoom(support::isOutOfRoom(error) ? error : std::error_code{}));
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
       "a journal reached " + roomPlan_.boundWords() +
           ": it keeps its first and its newest calls, and only counts those between; " + roomPlan_.advice());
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
