// What the kernel tells of this process and its threads, without touching them.
#pragma once

#include <sched.h>

#include <ctime>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "collectors/sampling/private_file.h"
#include "collectors/sampling/source.h"
#include "journal/format/samples.h"

namespace mpitap::collectors {

int ownTid();
clockid_t cpuClockOf(int tid);
// Nothing for the clock of a thread that has ended.
std::optional<Nanoseconds> readClock(clockid_t clock);
inline Nanoseconds monotonicTime() { return readClock(CLOCK_MONOTONIC).value_or(0); }

// Does some costly reading of /proc. Returns the pause after which such work takes a fiftieth of the time.
Nanoseconds pauseAfter(const std::function<void()>& work);

// Totals of read(), write() and their kin, on files, pipes and sockets alike.
struct Transfers {
  std::uint64_t calls = 0;
  std::uint64_t bytesRead = 0;
  std::uint64_t bytesWritten = 0;

  Transfers operator-(const Transfers& earlier) const {
    return {calls - earlier.calls, bytesRead - earlier.bytesRead, bytesWritten - earlier.bytesWritten};
  }
};
// Without the calling thread's own.
Transfers transfersOfProcess();

struct ResidentPages {
  std::uint64_t all = 0;
  std::uint64_t ofFiles = 0;  // and of shared memory
};
ResidentPages residentPages();

// A thread's totals.
struct KernelWork {
  std::uint64_t faults = 0;
  std::uint64_t majorFaults = 0;  // those that had to wait for a disk or server
  Nanoseconds time = 0;           // on a core in the kernel, as the scheduler's ticks have found it
};

struct Blockage {
  std::optional<SystemCall> call;  // none in a page fault
  Registers registers;
};

// Asks for short turns on a core, with which Linux 6.12 and later let this thread in as soon as it wakes.
void preemptWhenWoken();

class ThreadStatus {
 public:
  explicit ThreadStatus(int tid) : tid_(tid), folder_("/proc/self/task/" + std::to_string(tid)) {}

  int tid() const { return tid_; }
  std::string name() const;
  std::optional<Nanoseconds> cpuTime() const { return readClock(cpuClockOf(tid_)); }
  // How long it has waited for a core, not counting a wait that still lasts.
  std::optional<Nanoseconds> queuedTime();
  // Nothing if it runs, or is ready to.
  std::optional<Blockage> blockage();
  // How often it has blocked.
  // A first thread that has left by pthread_exit stays listed until the process ends.
  bool isZombie() const;
  std::uint64_t voluntarySwitches() const;
  KernelWork kernelWork() const;
  Transfers transfers() const;
  bool blocksSignal(int number) const;
  std::vector<int> descriptors() const;
  // Empty if it is not open. AT_FDCWD gives the working folder.
  std::string pathOfDescriptor(int descriptor) const;
  // The mode is O_RDONLY, O_WRONLY or O_RDWR.
  std::pair<std::uint64_t, int> positionAndModeOf(int descriptor) const;
  std::uint64_t statusField(const char* name, int base) const;

 private:
  int tid_;
  std::string folder_;
  PrivateFile schedule_;
  PrivateFile call_;
};

class ProcessStatus {
 public:
  ProcessStatus();

  // False if /proc is missing, or belongs to another namespace.
  static bool isVisible();
  std::size_t threadCount() const;
  std::vector<int> threads() const { return tasks_.numberedEntries(); }
  journal::Usage usage(const std::vector<int>& threads) const;

 private:
  PrivateFile tasks_;
};

}  // namespace mpitap::collectors
