#include "recorder/output/output.h"

#include <unistd.h>

#include <cerrno>

#include "collectors/clock.h"
#include "recorder/output/messages.h"
#include "recorder/state.h"
#include "support/in_job/command_line.h"
#include "support/in_job/free_room.h"
#include "support/in_job/system.h"
#include "support/in_job/text.h"

namespace mpitap::recorder {

using journal::NoteKind;

Output::Output()
    : spool_(keeper_, {[this](const std::string& topic, const std::string& text) { remark(topic, text); },
                       [this](std::error_code error) { cannotWrite(error); },
                       [this] { return room_.hasGivenBack(); }}) {}

void Output::start(Samples samples) {
  samples_ = std::move(samples);
  roomPlan_ = RoomPlan::make(state().settings(), 1, std::nullopt);
  allowance_.setLimit(roomPlan_.events);
}

std::string Output::startOfDefinitions(const std::string& mpiVersion) const {
  const std::string bootId(support::trimmed(support::readFile("/proc/sys/kernel/random/boot_id")));
  const journal::FileHeader header;
  return std::string(reinterpret_cast<const char*>(&header), sizeof header) +
         encodeFrame(journal::Process{rank(), folder_.size(), getpid(), folder_.key(), support::hostName(),
                                      bootId, collectors::Clock::isCycleCounter(),
                                      state().settings().keepsArguments
                                          ? support::ownCommand()
                                          : support::withoutArguments(support::ownCommand()),
                                      mpiVersion, state().settings().stackDepth, spool_.path()});
}

// Ranks may be swapping names, so each first puts its threads' files aside, under a negative number.
void Output::renumber(int rank, int size, const std::string& mpiVersion) {
  if (!hasJournal() || (rank == folder_.rank() && size == folder_.size())) return;
  auto error = spool_.renameFiles(-1 - folder_.rank());
  {
    const std::lock_guard lock(definitionsMutex_);
    std::string defined;
    if (!error)
      defined = support::readFile(journal::definitionsPath(folder_.journal(), folder_.rank()), error);
    defined.erase(0, journal::endOfFirstFrame(defined));
    if (const auto failure = folder_.claimAgain(state().settings(), rank, size, definitions_.direct()))
      error = failure;
    defined.insert(0, startOfDefinitions(mpiVersion));
    if (!error) error = definitions_.append(std::as_bytes(std::span{defined}));
    definitionsFailed_ = static_cast<bool>(error);
  }
  if (!error) error = spool_.renameFiles(rank);
  if (!error) return planRoom();
  state().stop();
  journalGone_ = true;
  sayFailure(folder_.complaintAboutClaim(error));
}

void Output::attach(int rank, int size, const std::string& mpiVersion) {
  if (const auto error = folder_.claim(state().settings(), rank, size, definitions_.direct())) {
    state().stop();
    return sayOnce(kFailureTopic, folder_.complaintAboutClaim(error));
  }
  if (const std::string text = folder_.remarkAboutKey(); !text.empty()) remark("job", text);
  planRoom();
  // If it cannot be started, its errands are done by whoever has them.
  keeper_.start([this] { return std::min(spool_.copyIfDue(), watchRoom()); });
  spool_.open(state().settings().spool, folder_, definitions_);
  std::string start = startOfDefinitions(mpiVersion) + encodeFrame(journal::Token{folder_.token()});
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
  for (const Message& message : messages) sayOnce(message.topic, message.text, folder_.journal());
  if (error) cannotWrite(error);
  State::noteChange();
}

void Output::settle() {
  if (state().active() && hasJournal()) spool_.relayDefinitions();
  settled_ = true;
  keeper_.wake();
}

void Output::noticeChangesOfFolder() {
  if (const std::string text = folder_.remarkAboutRenaming(); !text.empty()) remark("renamed", text);
  std::unique_lock lock(definitionsMutex_);
  auto error = definitions_.verify();
  lock.unlock();
  const std::string folder = folder_.journal();
  if (!error && !journal::statusOf(folder) && errno == ENOENT) error = support::lastError();
  if (error) cannotWrite(error);
}

void Output::close(journal::Stage stage) {
  define(collectors::Clock::anchor());
  define(journal::Progress{stage});
  std::unique_lock lock(definitionsMutex_);
  const auto error = definitions_.close();
  lock.unlock();
  if (error) cannotWrite(error);
}

void Output::define(const journal::Definition& definition) {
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

void Output::tell(NoteKind kind, const std::string& topic, const std::string& text) {
  {
    const std::lock_guard lock(definitionsMutex_);
    if (!topics_.emplace(kind, topic).second) return;
    // A process that never initialises MPI is not part of the job, and says nothing.
    if (!attached_) earlyMessages_.push_back({topic, text});
  }
  if (attached()) sayOnce(topic, text, folder_.journal());
  define(journal::Note{kind, text});
}

void Output::remark(const std::string& topic, const std::string& text) {
  tell(NoteKind::Remark, "remark." + topic, text);
}

void Output::lose(const std::string& text) { tell(NoteKind::Lost, kFailureTopic, text); }

void Output::sayFailure(const std::string& text) const { sayOnce(kFailureTopic, text, folder_.journal()); }

void Output::cannotWrite(std::error_code error) {
  state().setFailed();
  if (support::isOutOfRoom(error)) giveRoomBack(0);
  // From then on, writes fail because their files were cut.
  if (room_.hasGivenBack())
    return lose(folder_.complaintAboutRoom(support::isOutOfRoom(error) ? error : std::error_code{}));
  if (error == std::errc::no_such_file_or_directory) journalGone_ = true;
  tell(NoteKind::WriteFailed, kFailureTopic, folder_.complaintAboutWriting(error));
}

}  // namespace mpitap::recorder
