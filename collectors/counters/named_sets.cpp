#include "collectors/counters/named_sets.h"

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "collectors/counters/event_group.h"
#include "support/in_job/text.h"

namespace mpitap::collectors {
namespace {

using Member = NamedSet::Member;

constexpr Member kInstructionsMember{"instructions", "PAPI_TOT_INS"};
constexpr Member kCyclesMember{"cycles", "PAPI_TOT_CYC"};
constexpr std::array kIpcMembers{kInstructionsMember, kCyclesMember};
constexpr std::array kCacheMembers{kInstructionsMember,
                                   Member{"last-level misses", "PAPI_L3_TCM,perf::LLC-LOAD-MISSES"},
                                   Member{"L1 misses", "PAPI_L1_DCM,perf::L1-DCACHE-LOAD-MISSES"},
                                   Member{"L2 misses", "PAPI_L2_TCM,PAPI_L2_DCM"}};
constexpr std::array kFlopsMembers{kCyclesMember,
                                   Member{"floating-point operations", "PAPI_FP_OPS,PAPI_DP_OPS,PAPI_FP_INS"},
                                   Member{"vector instructions", "PAPI_VEC_INS,PAPI_VEC_DP"}};
constexpr std::array kNamedSets{NamedSet{"ipc", kIpcMembers}, NamedSet{"cache", kCacheMembers},
                                NamedSet{"flops", kFlopsMembers}};

}  // namespace

std::span<const NamedSet> namedSets() { return kNamedSets; }

const NamedSet* findNamedSet(std::string_view name) {
  const auto* const found = std::ranges::find(kNamedSets, support::lowerCase(name), &NamedSet::name);
  return found == kNamedSets.end() ? nullptr : found;
}

std::string addMembers(const NamedSet& set, const std::function<std::string(const std::string&)>& add) {
  std::map<std::string, std::vector<std::string>> lackingByReason;
  for (const Member& member : set.members) {
    std::string why;
    for (const std::string& event : support::splitList(member.events)) {
      const std::string failure = add(event);
      if (why != kNoFreeCounter || failure.empty()) why = failure;  // an event that exists tells more
      if (why.empty()) break;
    }
    if (!why.empty()) lackingByReason[why].emplace_back(member.meaning);
  }
  std::vector<std::string> parts;
  parts.reserve(lackingByReason.size());
  for (const auto& [why, meanings] : lackingByReason)
    parts.push_back(support::joined(meanings, ", ") + ": " + why);
  if (parts.empty()) return {};
  return std::string("the set '") + set.name + "' lacks " + support::joined(parts, "; it also lacks ");
}

}  // namespace mpitap::collectors
