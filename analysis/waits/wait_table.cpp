#include "analysis/waits/wait_table.h"

#include <tuple>

namespace mpitap::analysis {

// In a collective any rank may come last, so that all causes of all ranks would be their number squared.
WaitTable::WaitTable(Rank ranks) : mostCauses_(std::clamp(16384 / ranks, 4, 64)) {}

Wait& WaitTable::sumOf(const Key& key) {
  const std::uint64_t where = std::uint64_t{key.site} * kWaitKinds + static_cast<unsigned>(key.kind);
  Slot& slot = slots_[where << 32 | static_cast<std::uint32_t>(key.rank)];
  for (Candidate& known : slot.causes) {
    if (known.wait.causeRank == key.causeRank && known.wait.causeSite == key.causeSite) return known.wait;
  }
  const Wait none{key.kind, key.rank, key.site, key.causeRank, key.causeSite, 0};
  if (slot.causes.size() < mostCauses_) return slot.causes.emplace_back(Candidate{none, 0}).wait;

  // Metwally's space-saving rule: no cause of more than 1/mostCauses_ of the slot's time is left out.
  const auto weight = [](const Candidate& cause) { return cause.wait.time + cause.inherited; };
  Candidate& least = *std::ranges::min_element(slot.causes, {}, weight);
  slot.others += least.wait.time;
  least = {none, weight(least)};
  return least.wait;
}

std::vector<Wait> WaitTable::take() {
  std::vector<Wait> waits;
  for (auto& [key, slot] : slots_) {
    for (const Candidate& cause : slot.causes) waits.push_back(cause.wait);
    const Wait& any = slot.causes.front().wait;
    if (slot.others > 0) waits.push_back({any.kind, any.rank, any.site, kNoRank, kNoSite, slot.others});
    slot.causes = std::vector<Candidate>();
  }
  slots_.clear();
  latest_ = nullptr;
  sortLongestFirst(waits);
  return waits;
}

void sortLongestFirst(std::vector<Wait>& waits) {
  std::ranges::sort(waits, {}, [](const Wait& wait) {
    return std::tuple(-wait.time, wait.rank, wait.site, wait.kind, wait.causeRank, wait.causeSite);
  });
}

}  // namespace mpitap::analysis
