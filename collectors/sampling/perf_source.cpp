#include "collectors/sampling/perf_source.h"

#include <linux/capability.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <ctime>

#include "collectors/sampling/private_file.h"
#include "collectors/sampling/thread_status.h"

namespace mpitap::collectors {
namespace {

constexpr std::size_t kRingSize = 256 << 10;

// What a sample begins with. The stack's copy follows, and then how much of it is filled.
struct SampleStart {
  perf_event_header header;
  std::uint64_t time;
  std::uint64_t abi;
  std::array<std::uint64_t, processor::kPerfWords> registers;
  std::uint64_t stackSize;
};
static_assert(kSnapshotsHeld * (sizeof(SampleStart) + kStackCopy + sizeof(std::uint64_t)) < kRingSize);

std::size_t mappedSize() { return static_cast<std::size_t>(getpagesize()) + kRingSize; }

// A user's first rings are free: perf_event_mlock_kb for each processor. The kernel counts further ones as
// the process's pinned memory, which it needs for its network's buffers. So those may take a hundredth of its
// limit.
class PinnedMemory {
 public:
  // Returns null if the ring cannot be mapped, or would take more than that.
  static perf_event_mmap_page* mapRing(const PrivateFile& event) {
    if (monotonicTime() < refusedUntil) return nullptr;
    const std::uint64_t before = statusField("VmPin", 10);
    // Not mmap(), on which MPIs have hooks.
    const long address =
        syscall(SYS_mmap, nullptr, mappedSize(), PROT_READ | PROT_WRITE, MAP_SHARED, event.descriptor(), 0L);
    if (address == -1) return nullptr;
    auto* const ring = reinterpret_cast<perf_event_mmap_page*>(address);  // NOLINT(*-int-to-ptr)
    ++rings;
    if (statusField("VmPin", 10) <= before || rings * mappedSize() <= limit() / 100) return ring;
    unmapRing(ring);
    refusedUntil = monotonicTime() + kBetweenTries;
    return nullptr;
  }

  static void unmapRing(perf_event_mmap_page* ring) {
    syscall(SYS_munmap, ring, mappedSize());
    --rings;
    refusedUntil = 0;
  }

 private:
  static constexpr Nanoseconds kBetweenTries = 5'000'000'000;  // since a try pins a ring for a moment

  static std::uint64_t statusField(const char* name, int base) {
    return ThreadStatus(ownTid()).statusField(name, base);
  }

  // The limit does not bind a process that has CAP_IPC_LOCK in the first user namespace.
  static rlim_t limit() {
    if ((statusField("CapEff", 16) >> CAP_IPC_LOCK & 1U) != 0 &&
        targetOfLink("/proc/thread-self/ns/user") == "user:[4026531837]")
      return RLIM_INFINITY;
    rlimit locked{};
    getrlimit(RLIMIT_MEMLOCK, &locked);
    return locked.rlim_cur;
  }

  // Only the sampling thread has rings.
  static inline std::size_t rings = 0;
  static inline Nanoseconds refusedUntil = 0;
};

PrivateFile openEvent(perf_event_attr& attributes, int tid) {
  return PrivateFile(syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC));
}

class PerfSource : public SnapshotSource {
 public:
  PerfSource(PrivateFile event, perf_event_mmap_page* page, const perf_event_attr& attributes, int tid)
      : event_(std::move(event)), page_(page), attributes_(attributes), tid_(tid) {}
  ~PerfSource() override { PinnedMemory::unmapRing(page_); }

  void drain(const std::function<void(const Snapshot&)>& take) override {
    const std::uint64_t head = __atomic_load_n(&page_->data_head, __ATOMIC_ACQUIRE);
    for (std::uint64_t at = page_->data_tail; at < head;) {
      const auto start = valueAt<SampleStart>(at);
      if (start.header.size == 0) break;
      if (start.header.type == PERF_RECORD_SAMPLE && start.abi == PERF_SAMPLE_REGS_ABI_64 &&
          start.stackSize != 0 && start.stackSize <= kStackCopy) {
        const std::uint64_t filled = valueAt<std::uint64_t>(at + sizeof start + start.stackSize);
        take({static_cast<Nanoseconds>(start.time), Registers::ofPerfSample(start.registers),
              bytesAt(at + sizeof start, std::min(filled, start.stackSize)),
              (start.header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER,
              (start.header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL});
      }
      at += start.header.size;
    }
    __atomic_store_n(&page_->data_tail, head, __ATOMIC_RELEASE);
  }

  void setPeriod(Nanoseconds period) override {
    attributes_.sample_period = period;
    syscall(SYS_ioctl, event_.descriptor(), PERF_EVENT_IOC_PERIOD, &period);
  }
  bool seesKernel() const override { return attributes_.exclude_kernel == 0; }

  int descriptor() override {
    if (!wakes()) tryToWake();
    return wakes() ? event_.descriptor() : -1;
  }

 private:
  bool wakes() const { return attributes_.watermark == 0; }

  // An event cannot be changed, so a new one takes over the ring. The mapping keeps the old one alive.
  void tryToWake() {
    perf_event_attr changed = attributes_;
    changed.watermark = 0;
    changed.wakeup_events = 1;
    PrivateFile waking = openEvent(changed, tid_);
    if (!waking ||
        syscall(SYS_ioctl, waking.descriptor(), PERF_EVENT_IOC_SET_OUTPUT, long{event_.descriptor()}) != 0)
      return;
    syscall(SYS_ioctl, event_.descriptor(), PERF_EVENT_IOC_DISABLE, 0L);
    event_ = std::move(waking);
    attributes_ = changed;
  }

  // Valid until the next call.
  std::span<const std::byte> bytesAt(std::uint64_t position, std::size_t size) const {
    static std::array<std::byte, kStackCopy> joined;
    const std::byte* const ring = reinterpret_cast<const std::byte*>(page_) + getpagesize();
    const std::size_t offset = position % kRingSize;
    if (offset + size <= kRingSize) return {ring + offset, size};
    std::copy_n(ring, offset + size - kRingSize, std::copy(ring + offset, ring + kRingSize, joined.begin()));
    return {joined.data(), size};
  }

  template <class Value>
  Value valueAt(std::uint64_t position) const {
    Value value{};
    std::memcpy(&value, bytesAt(position, sizeof value).data(), sizeof value);
    return value;
  }

  PrivateFile event_;
  perf_event_mmap_page* page_;
  perf_event_attr attributes_;
  int tid_;
};

std::unique_ptr<SnapshotSource> openSource(perf_sw_ids counted, int tid, std::int64_t period) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = counted;
  attributes.sample_period = period;
  attributes.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  attributes.sample_regs_user = processor::kPerfMask;
  attributes.sample_stack_user = kStackCopy;
  attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  // Each wake-up costs the thread a second interrupt, even if nobody waits for it.
  attributes.watermark = 1;
  attributes.wakeup_watermark = kRingSize;
  attributes.exclude_hv = 1;
  for (const bool seesKernel : {true, false}) {
    attributes.exclude_kernel = seesKernel ? 0 : 1;
    PrivateFile event = openEvent(attributes, tid);
    if (!event) continue;
    perf_event_mmap_page* const page = PinnedMemory::mapRing(event);
    if (page == nullptr) return nullptr;
    return std::make_unique<PerfSource>(std::move(event), page, attributes, tid);
  }
  return nullptr;
}

}  // namespace

std::unique_ptr<SnapshotSource> openPerfSource(int tid, Nanoseconds period) {
  return openSource(PERF_COUNT_SW_TASK_CLOCK, tid, period);
}

std::unique_ptr<SnapshotSource> openFaultSource(int tid, std::int64_t faults) {
  return openSource(PERF_COUNT_SW_PAGE_FAULTS, tid, faults);
}

}  // namespace mpitap::collectors
