#include "collectors/counters/kernel_events.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <optional>

#include "journal/format/format.h"
#include "support/in_job/system.h"
#include "support/in_job/text.h"

namespace mpitap::collectors {
namespace {

constexpr std::string_view kKernelPrefix = "perf::";

struct Row {
  std::string_view names;  // libpfm's without their prefix, and PAPI's preset
  const char* description;
  perf_type_id type;
  std::uint64_t config;
  bool inKernel = false;  // it happens only there, so counting user mode alone would give 0
};

constexpr auto kSoftware = PERF_TYPE_SOFTWARE;
constexpr auto kHardware = PERF_TYPE_HARDWARE;
// clang-format off
constexpr std::array kRows{
    Row{"TASK-CLOCK,PERF_COUNT_SW_TASK_CLOCK", "Nanoseconds that the thread ran", kSoftware, PERF_COUNT_SW_TASK_CLOCK},
    Row{"CPU-CLOCK,PERF_COUNT_SW_CPU_CLOCK", "The same, by the core's clock", kSoftware, PERF_COUNT_SW_CPU_CLOCK},
    Row{"PAGE-FAULTS,FAULTS,PERF_COUNT_SW_PAGE_FAULTS", "Page faults", kSoftware, PERF_COUNT_SW_PAGE_FAULTS},
    Row{"MINOR-FAULTS,PERF_COUNT_SW_PAGE_FAULTS_MIN", "Page faults without I/O", kSoftware, PERF_COUNT_SW_PAGE_FAULTS_MIN},
    Row{"MAJOR-FAULTS,PERF_COUNT_SW_PAGE_FAULTS_MAJ", "Page faults with I/O", kSoftware, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
    Row{"CONTEXT-SWITCHES,CS,PERF_COUNT_SW_CONTEXT_SWITCHES", "Times that the thread left its core", kSoftware, PERF_COUNT_SW_CONTEXT_SWITCHES, true},
    Row{"CPU-MIGRATIONS,MIGRATIONS,PERF_COUNT_SW_CPU_MIGRATIONS", "Moves to another core", kSoftware, PERF_COUNT_SW_CPU_MIGRATIONS, true},
    Row{"CGROUP-SWITCHES,PERF_COUNT_SW_CGROUP_SWITCHES", "Switches to a task of another cgroup", kSoftware, 11 /* older headers lack its name */, true},
    Row{"PAPI_TOT_CYC,CYCLES,CPU-CYCLES,PERF_COUNT_HW_CPU_CYCLES", "Cycles", kHardware, PERF_COUNT_HW_CPU_CYCLES},
    Row{"PAPI_TOT_INS,INSTRUCTIONS,PERF_COUNT_HW_INSTRUCTIONS", "Instructions completed", kHardware, PERF_COUNT_HW_INSTRUCTIONS},
    Row{"PAPI_REF_CYC,REF-CYCLES,PERF_COUNT_HW_REF_CPU_CYCLES", "Cycles at the nominal frequency", kHardware, PERF_COUNT_HW_REF_CPU_CYCLES},
    Row{"PAPI_BR_INS,BRANCHES,BRANCH-INSTRUCTIONS,PERF_COUNT_HW_BRANCH_INSTRUCTIONS", "Branches", kHardware, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    Row{"PAPI_BR_MSP,BRANCH-MISSES,PERF_COUNT_HW_BRANCH_MISSES", "Mispredicted branches", kHardware, PERF_COUNT_HW_BRANCH_MISSES},
    Row{"CACHE-REFERENCES,PERF_COUNT_HW_CACHE_REFERENCES", "Accesses to a cache, usually the last", kHardware, PERF_COUNT_HW_CACHE_REFERENCES},
    Row{"CACHE-MISSES,PERF_COUNT_HW_CACHE_MISSES", "Misses in that cache", kHardware, PERF_COUNT_HW_CACHE_MISSES},
    Row{"STALLED-CYCLES-FRONTEND,PERF_COUNT_HW_STALLED_CYCLES_FRONTEND", "Cycles stalled before issue", kHardware, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND},
    Row{"STALLED-CYCLES-BACKEND,PERF_COUNT_HW_STALLED_CYCLES_BACKEND", "Cycles stalled after issue", kHardware, PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
};
// clang-format on

// Reads a name such as "perf::PAGE-FAULTS:u:k=1". Other modifiers than the modes are left to PAPI.
std::optional<perf_event_attr> attributesOf(std::string_view typed) {
  std::string name = support::lowerCase(typed);
  if (name.starts_with(kKernelPrefix)) name.erase(0, kKernelPrefix.size());
  std::ranges::replace(name, ':', ',');
  const std::vector<std::string> parts = support::splitList(name);
  const auto* const row = std::ranges::find_if(kRows, [&](const Row& known) {
    return !parts.empty() &&
           std::ranges::count(support::splitList(support::lowerCase(known.names)), parts[0]) > 0;
  });
  if (row == kRows.end()) return std::nullopt;

  const auto has = [&](const char* word) { return std::ranges::count(parts, word); };
  const auto user = has("u") + has("u=1");
  const auto kernel = has("k") + has("k=1");
  if (1 + user + kernel + has("u=0") + has("k=0") != std::ssize(parts)) return std::nullopt;
  const bool chosen = user + kernel > 0;
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = row->type;
  attributes.config = row->config;
  attributes.read_format = PERF_FORMAT_GROUP;
  attributes.exclude_user = chosen ? user == 0 : has("u=0") > 0;
  attributes.exclude_kernel = chosen ? kernel == 0 : has("k=0") > 0 || !(row->inKernel || has("u=0") > 0);
  attributes.exclude_hv = 1;
  return attributes;
}

std::string whyRefused(const perf_event_attr& attributes) {
  if (errno == ENOENT || errno == EOPNOTSUPP) return "the kernel has no such counter on this machine";
  if (errno != EACCES && errno != EPERM) return "perf_event_open: " + support::lastError().message();
  return std::string("the kernel does not permit it; it needs kernel.perf_event_paranoid at ") +
         (attributes.exclude_kernel != 0 ? "2" : "1") +
         " or less, and a container that allows perf_event_open";
}

// Some programs close all descriptors. The low numbers are the ones that they would then use again.
int movedUp(int descriptor) {
  constexpr int kHigh = 200;
  const int moved = descriptor < kHigh ? fcntl(descriptor, F_DUPFD_CLOEXEC, kHigh) : -1;
  if (moved < 0) return descriptor;
  close(descriptor);
  return moved;
}

class KernelGroup : public EventGroup {
 public:
  ~KernelGroup() override { closeAll(); }

  std::string add(const std::string& name) override {
    std::optional<perf_event_attr> attributes = attributesOf(name);
    if (!attributes) return "the kernel has no event of that name";
    // Pinned, so that the kernel never counts for only a part of the time.
    attributes->disabled = attributes->pinned = events_.empty() ? 1 : 0;
    return open(*attributes);
  }

  std::string start() override {
    // The kernel allocates for each read of a group, so an event that stays alone is opened again as such.
    if (events_.size() == 1) {
      perf_event_attr alone = events_[0].attributes;
      alone.read_format = 0;
      closeAll();
      if (std::string why = open(alone); !why.empty()) return why;
    }
    const bool started = ioctl(events_[0].descriptor, PERF_EVENT_IOC_ENABLE, PERF_IOC_FLAG_GROUP) == 0;
    return started ? "" : support::lastError().message();
  }

  // Not read(), which is a point of cancellation.
  bool read(std::int64_t* values) override {
    std::array<std::int64_t, 1 + journal::kMaxCounters> answer;  // NOLINT(*-member-init)
    const std::size_t first = events_.size() > 1 ? 1 : 0;        // a group's values follow their count
    const auto size = static_cast<long>((first + events_.size()) * sizeof answer[0]);
    const int before = errno;
    const bool whole = syscall(SYS_read, events_[0].descriptor, answer.data(), size) == size;
    errno = before;
    if (whole) std::copy_n(&answer[first], events_.size(), values);
    return whole;
  }

 private:
  struct Event {
    int descriptor;
    std::uint64_t id;
    perf_event_attr attributes;
  };

  std::string open(perf_event_attr attributes) {
    const int leader = events_.empty() ? -1 : events_[0].descriptor;
    const long opened = syscall(SYS_perf_event_open, &attributes, 0, -1, leader, PERF_FLAG_FD_CLOEXEC);
    if (opened < 0) return whyRefused(attributes);
    const int descriptor = movedUp(static_cast<int>(opened));
    events_.push_back({descriptor, idOf(descriptor), attributes});
    return {};
  }

  void closeAll() {
    for (const Event& event : events_) {
      if (idOf(event.descriptor) == event.id) close(event.descriptor);
    }
    events_.clear();
  }

  static std::uint64_t idOf(int descriptor) {
    std::uint64_t id = 0;
    ioctl(descriptor, PERF_EVENT_IOC_ID, &id);
    return id;
  }

  std::vector<Event> events_;
};

}  // namespace

KernelEvent kernelEventOf(std::string_view name) {
  const std::optional<perf_event_attr> attributes = attributesOf(name);
  if (!attributes) return KernelEvent::None;
  return attributes->type == kSoftware ? KernelEvent::Software : KernelEvent::Hardware;
}

std::unique_ptr<EventGroup> newKernelGroup() { return std::make_unique<KernelGroup>(); }

std::vector<CounterInfo> kernelEvents() {
  std::vector<CounterInfo> events;
  for (const Row& row : kRows) {
    for (const std::string& name : support::splitList(row.names))
      events.push_back(
          {name.starts_with("PAPI_") ? name : std::string(kKernelPrefix) + name, row.description});
  }
  return events;
}

}  // namespace mpitap::collectors
