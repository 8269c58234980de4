#include <fmt/format.h>

#include <map>

#include "analysis/findings.h"
#include "analysis/words.h"
#include "trace/problems.h"

namespace mpitap::analysis {
namespace {

std::string deadlockWords(const Report& report, const std::vector<Rank>& cycle) {
  constexpr std::size_t kMostSteps = 8;
  std::string words = fmt::format("deadlock: rank {} waits for ", cycle.front());
  for (std::size_t step = 1; step < std::min(cycle.size(), kMostSteps); ++step)
    words += fmt::format("rank {}, which waits for ", cycle[step]);
  if (cycle.size() > kMostSteps)
    words += fmt::format("rank {}, and so on through {} ranks, back to ", cycle[kMostSteps],
                         countWords(cycle.size()));
  words += cycle.size() == 1 ? "itself" : fmt::format("rank {}", cycle.front());
  const auto threaded = [&](Rank rank) { return report.scope.job.processes[rank].locations.size() > 1; };
  return std::ranges::any_of(cycle, threaded) ? words + ", unless another of their threads steps in" : words;
}

std::string lackWords(const Unfinished& thread) {
  constexpr std::size_t kMostLacks = 3;
  std::vector<std::string> parts;
  for (const Lack& lack : thread.lacks) {
    std::string whom = lack.ranks->empty() ? "a process of another job" : trace::rankList(*lack.ranks);
    if (lack.quorum == Quorum::Any && lack.ranks->size() > 1) whom = "any of " + whom;
    const std::string part = fmt::format("for {} {}", whom, lack.what);
    if (std::ranges::count(parts, part) > 0) continue;
    parts.push_back(parts.size() < kMostLacks ? part : "for more");
    if (parts.size() > kMostLacks) break;
  }
  if (parts.empty()) return "";
  return fmt::format(", waiting {}", fmt::join(parts, "; "));
}

std::string stanceWords(const Report& report, const Unfinished& thread) {
  const std::string call = callWords(report[thread.site]);
  const std::string after = thread.site == kNoSite ? "" : ", after " + call;
  switch (thread.stance) {
    case Stance::InCall: return "in " + call;
    case Stance::Polling: return "polling " + call;
    case Stance::OutsideMpi: return "outside MPI (computing, or died there)" + after;
    case Stance::Exited: break;
  }
  return "exited without MPI_Finalize" + after;
}

// Threads that stand at one place, in groups that wait for the same.
class Place {
 public:
  void add(const Unfinished& thread, std::size_t most) {
    const std::string lacks = lackWords(thread);
    const auto known = index_.find(lacks);
    if (known != index_.end()) return groups_[known->second].second.push_back(thread.rank);
    if (groups_.size() == most) return others_.push_back(thread.rank);
    index_[lacks] = groups_.size();
    groups_.push_back({lacks, {thread.rank}});
  }

  void describe(const std::string& where, std::vector<std::string>& lines) const {
    for (const auto& [lacks, ranks] : groups_) lines.push_back(trace::rankList(ranks) + where + lacks);
    if (!others_.empty())
      lines.push_back(trace::rankList(others_) + where + ", waiting for others; --json lists them");
  }

 private:
  std::vector<std::pair<std::string, std::vector<Rank>>> groups_;
  std::map<std::string, std::size_t> index_;
  std::vector<Rank> others_;
};

}  // namespace

std::vector<std::string> standstillWords(const Report& report, std::size_t most) {
  std::vector<std::string> lines;
  const auto& deadlocks = report.standstill.deadlocks;
  for (std::size_t index = 0; index < std::min(deadlocks.size(), most); ++index)
    lines.push_back(deadlockWords(report, deadlocks[index]));
  if (deadlocks.size() > most) lines.push_back("and " + countWords(deadlocks.size() - most, "more deadlock"));

  std::vector<std::string> order;
  std::map<std::string, Place> places;
  for (const Unfinished& thread : report.standstill.threads) {
    const std::string where =
        fmt::format("{}: {}", thread.thread == 0 ? "" : fmt::format(", thread {}", thread.thread),
                    stanceWords(report, thread));
    if (!places.contains(where)) order.push_back(where);
    places[where].add(thread, most);
  }
  for (const std::string& where : order) places[where].describe(where, lines);
  return lines;
}

}  // namespace mpitap::analysis
