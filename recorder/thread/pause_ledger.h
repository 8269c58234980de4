// Begins and ends the process's pauses. At the end it writes what all threads have skipped, so that later
// messages and collectives still find their partners.
#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "recorder/thread/skipped_operations.h"

namespace mpitap::recorder {

class PauseLedger {
 public:
  using MarkTime = SkippedOperations::MarkTime;

  // Of a new thread. They are never destroyed.
  void add(SkippedOperations& skipped);

  // The two reasons for a pause. The next thread to come follows them.
  void setProgramPauses(bool pauses);
  void setOutsideWindow(bool outside);
  bool shouldPause() const { return programPauses_ || outsideWindow_; }

  // Pauses or resumes the process if it should, so that no thread records before the counts are written.
  void followProcess(journal::EventWriter& writer, const MarkTime& markTime);
  // Writes the counts, and the receives that are still open.
  void flush(journal::EventWriter& writer, const MarkTime& markTime);

  // Whether an operation may be skipped. Ask it under the lock of the thread's SkippedOperations.
  bool isOpen() const { return open_.load(std::memory_order_relaxed); }
  // If not, the thread lets go of that lock and calls this before it records.
  void awaitCounts() { const std::lock_guard lock(mutex_); }

 private:
  void writeAll(journal::EventWriter& writer, const MarkTime& markTime);
  void noteWindow();

  std::mutex mutex_;
  std::vector<SkippedOperations*> threads_;
  std::atomic<bool> open_ = false;
  std::atomic<bool> programPauses_ = false;
  std::atomic<bool> outsideWindow_ = false;
  std::atomic<bool> toldOfProgramsPause_ = false;
  std::atomic<bool> toldOfWindow_ = false;
};

// Never destroyed, like the state.
inline PauseLedger& pauseLedger() {
  static PauseLedger& instance = *new PauseLedger;
  return instance;
}

}  // namespace mpitap::recorder
