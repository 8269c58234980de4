#include "trace/problems.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>

#include "support/outside_job/words.h"

namespace mpitap::trace {

std::string rankList(const std::vector<Rank>& ranks) {
  constexpr int kMostRuns = 8;
  std::string text = ranks.size() == 1 ? "rank " : "ranks ";
  std::size_t first = 0;
  for (int runs = 0; first < ranks.size() && runs < kMostRuns; ++runs) {
    std::size_t last = first;
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    text += fmt::format("{}{}", runs == 0 ? "" : ", ", ranks[first]);
    if (last != first) text += fmt::format("-{}", ranks[last]);
    first = last + 1;
  }
  if (first < ranks.size()) text += fmt::format(" and {} more", ranks.size() - first);
  return text;
}

void RankProblems::add(Rank rank, const Problem& problem) {
  ranks_[{!problem.incomplete, problem.text}].push_back(rank);
}

void RankProblems::appendTo(std::vector<Problem>& problems) const {
  for (auto [key, ranks] : ranks_) {
    std::ranges::sort(ranks);
    ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
    problems.push_back({rankList(ranks) + ": " + support::printable(key.second), !key.first});
  }
}

}  // namespace mpitap::trace
