#include "collectors/sampling/timer_source.h"

#include <sys/utsname.h>

#include <algorithm>
#include <charconv>

#include "collectors/own_memory.h"
#include "collectors/sampling/thread_status.h"

namespace mpitap::collectors {
namespace {

constexpr std::size_t kMostTimers = 1024;
constexpr unsigned kTimerMark = 0x70d4'0000;  // plus the index of its ring

// The thread's handler fills it, and the sampling thread empties it.
struct SnapshotRing {
  struct Slot {
    Snapshot snapshot;
    std::array<std::byte, kStackCopy> stack;
  };

  std::atomic<int> tid = 0;  // 0 while the ring is free
  std::atomic<int> timer = -1;
  std::atomic<std::uint64_t> head = 0;
  std::atomic<std::uint64_t> tail = 0;
  std::array<Slot, kSnapshotsHeld + 1> slots;

  void deleteTimer() {
    if (const int deleted = timer.exchange(-1); deleted >= 0) syscall(SYS_timer_delete, deleted);
  }
};

// Never freed, as a signal may still be on its way.
std::array<std::atomic<SnapshotRing*>, kMostTimers> rings;
std::atomic<support::Bell*> snapshotBell = nullptr;
std::atomic<bool (*)(int)> hasRoom = nullptr;

class TimerSource : public SnapshotSource {
 public:
  explicit TimerSource(SnapshotRing& ring) : ring_(ring) {}
  ~TimerSource() override {
    ring_.deleteTimer();
    ring_.tid = 0;
  }

  void drain(const std::function<void(const Snapshot&)>& take) override {
    for (const std::uint64_t head = ring_.head; ring_.tail < head; ++ring_.tail)
      take(ring_.slots[ring_.tail % ring_.slots.size()].snapshot);
  }

  void setPeriod(Nanoseconds period) override {
    const itimerspec times{support::toTimespec(period), support::toTimespec(period)};
    syscall(SYS_timer_settime, ring_.timer.load(), 0, &times, nullptr);
  }

 private:
  SnapshotRing& ring_;
};

}  // namespace

// These are the first releases with POSIX_CPU_TIMERS_TASK_WORK.
bool timersAreHarmless(std::string_view release, std::string_view machine) {
  std::pair<int, int> version;
  const char* const dot = std::from_chars(release.begin(), release.end(), version.first).ptr;
  if (dot != release.end()) std::from_chars(dot + 1, release.end(), version.second);
  return version >= (machine == "x86_64" ? std::pair(5, 9) : std::pair(5, 16));
}

bool timersAreHarmless() {
  utsname system{};
  uname(&system);
  return timersAreHarmless(system.release, system.machine);
}

void limitTimersTo(bool (*hasRoomForSignal)(int tid)) { hasRoom = hasRoomForSignal; }

std::unique_ptr<SnapshotSource> openTimerSource(int tid, Nanoseconds period) {
  if (hasRoom == nullptr || !hasRoom.load()(tid)) return nullptr;
  auto* const free = std::ranges::find_if(
      rings, [](const std::atomic<SnapshotRing*>& ring) { return ring == nullptr || ring.load()->tid == 0; });
  if (free == rings.end()) return nullptr;
  if (*free == nullptr) *free = new SnapshotRing;
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = kTimerSignal;
  event.sigev_value.sival_int = static_cast<int>(kTimerMark + (free - rings.begin()));
  event._sigev_un._tid = tid;
  int timer = -1;
  if (syscall(SYS_timer_create, cpuClockOf(tid), &event, &timer) != 0) return nullptr;
  SnapshotRing& ring = **free;
  ring.tail = ring.head.load();
  ring.timer = timer;
  ring.tid = tid;
  auto source = std::make_unique<TimerSource>(ring);
  // If the thread gives its room up after this second look, it finds the timer and deletes it.
  if (!hasRoom.load()(tid)) return nullptr;
  source->setPeriod(period);
  return source;
}

void ringAtTimerSnapshots(support::Bell* bell) { snapshotBell = bell; }

bool takeTimerSnapshot(const siginfo_t& info, const void* context) {
  const unsigned index = static_cast<unsigned>(info.si_value.sival_int) - kTimerMark;
  if (info.si_code != SI_TIMER || index >= rings.size() || rings[index] == nullptr) return false;
  SnapshotRing& ring = *rings[index];
  if (ring.tid != ownTid() || context == nullptr || ring.head - ring.tail >= ring.slots.size()) return true;
  SnapshotRing::Slot& slot = ring.slots[ring.head % ring.slots.size()];
  const Registers registers = Registers::ofSignalContext(context);
  slot.snapshot = {monotonicTime(), registers,
                   std::span(slot.stack).first(readOwnMemory(registers.stack(), slot.stack))};
  ++ring.head;
  if (support::Bell* const bell = snapshotBell) bell->ring();
  return true;
}

void dropOwnTimer() {
  const int tid = ownTid();  // a forked child has no ring
  for (SnapshotRing* const ring : rings) {
    if (ring == nullptr) return;
    if (ring->tid == tid) ring->deleteTimer();
  }
}

}  // namespace mpitap::collectors
