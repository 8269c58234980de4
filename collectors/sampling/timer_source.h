// Snapshots that a signal handler takes, when a timer on the thread's CPU clock expires. The kernel sends the
// signal only on the thread's way back to the program, so it interrupts no system call.
#pragma once

#include <csignal>
#include <memory>
#include <string_view>

#include "collectors/sampling/source.h"
#include "support/in_job/bell.h"

namespace mpitap::collectors {

// The C library keeps this signal from programs; see shim/backend/private_signal.h.
constexpr int kTimerSignal = 33;

// Older kernels may send the signal inside a system call. `release` and `machine` are as uname gives them.
bool timersAreHarmless(std::string_view release, std::string_view machine);
bool timersAreHarmless();

// Only a thread for which this is true gets a timer. Until it is called, none does.
void limitTimersTo(bool (*hasRoomForSignal)(int tid));

// Null if no timer can be made.
std::unique_ptr<SnapshotSource> openTimerSource(int tid, Nanoseconds period);

// The bell to ring after each snapshot; or null.
void ringAtTimerSnapshots(support::Bell* bell);

// For the signal's handler. Returns false if the signal is not from one of these timers.
bool takeTimerSnapshot(const siginfo_t& info, const void* context);

// A thread calls this when it no longer has room for the signal. A signal handler may call it.
void dropOwnTimer();

}  // namespace mpitap::collectors
