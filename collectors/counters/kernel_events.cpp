#include "collectors/counters/kernel_events.h"

#include <algorithm>
#include <array>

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
constexpr std::uint64_t kLoadMisses = PERF_COUNT_HW_CACHE_OP_READ << 8 | PERF_COUNT_HW_CACHE_RESULT_MISS
                                                                             << 16;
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
    Row{"L1-DCACHE-LOAD-MISSES", "Loads that miss the first cache", PERF_TYPE_HW_CACHE, kLoadMisses | PERF_COUNT_HW_CACHE_L1D},
    Row{"LLC-LOAD-MISSES", "Loads that miss the last cache", PERF_TYPE_HW_CACHE, kLoadMisses | PERF_COUNT_HW_CACHE_LL},
    Row{"STALLED-CYCLES-FRONTEND,PERF_COUNT_HW_STALLED_CYCLES_FRONTEND", "Cycles stalled before issue", kHardware, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND},
    Row{"STALLED-CYCLES-BACKEND,PERF_COUNT_HW_STALLED_CYCLES_BACKEND", "Cycles stalled after issue", kHardware, PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
};
// clang-format on

}  // namespace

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
  attributes.exclude_user = chosen ? user == 0 : has("u=0") > 0;
  attributes.exclude_kernel = chosen ? kernel == 0 : has("k=0") > 0 || !(row->inKernel || has("u=0") > 0);
  attributes.exclude_hv = 1;
  return attributes;
}

KernelEvent kernelEventOf(std::string_view name) {
  const std::optional<perf_event_attr> attributes = attributesOf(name);
  if (!attributes) return KernelEvent::None;
  return attributes->type == kSoftware ? KernelEvent::Software : KernelEvent::Hardware;
}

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
