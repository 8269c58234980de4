#include "analysis/waits/wait_groups.h"

#include <absl/container/flat_hash_map.h>

#include <array>
#include <map>
#include <tuple>

#include "analysis/thresholds.h"

namespace mpitap::analysis {
namespace {

using TimeByRank = absl::flat_hash_map<Rank, Time>;

struct Sums {
  Wait sum;
  TimeByRank ranks;
  TimeByRank causes;
};

// Nearly every rank waits a little, and causes a little, by chance. Those are not worth naming.
std::vector<Rank> foremost(const TimeByRank& times) {
  Time most = 0;
  for (const auto& [rank, time] : times) most = std::max(most, time);
  std::vector<Rank> ranks;
  for (const auto& [rank, time] : times) {
    if (time >= kPartOfWorst * most) ranks.push_back(rank);
  }
  std::ranges::sort(ranks);
  return ranks;
}

}  // namespace

std::vector<WaitGroup> groupWaits(const std::vector<Wait>& waits) {
  std::map<std::tuple<CallSiteId, WaitKind, CallSiteId>, Sums> sums;
  for (const Wait& wait : waits) {
    const auto [entry, isNew] = sums.try_emplace({wait.site, wait.kind, wait.causeSite}, Sums{wait});
    if (!isNew) entry->second.sum.add(wait);
    entry->second.ranks[wait.rank] += wait.time;
    if (wait.causeRank != kNoRank) entry->second.causes[wait.causeRank] += wait.time;
  }
  std::vector<WaitGroup> groups;
  for (const auto& [key, group] : sums) {
    const std::vector<Rank> ranks = foremost(group.ranks);
    Time theirs = 0;
    for (const Rank rank : ranks) theirs += group.ranks.at(rank);
    groups.push_back({group.sum, ranks, theirs / std::ssize(ranks), foremost(group.causes)});
  }
  std::ranges::stable_sort(groups, {}, [](const WaitGroup& group) { return -group.sum.time; });
  return groups;
}

const char* kindWords(WaitKind kind) {
  constexpr std::array<const char*, kWaitKinds> kWords{"late sender",     "collective",  "late receiver",
                                                       "creation",        "late post",   "late complete",
                                                       "lock contention", "no progress", "no core"};
  return kWords.at(static_cast<std::size_t>(kind));
}

}  // namespace mpitap::analysis
