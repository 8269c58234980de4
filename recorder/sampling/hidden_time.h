// Works out where a thread spent time on a core that gave no snapshots. Most systems hide the kernel's time
// from an ordinary user's perf events, and older ones have no harmless timer either.
//
// The time goes to MPI as far as the thread is found in calls more often than its snapshots are. The rest is
// shared among three suspects: page faults, reads and writes, and other system calls. The kernel's counts
// tell how much each suspect could have taken, and the latest sighting of each tells where. What none of them
// can explain stays unseen.
#pragma once

#include <array>
#include <memory>
#include <random>
#include <vector>

#include "collectors/sampling/system_calls.h"
#include "recorder/sampling/watch.h"

namespace mpitap::recorder {

class HiddenTime {
 public:
  HiddenTime(Watch& watch, collectors::ThreadStatus& status);
  HiddenTime(const HiddenTime&) = delete;
  HiddenTime& operator=(const HiddenTime&) = delete;
  ~HiddenTime() { closeFaultSource(); }

  // The counts until now are not the sampled run's.
  void forgetThePast();
  void noteStackPointer(std::uintptr_t stackPointer) { stackPointer_ = stackPointer; }
  void noteSnapshot(const Sighting& seen);
  // For a snapshot or poll that has found the thread in a system call.
  void noteCall(const Sighting& seen, collectors::Subject subject);
  // After the snapshots up to `now`. The thread has been on a core for `ran` since the last look.
  void noteLook(Nanoseconds now, Nanoseconds ran, bool isBlocked);
  bool callsMpi() const { return callsMpi_; }
  const Sighting& lastFault() const { return suspects_[kFaults].where; }

  // With `isKernelTime`, the thread's time in the program has snapshots, so all hidden time is the kernel's.
  void gatherEvidence(bool isKernelTime);
  // Then adds samples for `periods`. `missedAt` is when the latest snapshot was due.
  void explain(std::uint32_t periods, bool isKernelTime, Nanoseconds missedAt,
               std::vector<Sighting>& samples);
  void closeFaultSource();

 private:
  struct Suspect {
    double credit = 0;  // the most nanoseconds that it may still be given
    double heat = 0;    // the nanoseconds that it has likely taken in the last period or two
    Sighting where;
  };
  enum SuspectKind : std::uint8_t { kFaults, kTransfers, kOtherCalls };

  // What has changed since evidence was last gathered.
  struct Counts {
    std::uint64_t faults;
    double leadOfFilePages;  // over others, among those that have come or gone
    double faultTime;        // at the usual costs
    double transferTime;
  };

  Counts readCounts();
  void searchStack(bool lacksFaults, bool hasTransferred, double leadOfFilePages);
  void followFaults(std::uint64_t faults);
  void locateFaults(const std::optional<TakenStack>& latestCall, double leadOfFilePages);
  void locateTransfers(const std::optional<TakenStack>& latestCall);
  void accuse(Suspect& suspect, double likelyTime) const;
  bool wasInMpi(bool isKernelTime);
  Suspect* chooseSuspect();
  bool isRecent(const Sighting& seen) const { return seen.time != 0 && now_ - seen.time < kLongestGuess; }

  Watch& watch_;
  collectors::ThreadStatus& status_;
  std::uintptr_t stackPointer_ = 0;
  Nanoseconds now_ = 0;    // the latest look
  bool isPolled_ = false;  // that look came about a period after the one before

  bool callsMpi_ = false;
  // Time by which the looks have found the thread in MPI rather than outside, and that no sample holds.
  Nanoseconds leadOfMpi_ = 0;
  Nanoseconds leadOfSnapshots_ = 0;  // the same by the snapshots since the last look
  Sighting lastInMpi_;
  Nanoseconds inMpiAt_ = 0;
  Nanoseconds outsideMpiAt_ = 0;
  bool lastSnapshotInMpi_ = false;

  std::array<Suspect, 3> suspects_;
  Sighting lastTransfer_;  // whose descriptor was known
  std::minstd_rand random_;
  Nanoseconds nextSearch_ = 0;  // of the thread's stack
  bool foundTransfer_ = false;  // in the latest search
  Nanoseconds unpaidKernelTime_ = 0;

  // The counts when evidence was last gathered.
  Nanoseconds gatheredAt_ = 0;
  collectors::KernelWork work_;
  collectors::Transfers transfers_;
  collectors::ResidentPages pages_;

  std::unique_ptr<collectors::SnapshotSource> faultSource_;
  Nanoseconds faultsWantedAt_ = 0;
};

}  // namespace mpitap::recorder
