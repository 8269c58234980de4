// Accounts for one thread's time. The kernel's totals say how long it ran, waited for a core and was blocked.
// Snapshots and polls say where. Each period of a total becomes a sample, so a lost snapshot loses no time.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "recorder/sampling/hidden_time.h"
#include "recorder/sampling/thread_counts.h"

namespace mpitap::recorder {

class WatchedThread {
 public:
  enum class Kind : std::uint8_t {
    StartedMpi,
    Earlier,  // than the sampler
    New,
  };

  WatchedThread(Watch& watch, int tid, Kind kind, Nanoseconds now);

  // Takes snapshots often until the next look, in case the thread is about to end.
  void catchEarly();
  // Takes the stacks of its new snapshots.
  void collect();
  // Writes its samples up to now. Returns the CPU time that it has used since the last look, or nothing if it
  // has ended.
  std::optional<Nanoseconds> look(Nanoseconds now);

  // For a thread that has ended, or at the end of sampling.
  struct Remains {
    Nanoseconds cpu;  // used, and not in a sample
    std::vector<Sighting> sightings;
    bool wasLongLived;  // then each sighting stands for one period of its own
  };
  Remains leave(bool ended);

  // In the journal. A thread has one only when it has lived for a moment, or this is called.
  std::uint32_t index();
  int tid() const { return status_.tid(); }
  int descriptor() const { return source_ ? source_->descriptor() : -1; }

 private:
  // A snapshot whose instruction may have met a page fault.
  struct PossibleFault {
    std::size_t place;  // in fresh_
    std::uintptr_t address;
    bool surelyInKernel;
  };

  void takeSnapshot(const collectors::Snapshot& snapshot);
  void guessFile(Sighting& seen, std::uint64_t descriptor);
  bool hadFileThen(std::uint64_t descriptor, const Sighting& seen, bool blocked);
  void markCall(Sighting& seen, const collectors::SystemCall& call, bool blocked);
  void confirmPageFaults(Nanoseconds now);
  void payForSnapshots(Nanoseconds now);
  void payRunning(Nanoseconds now);
  void payQueued(Nanoseconds now);
  void pollBlocked(Nanoseconds now);
  void markBlockedFault(Sighting& seen);
  Sighting guessBlockage(Nanoseconds now) const;
  void payBlocked(Nanoseconds now);
  void logPaid(Nanoseconds now);
  void log(std::uint32_t thread, const Sighting& seen);
  bool seesKernel() const { return source_ && source_->seesKernel(); }
  void chooseSource(Nanoseconds period, Nanoseconds now);
  std::uint32_t takePeriods(Nanoseconds& owed) const;

  Watch& watch_;
  collectors::ThreadStatus status_;
  HiddenTime hidden_;
  std::optional<ThreadCounts> counts_;
  Kind kind_;
  Nanoseconds foundAt_;
  std::optional<std::uint32_t> index_;

  std::unique_ptr<collectors::SnapshotSource> source_;
  bool usesTimer_ = false;
  bool isEarly_ = false;
  Nanoseconds beforeSource_ = 0;  // CPU time that waits for a new source's first snapshot
  Nanoseconds snapshotAt_ = 0;    // the latest
  Nanoseconds missedAt_ = 0;      // when a snapshot was last due, and did not come
  Nanoseconds hiddenAt_ = 0;      // the last look that found such time
  Nanoseconds hidesUntil_ = 0;    // more of it is expected until then
  Nanoseconds nextChoice_ = 0;
  std::uint32_t unseen_ = 0;  // periods since the last choice

  // The totals at the last look, and the parts of them that no sample holds yet.
  Nanoseconds lookedAt_;
  Nanoseconds cpu_ = 0;
  Nanoseconds queued_ = 0;
  Nanoseconds owedCpu_ = 0;
  Nanoseconds owedQueued_ = 0;
  Nanoseconds owedBlocked_ = 0;
  Nanoseconds blockedOwedSince_ = 0;
  std::uint64_t switches_ = 0;
  std::uint64_t majorFaults_ = 0;

  // At the last check of page faults.
  collectors::KernelWork work_;
  Nanoseconds cpuAtFaults_ = 0;
  Nanoseconds unexplainedKernelTime_ = 0;
  std::vector<PossibleFault> possibleFaults_;
  Sighting lastFault_;

  std::vector<Sighting> fresh_;                               // since the last look
  std::vector<Sighting> latest_;                              // of the last look that had any
  std::pair<std::uint64_t, Sighting> lastDescriptor_;         // that was still open when the sampler asked
  std::map<std::uint64_t, std::uint32_t> filesByDescriptor_;  // as prompt answers gave them
  std::optional<Sighting> blocked_;
  std::optional<Sighting> lastBlocked_;  // or in file I/O
  std::vector<Sighting> paid_;           // and not yet in the log
};

}  // namespace mpitap::recorder
