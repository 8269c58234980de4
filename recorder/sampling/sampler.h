// The thread that samples all the others. They never wait for it, but briefly at the start, at the end and at
// a fault.
#pragma once

#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "collectors/counters.h"
#include "collectors/python/stacks.h"
#include "collectors/sampling/source.h"
#include "support/in_job/bell.h"

namespace mpitap::recorder {

class SampleLog;
class StackTaker;
class ThreadRoll;
struct Watch;

class Sampler {
 public:
  struct Plan {
    std::string path;
    std::uint64_t token;
    unsigned rate;  // samples a second
    std::uint64_t sizeLimit;
    bool onNetwork;
    // Puts the handler of the timers' signal in place. The sampling thread calls it if it needs timers,
    // and does without them if it returns false.
    std::function<bool()> catchTimerSignal;
    collectors::SampledCounters counters = {};
  };

  // These three belong inside slowPath(). The thread that has started MPI calls the first. The others wait
  // for a short time at most.
  void start(Plan plan);
  void flush();
  void stop();
  // After stop(): why there are no samples, or not all; or nothing.
  std::string failure() const { return stage_ == Stage::Ended ? failure_ : ""; }

  bool hasRunOutOfRoom() const { return outOfRoom_; }

  // For the handler of a signal that may end the process. Returns when the thread's stack is in the file.
  void recordFault(int number, const void* address, const void* context, bool isFatal);
  // The program's handler has mended this thread's last fault.
  void recordRecovery();

 private:
  enum class Stage : std::uint8_t { Unstarted, Running, Ended };
  struct PendingFault {
    int tid = 0;
    int signal = 0;
    std::uintptr_t address = 0;  // that could not be reached, if any
    collectors::Registers registers;
  };

  struct Rhythm;

  void run();
  void sample();
  collectors::Nanoseconds playRound(Watch& watch, ThreadRoll& threads, Rhythm& rhythm, bool last);
  void serveFault(SampleLog& log, StackTaker& stacks, ThreadRoll& threads);
  void sleep(std::uint32_t heard, collectors::Nanoseconds until, bool prompt, const ThreadRoll& threads);
  bool runsHere() const;
  bool isNewPlace(std::uintptr_t instruction);
  void await(const std::atomic<bool>& pending);

  Plan plan_{};
  std::unique_ptr<collectors::PythonStacks> python_;
  int mpiThread_ = 0;
  std::uintptr_t stackOfMpiThread_ = 0;
  std::atomic<int> process_ = 0;  // a forked child has no sampler
  std::atomic<Stage> stage_ = Stage::Unstarted;
  std::string failure_;
  std::atomic<bool> outOfRoom_ = false;

  support::Bell request_;
  support::Bell answer_;
  std::atomic<bool> flushWanted_ = false;
  std::atomic<bool> stopWanted_ = false;
  std::atomic<bool> faultTaken_ = false;  // by a thread, which then fills fault_
  std::atomic<bool> faultWanted_ = false;
  std::atomic<int> faultedThread_ = 0;  // of the latest fault in the file, until it is mended
  std::atomic<bool> recovered_ = false;
  // Virtual machines and garbage collectors fault all the time, and go on. So each place counts once.
  std::array<std::atomic<std::uintptr_t>, 64> faultPlaces_{};
  PendingFault fault_;
};

}  // namespace mpitap::recorder
