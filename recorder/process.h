// What the process's threads share: settings, the definitions file, and whether calls are being recorded.
#pragma once

#include <atomic>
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
#include "recorder/sampling/sampler.h"
#include "recorder/settings.h"
#include "recorder/thread/pause_ledger.h"
#include "recorder/thread/threads.h"

namespace mpitap::recorder {

// Methods that take a lock or touch a file belong inside slowPath().
class Process {
 public:
  // Calls are recorded from here on, into memory until attach().
  void start(recorder::Settings settings);
  // Claims the trace's folder. If it cannot, it says so and stops. A later call may correct the rank and
  // size.
  void attach(int rank, int size, const std::string& mpiVersion);
  // The rank and size are final.
  void settle();
  // Stops, and closes what journals it can. `own` is the recorder of the thread that asked for it, or null.
  void close(journal::Stage stage, Recorder* own);
  // For the keeper, once the output is written. Returns whether there is a default archive, which it then
  // deletes if the disk fills up. `command` is how to type mpitap.
  bool watchArchive(const std::string& command);
  // No later call is recorded or counted. Takes no lock.
  void stop();

  const recorder::Settings& settings() const { return settings_; }
  bool active() const { return active_.load(std::memory_order_relaxed); }
  bool attached() const { return attached_.load(std::memory_order_acquire); }
  // Whether there is anything on disk to make output of.
  bool hasJournal() const { return attached() && !journalGone_; }
  int rank() const { return output_.rank(); }
  std::string folder() const { return output_.path(); }

  Keeper& keeper() { return keeper_; }
  Spool& spool() { return spool_; }
  Sampler& sampler() { return sampler_; }
  // Once MPI has started. Returns false if sampling is off. See Sampler::Plan for the argument.
  bool startSampling(std::function<bool()> catchTimerSignal);

  void define(const journal::Definition& definition);
  // For something that only events refer to. If there are too many of those for --max-size, events stop.
  void defineForEvents(const journal::Definition& definition);
  // Each tells the user once for the job, and notes it in the journal.
  void remark(const std::string& topic, const std::string& text);
  void lose(const std::string& text);
  // For what goes wrong after the journal is closed.
  void sayFailure(const std::string& text) const;
  // Events stop, as they can no longer be stored.
  void cannotWrite(std::error_code error);
  bool hasFailed() const { return failed_; }
  // Brings the journal's folder up to date, and notices if it is gone.
  void flush();
  // The same, for a process that is about to die. If that is certain, the spool is removed too.
  void flushBeforeDeath(bool isCertain);

  journal::Recording recording() const;
  // The two reasons for a pause. The next thread to come follows them, through the ledger, which sets it.
  void setProgramPauses(bool pauses);
  void setOutsideWindow(bool outside);
  bool shouldPause() const { return programPauses_ || outsideWindow_; }
  bool isPaused() const { return paused_; }
  void setPaused(bool paused);
  PauseLedger& ledger() { return ledger_; }
  const RoomPlan& roomPlan() const { return roomPlan_; }
  bool hasGivenRoomBack() const { return room_.hasGivenBack(); }
  Allowance& allowance() { return allowance_; }
  // A thread has dropped events to make room for newer ones.
  void tellOfDropping();

  // Raised whenever active() or recording() may have changed.
  static std::uint32_t changes() { return changeCount.load(std::memory_order_acquire); }
  // Sends each thread's next call down the careful path.
  static void noteChange() { ++changeCount; }

  Threads& threads() { return threads_; }

 private:
  struct Message {
    std::string topic;
    std::string text;
  };

  void continueInChild();
  void noticeChangesOfFolder();
  void planRoom();
  std::chrono::nanoseconds watchRoom();
  void giveArchivesRoomBack(std::uint64_t free);
  void giveRoomBack(std::uint64_t keep);
  void stopEvents();
  std::string startOfDefinitions(const std::string& mpiVersion) const;
  void renumber(int rank, int size, const std::string& mpiVersion);
  void tell(journal::NoteKind kind, const std::string& topic, const std::string& text);

  // Alone in its cache line, since every call of every thread reads it.
  alignas(64) static inline std::atomic<std::uint32_t> changeCount = 1;

  recorder::Settings settings_;
  std::atomic<bool> active_ = false;
  std::atomic<bool> attached_ = false;
  std::atomic<bool> settled_ = false;
  std::atomic<bool> paused_ = false;
  std::atomic<bool> programPauses_ = false;
  std::atomic<bool> outsideWindow_ = false;
  std::atomic<bool> toldOfProgramsPause_ = false;
  std::atomic<bool> toldOfWindow_ = false;
  std::atomic<bool> full_ = false;
  std::atomic<bool> failed_ = false;  // and that is why it is full
  std::atomic<bool> journalGone_ = false;
  RoomPlan roomPlan_;
  Room room_;
  std::atomic<bool> closed_ = false;
  std::optional<DefaultArchive> archive_;  // this and the next are the keeper's
  std::string command_;
  std::chrono::steady_clock::time_point nextLookAtRoom_;
  Allowance allowance_;
  OutputFolder output_;
  Keeper keeper_;
  Spool spool_;
  Sampler sampler_;
  PauseLedger ledger_;
  Threads threads_;

  std::mutex definitionsMutex_;  // only the file's own locks are taken under it
  journal::SpooledFile definitions_;
  bool definitionsFailed_ = false;
  std::string earlyDefinitions_;
  std::vector<Message> earlyMessages_;
  std::set<std::pair<journal::NoteKind, std::string>> topics_;
};

// Never destroyed: MPI calls come from static destructors too.
inline Process& process() {
  static Process& instance = *new Process;
  return instance;
}

}  // namespace mpitap::recorder
