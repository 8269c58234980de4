#include "analysis/profile/ratios.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>

namespace mpitap::analysis {
namespace {

using Spellings = std::vector<std::string>;

// A name may have a component before it and modifiers after it, as in "perf::CYCLES:u=1".
std::optional<std::size_t> find(const std::vector<std::string>& counters, const Spellings& spellings) {
  for (std::size_t index = 0; index < counters.size(); ++index) {
    const Spellings parts = absl::StrSplit(absl::AsciiStrToUpper(counters[index]), ':');
    if (std::ranges::find_first_of(parts, spellings) != parts.end()) return index;
  }
  return std::nullopt;
}

}  // namespace

std::vector<Ratio> ratiosAmong(const std::vector<std::string>& counters) {
  const Spellings cycles{"PAPI_TOT_CYC", "CYCLES", "CPU-CYCLES", "PERF_COUNT_HW_CPU_CYCLES"};
  const Spellings instructions{"PAPI_TOT_INS", "INSTRUCTIONS", "PERF_COUNT_HW_INSTRUCTIONS"};
  std::vector<Ratio> ratios;
  const auto offer = [&](const char* name, const Spellings& above, const Spellings& below, double scale = 1) {
    const auto numerator = find(counters, above);
    const auto denominator = find(counters, below);
    if (numerator && denominator) ratios.push_back({name, *numerator, *denominator, scale});
  };
  offer(kInstructionsPerCycle.data(), instructions, cycles);
  offer("flops per cycle", {"PAPI_FP_OPS", "PAPI_DP_OPS", "PAPI_SP_OPS"}, cycles);
  offer("stalled share of cycles", {"PAPI_RES_STL", "STALLED-CYCLES-BACKEND"}, cycles);
  offer("L1 miss rate", {"PAPI_L1_DCM", "L1-DCACHE-LOAD-MISSES"}, {"PAPI_L1_DCA", "L1-DCACHE-LOADS"});
  offer("L2 miss rate", {"PAPI_L2_TCM"}, {"PAPI_L2_TCA"});
  offer("last-level miss rate", {"PAPI_L3_TCM", "CACHE-MISSES"}, {"PAPI_L3_TCA", "CACHE-REFERENCES"});
  constexpr double kThousand = 1000;
  offer("L1 misses per 1000 instructions", {"PAPI_L1_DCM", "L1-DCACHE-LOAD-MISSES"}, instructions, kThousand);
  offer("L2 misses per 1000 instructions", {"PAPI_L2_TCM", "PAPI_L2_DCM"}, instructions, kThousand);
  offer("last-level misses per 1000 instructions", {"PAPI_L3_TCM", "LLC-LOAD-MISSES"}, instructions,
        kThousand);
  offer("floating-point instructions per cycle", {"PAPI_FP_INS"}, cycles);
  offer("branch miss rate", {"PAPI_BR_MSP", "BRANCH-MISSES"},
        {"PAPI_BR_CN", "BRANCHES", "BRANCH-INSTRUCTIONS"});
  return ratios;
}

}  // namespace mpitap::analysis
