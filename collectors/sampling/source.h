// What takes snapshots of a running thread. It copies registers and the top of the stack, and nothing more:
// the sampling thread does the rest, so the sampled one takes no lock.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "collectors/sampling/registers.h"

namespace mpitap::collectors {

using Nanoseconds = std::int64_t;

// With its registers, a snapshot takes under 32 KiB.
constexpr std::size_t kStackCopy = 32'256;
// A source holds at least this many.
constexpr std::size_t kSnapshotsHeld = 7;

struct Snapshot {
  Nanoseconds time;  // on the monotonic clock
  Registers registers;
  std::span<const std::byte> stack;  // from the stack pointer up
  // A timer's snapshot is neither, since it is taken on the way out of the kernel wherever the tick fell.
  bool surelyInProgram = false;
  bool surelyInKernel = false;
};

class SnapshotSource {
 public:
  SnapshotSource() = default;
  SnapshotSource(const SnapshotSource&) = delete;
  SnapshotSource& operator=(const SnapshotSource&) = delete;
  virtual ~SnapshotSource() = default;

  virtual void drain(const std::function<void(const Snapshot&)>& take) = 0;
  // Of the thread's CPU time.
  virtual void setPeriod(Nanoseconds period) = 0;
  // If not, the thread's time in the kernel gives no snapshots.
  virtual bool seesKernel() const { return true; }
  // One that poll() finds readable after each further snapshot; or -1, though a later call may succeed.
  // Once it has given one, snapshots cost more for good.
  virtual int descriptor() { return -1; }
};

}  // namespace mpitap::collectors
