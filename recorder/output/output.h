// What a rank puts on the disk beside its threads' events, and says to the user. output.cpp has the
// definitions and the messages, and output_room.cpp keeps the trace within its room.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "journal/format/definitions.h"
#include "journal/write/spooled_file.h"
#include "recorder/output/allowance.h"
#include "recorder/output/default_archive.h"
#include "recorder/output/keeper.h"
#include "recorder/output/output_folder.h"
#include "recorder/output/room.h"
#include "recorder/output/spool.h"

namespace mpitap::recorder {

// Methods that take a lock or touch a file belong inside slowPath().
class Output {
 public:
  // The samples share the disk, but another thread writes them.
  struct Samples {
    std::function<void()> stop;
    std::function<bool()> haveRunOutOfRoom;
  };

  Output();

  // Once the settings are known. Definitions wait in memory until attach().
  void start(Samples samples);
  // Claims the trace's folder. If it cannot, it says so and stops the recording.
  void attach(int rank, int size, const std::string& mpiVersion);
  // Corrects the rank and size, if MPI has given others.
  void renumber(int rank, int size, const std::string& mpiVersion);
  // The rank and size are final.
  void settle();
  // Tells the user if the folder has been renamed or deleted.
  void noticeChangesOfFolder();
  // From here on the journal keeps its room.
  void beginClosing() { closed_ = true; }
  void close(journal::Stage stage);

  bool attached() const { return attached_.load(std::memory_order_acquire); }
  // Whether there is anything on disk to make output of.
  bool hasJournal() const { return attached() && !journalGone_; }
  int rank() const { return folder_.rank(); }
  std::uint64_t token() const { return folder_.token(); }
  std::string folder() const { return folder_.path(); }
  std::string journalFolder() const { return folder_.journal(); }

  Keeper& keeper() { return keeper_; }
  Spool& spool() { return spool_; }

  void define(const journal::Definition& definition);
  // Each tells the user once for the job, and notes it in the journal.
  void tell(journal::NoteKind kind, const std::string& topic, const std::string& text);
  void remark(const std::string& topic, const std::string& text);
  void lose(const std::string& text);
  // For what goes wrong after the journal is closed.
  void sayFailure(const std::string& text) const;
  // Events stop, as they can no longer be stored.
  void cannotWrite(std::error_code error);

  const RoomPlan& roomPlan() const { return roomPlan_; }
  Allowance& allowance() { return allowance_; }
  // A thread has dropped events to make room for newer ones.
  void tellOfDropping();
  // For the keeper, once the output is written. Returns whether there is a default archive, which it then
  // deletes if the disk fills up. `command` is how to type mpitap.
  bool watchArchive(const std::string& command);

 private:
  struct Message {
    std::string topic;
    std::string text;
  };

  std::string startOfDefinitions(const std::string& mpiVersion) const;
  void planRoom();
  std::chrono::nanoseconds watchRoom();
  void giveArchivesRoomBack(std::uint64_t free);
  void giveRoomBack(std::uint64_t keep);

  std::atomic<bool> attached_ = false;
  std::atomic<bool> settled_ = false;
  std::atomic<bool> closed_ = false;
  std::atomic<bool> journalGone_ = false;
  OutputFolder folder_;
  Keeper keeper_;
  Spool spool_;

  Samples samples_{[] {}, [] { return false; }};
  RoomPlan roomPlan_;
  Room room_;
  Allowance allowance_;
  std::optional<DefaultArchive> archive_;  // this and the next are the keeper's
  std::string command_;
  std::chrono::steady_clock::time_point nextLookAtRoom_;

  std::mutex definitionsMutex_;  // only the file's own locks are taken under it
  journal::SpooledFile definitions_;
  bool definitionsFailed_ = false;
  std::string earlyDefinitions_;
  std::vector<Message> earlyMessages_;
  std::set<std::pair<journal::NoteKind, std::string>> topics_;
};

// Never destroyed, like the state.
inline Output& output() {
  static Output& instance = *new Output;
  return instance;
}

}  // namespace mpitap::recorder
