#include "collectors/counters/kernel_group.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <span>
#include <utility>

#include "collectors/counters/kernel_events.h"
#include "journal/format/format.h"
#include "support/in_job/system.h"

namespace mpitap::collectors {
namespace {

constexpr std::uint32_t kAnyKindOfCore = 0;

std::vector<std::uint32_t> findKindsOfCore() {
  std::vector<std::uint32_t> types;
  glob_t found{};
  // Only the counters of cores have this file.
  if (glob("/sys/bus/event_source/devices/*/cpus", 0, nullptr, &found) == 0 && found.gl_pathc > 1) {
    for (const std::string_view path : std::span(found.gl_pathv, found.gl_pathc)) {
      const std::string type = support::readFile(std::string(path.substr(0, path.rfind('/'))) + "/type");
      types.push_back(static_cast<std::uint32_t>(std::strtoul(type.c_str(), nullptr, 10)));
    }
  }
  globfree(&found);
  return types;
}

std::string whyRefused(const perf_event_attr& attributes) {
  if (errno == ENOENT || errno == EOPNOTSUPP || errno == EINVAL)
    return "the kernel has no such counter on this machine";
  if (errno != EACCES && errno != EPERM) return "perf_event_open: " + support::lastError().message();
  return std::string("the kernel does not permit it; it needs kernel.perf_event_paranoid at ") +
         (attributes.exclude_kernel != 0 ? "2" : "1") +
         " or less, and a container that allows perf_event_open";
}

// Libraries that stand before the C library would take the sampler's descriptors for the program's, and
// read() is a point of cancellation. So all calls here go straight to the kernel.
class EventDescriptor {
 public:
  explicit EventDescriptor(long opened) : number_(movedUp(opened)), id_(presentId()) {}
  EventDescriptor(EventDescriptor&& other) noexcept
      : number_(std::exchange(other.number_, -1)), id_(other.id_) {}
  ~EventDescriptor() {
    if (number_ >= 0 && presentId() == id_) syscall(SYS_close, number_);
  }

  long number() const { return number_; }

 private:
  // Some programs close all descriptors. The low numbers are the ones that they would then use again.
  static long movedUp(long descriptor) {
    constexpr long kHigh = 200;
    if (descriptor < 0 || descriptor >= kHigh) return descriptor;
    const long moved = syscall(SYS_fcntl, descriptor, F_DUPFD_CLOEXEC, kHigh);
    if (moved < 0) return descriptor;
    syscall(SYS_close, descriptor);
    return moved;
  }

  std::uint64_t presentId() const {
    std::uint64_t id = 0;
    syscall(SYS_ioctl, number_, PERF_EVENT_IOC_ID, &id);
    return id;
  }

  long number_;
  std::uint64_t id_;
};

// An event belongs to one kind of core, and counts only while the thread is there. So the events are opened
// for each kind, and added.
class KernelGroup : public EventGroup {
 public:
  explicit KernelGroup(int tid) : tid_(tid) {}

  std::string add(const std::string& name) override {
    const std::optional<perf_event_attr> attributes = attributesOf(name);
    if (!attributes) return "the kernel has no event of that name";
    events_.push_back(*attributes);
    const bool choosesKinds = events_.size() == 1 && isHardware() && !kindsOfCore().empty();
    if (choosesKinds) kinds_ = kindsOfCore();
    std::string why = openAll();
    if (!why.empty() && choosesKinds) {  // an older kernel cannot be told the kind
      kinds_ = {kAnyKindOfCore};
      why = openAll();
    }
    if (!why.empty()) {
      events_.pop_back();
      openAll();
    }
    return why;
  }

  std::string start() override { return opened_.empty() ? openAll() : ""; }

  bool read(std::int64_t* values) override {
    const int before = errno;
    const bool whole = isHardware() ? readHardware(values) : readSoftware(values);
    errno = before;
    return whole;
  }

 private:
  struct HardwareAnswer {
    std::uint64_t events;
    std::uint64_t enabledNs;
    std::uint64_t runningNs;
    std::array<std::int64_t, journal::kMaxCounters> values;
  };

  bool isHardware() const { return events_.front().type != PERF_TYPE_SOFTWARE; }

  bool readKind(std::size_t kind, void* answer, std::size_t words) const {
    const auto size = static_cast<long>(words * sizeof(std::uint64_t));
    return syscall(SYS_read, opened_[kind * events_.size()].number(), answer, size) == size;
  }

  bool readSoftware(std::int64_t* values) const {
    if (events_.size() == 1) return readKind(0, values, 1);
    std::array<std::int64_t, 1 + journal::kMaxCounters> answer;  // NOLINT(*-member-init)
    if (!readKind(0, answer.data(), 1 + events_.size())) return false;
    std::copy_n(&answer[1], events_.size(), values);
    return true;
  }

  // Fails too if the events have missed a part of the thread's time, as on a kind of core that has none.
  bool readHardware(std::int64_t* values) const {
    constexpr std::uint64_t kMissedInSwitchesNs = 1'000'000;
    std::array<std::int64_t, journal::kMaxCounters> sums{};
    std::uint64_t enabled = UINT64_MAX;
    std::uint64_t running = 0;
    for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
      HardwareAnswer answer;  // NOLINT(*-member-init)
      if (!readKind(kind, &answer, 3 + events_.size())) return false;
      enabled = std::min(enabled, answer.enabledNs);
      running += answer.runningNs;
      for (std::size_t event = 0; event < events_.size(); ++event) sums[event] += answer.values[event];
    }
    if (running + running / 100 + kMissedInSwitchesNs < enabled) return false;
    std::copy_n(sums.begin(), events_.size(), values);
    return true;
  }

  long open(perf_event_attr attributes, std::uint32_t kind, long leader) const {
    attributes.config |= std::uint64_t{kind} << 32;
    // Pinned, so that the kernel never lets the group take turns with another.
    attributes.disabled = attributes.pinned = leader < 0 ? 1 : 0;
    // The kernel allocates for each read of a group, so a lone software event is none.
    if (isHardware() || events_.size() > 1) attributes.read_format = PERF_FORMAT_GROUP;
    if (isHardware())
      attributes.read_format |= PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    return syscall(SYS_perf_event_open, &attributes, tid_, -1, leader, PERF_FLAG_FD_CLOEXEC);
  }

  std::string openKind(std::uint32_t kind) {
    long leader = -1;
    for (const perf_event_attr& event : events_) {
      const long descriptor = open(event, kind, leader);
      if (descriptor < 0) {
        std::string why = whyRefused(event);
        // The kernel gives the same error for an unknown event and for a group that is too large.
        const bool worksAlone = leader >= 0 && EventDescriptor(open(event, kind, -1)).number() >= 0;
        return worksAlone ? kNoFreeCounter : why;
      }
      opened_.emplace_back(descriptor);
      if (leader < 0) leader = opened_.back().number();
    }
    const bool started = syscall(SYS_ioctl, leader, PERF_EVENT_IOC_ENABLE, PERF_IOC_FLAG_GROUP) == 0;
    return started ? "" : support::lastError().message();
  }

  // Opening does not account for the counters that others hold, such as the NMI watchdog. Only a read tells.
  std::string openAll() {
    opened_.clear();
    std::string why;
    for (std::size_t kind = 0; kind < kinds_.size() && why.empty() && !events_.empty(); ++kind)
      why = openKind(kinds_[kind]);
    std::array<std::int64_t, journal::kMaxCounters> trial{};
    if (why.empty() && !events_.empty() && !read(trial.data())) why = kNoFreeCounter;
    if (!why.empty()) opened_.clear();
    return why;
  }

  int tid_;
  std::vector<std::uint32_t> kinds_{kAnyKindOfCore};
  std::vector<perf_event_attr> events_;
  std::vector<EventDescriptor> opened_;  // by kind and event
};

}  // namespace

const std::vector<std::uint32_t>& kindsOfCore() {
  static const std::vector<std::uint32_t>& kinds = *new std::vector(findKindsOfCore());
  return kinds;
}

std::unique_ptr<EventGroup> newKernelGroup(int tid) { return std::make_unique<KernelGroup>(tid); }

}  // namespace mpitap::collectors
