// Plans a rank's room on the disk, watches what is free, and gives room back.
#include "recorder/output/messages.h"
#include "recorder/output/output.h"
#include "recorder/state.h"
#include "support/in_job/escape.h"

namespace mpitap::recorder {

void Output::planRoom() {
  roomPlan_ = RoomPlan::make(state().settings(), folder_.size(), folder_.freeRoom());
  allowance_.setLimit(roomPlan_.events);
}

void Output::tellOfDropping() {
  tell(journal::NoteKind::Full, "remark.max-size",
       "a journal reached " + roomPlan_.boundWords() +
           ": it keeps its first and its newest calls, and only counts those between; " + roomPlan_.advice());
}

void Output::giveRoomBack(std::uint64_t keep) {
  state().setFailed();
  samples_.stop();
  room_.giveBack(keep, folder_.journal(), rank(), state().threadCount());
}

bool Output::watchArchive(const std::string& command) {
  if (state().settings().formatsAreNamed || !hasJournal() || !DefaultArchive::liesIn(folder())) return false;
  archive_.emplace();
  command_ = command;
  nextLookAtRoom_ = {};
  return true;
}

void Output::giveArchivesRoomBack(std::uint64_t free) {
  // It holds no more than was planned, so there is seldom a need to measure it.
  if (free >= roomPlan_.folder || !archive_->deleteIfOver(free, folder())) return;
  say("the disk of " + folder() +
      " is nearly full, so its OTF2 archive was deleted to leave the job that room; " + "next: " + command_ +
      " convert " + support::shellWord(folder()) + " --to otf2");
}

// The keeper's chore. Returns the time until the next look.
std::chrono::nanoseconds Output::watchRoom() {
  using Timer = std::chrono::steady_clock;
  if (!settled_ || !hasJournal() || (closed_ && !archive_)) return std::chrono::nanoseconds::max();
  if (!closed_ && samples_.haveRunOutOfRoom() && room_.kept() > Room::kAlwaysKept)
    cannotWrite(std::make_error_code(std::errc::no_space_on_device));
  if (Timer::now() < nextLookAtRoom_) return nextLookAtRoom_ - Timer::now();
  const std::uint64_t free = folder_.freeRoom().value_or(UINT64_MAX);
  nextLookAtRoom_ = Timer::now() + Room::timeToFill(free, spool_.folderIsLocal());
  if (closed_) return giveArchivesRoomBack(free), nextLookAtRoom_ - Timer::now();
  const auto samples = journal::statusOf(journal::samplesPath(folder_.journal(), rank()));
  const std::uint64_t held = std::min(allowance_.taken(), room_.kept()) + (samples ? samples->size : 0);
  if (const auto keep = Room::toKeep(held, free, folder_.size())) {
    giveRoomBack(*keep);
    lose(folder_.complaintAboutRoom({}));
  }
  return nextLookAtRoom_ - Timer::now();
}

}  // namespace mpitap::recorder
