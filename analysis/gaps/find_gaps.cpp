#include "analysis/gaps/find_gaps.h"

#include "analysis/timeline/rank_rows.h"
#include "support/outside_job/mail.h"

namespace mpitap::analysis {
namespace {

constexpr std::size_t kMostGapsOfRank = 1 << 12;

// Joins those that lie closest, which at least halves their number.
void joinNearestGaps(std::vector<Span>& gaps) {
  std::vector<Time> distances;
  for (std::size_t index = 1; index < gaps.size(); ++index)
    distances.push_back(gaps[index].begin - gaps[index - 1].end);
  const auto median = distances.begin() + std::ssize(distances) / 2;
  std::ranges::nth_element(distances, median);
  for (std::size_t index = 1; index < gaps.size(); ++index) {
    if (gaps[index].begin - gaps[index - 1].end <= *median) gaps[index - 1].end = gaps[index].begin;
  }
  gaps = Gaps(std::move(gaps)).spans();
}

std::vector<Span> gapsOfRank(const Scope& scope, Rank rank) {
  std::vector<Span> gaps;
  RankRows rows(scope, rank, false);
  while (const trace::RankTables* const tables = rows.next()) {
    for (const trace::Call& call : tables->calls()) {
      if (!call.has(trace::Call::kRecording) || call.location != scope.mainThread(rank)) continue;
      const bool isOpen = !gaps.empty() && gaps.back().end == kForever;
      const bool records = static_cast<trace::Recording>(call.site) == trace::Recording::On;
      if (records && isOpen) gaps.back().end = call.enter;
      if (!records && !isOpen) gaps.push_back({call.enter, kForever});
      if (gaps.size() > kMostGapsOfRank) joinNearestGaps(gaps);
    }
  }
  return gaps;
}

}  // namespace

Gaps findGaps(const Scope& scope) {
  const trace::Job& job = scope.job;
  if (!job.hasGaps()) return {};
  std::vector<std::vector<Span>> byRank(job.ranks());
  support::onAllCores(byRank.size(), [&](std::size_t index) {
    const auto rank = static_cast<Rank>(index);
    if (job.hasJournal(rank) && job.isLocal(rank)) byRank[rank] = gapsOfRank(scope, rank);
  });
  const auto join = [](const std::vector<std::vector<Span>>& parts) {
    std::vector<Span> all;
    for (const std::vector<Span>& part : parts) all.insert(all.end(), part.begin(), part.end());
    return Gaps(std::move(all));
  };
  return join(support::allGather(job.processGroup(), join(byRank).spans()));
}

}  // namespace mpitap::analysis
