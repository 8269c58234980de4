// Begins and ends the process's pauses. At the end it writes what all threads have skipped, so that later
// messages and collectives still find their partners.
#pragma once

#include <atomic>
#include <mutex>

#include "recorder/thread/skipped_operations.h"

namespace mpitap::recorder {

class PauseLedger {
 public:
  using MarkTime = SkippedOperations::MarkTime;

  // Pauses or resumes the process if it should, so that no thread records before the counts are written.
  void followProcess(journal::EventWriter& writer, const MarkTime& markTime);
  // Writes the counts, and the receives that are still open.
  void flush(journal::EventWriter& writer, const MarkTime& markTime);

  // Whether an operation may be skipped. Ask it under the lock of the thread's SkippedOperations.
  bool isOpen() const { return open_.load(std::memory_order_relaxed); }
  // If not, the thread lets go of that lock and calls this before it records.
  void awaitCounts() { const std::lock_guard lock(mutex_); }

 private:
  static void writeAll(journal::EventWriter& writer, const MarkTime& markTime);

  std::mutex mutex_;
  std::atomic<bool> open_ = false;
};

}  // namespace mpitap::recorder
