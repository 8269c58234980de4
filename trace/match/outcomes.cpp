#include "trace/match/outcomes.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "support/outside_job/words.h"
#include "trace/slices.h"

namespace mpitap::trace {
namespace {

using support::counted;

Problem describe(Loss loss, std::uint64_t count) {
  const std::string ends = counted(count, "message end");
  switch (loss) {
    case Loss::Unrecorded: return {"left out " + ends + " whose other end was not recorded", true};
    case Loss::Foreign: return {"left out " + ends + " whose other end is in another job", false};
    case Loss::Freed: return {"left out " + ends + " because the receive was freed while active", false};
    case Loss::Unsent: return {"left out " + ends + " because no send comes before the receive", true};
    case Loss::Unreceived:
      return {"unmatched: " + counted(count, "send") + " that no receive completed", false};
    default: return {"unmatched: " + counted(count, "receive") + " that never completed", false};
  }
}

Problem describe(Absence absence, std::uint64_t count) {
  const std::string calls = counted(count, "collective call");
  switch (absence) {
    case Absence::Unrecorded: return {"left out " + calls + " that some member did not record", true};
    case Absence::Foreign: return {"left out " + calls + " with members in another job", false};
    case Absence::NeverCame: return {"unmatched: " + calls + " that some member never made", false};
    default: return {"unmatched: " + calls + " where another member made a different one", false};
  }
}

void addCounts(MatchCounts& sum, const MatchCounts& part) {
  sum.messages += part.messages;
  sum.resized += part.resized;
  sum.doubtful += part.doubtful;
  sum.early += part.early;
  sum.earliest = std::max(sum.earliest, part.earliest);
  std::ranges::transform(sum.losses, part.losses, sum.losses.begin(), std::plus());
  std::ranges::transform(sum.absences, part.absences, sum.absences.begin(), std::plus());
}

void describeCounts(const MatchCounts& counts, std::vector<Problem>& problems) {
  const auto note = [&](std::uint64_t count, std::string text) {
    if (count != 0) problems.push_back({std::move(text), false});
  };
  note(counts.resized, "the two ends of " + counted(counts.resized, "message") +
                           " differ in size: a receive was too short, or threads raced on one channel");
  note(counts.doubtful,
       counted(counts.doubtful, "message") +
           " may be matched wrongly: nothing tells what an earlier receive with a wildcard took");
  note(counts.early,
       fmt::format("the clocks put the arrival of {} before the send, by up to {:.3f} us",
                   counted(counts.early, "message"), static_cast<double>(counts.earliest) / 1e3));
  for (std::size_t absence = 0; absence < kAbsences; ++absence) {
    if (counts.absences[absence] != 0)
      problems.push_back(describe(static_cast<Absence>(absence), counts.absences[absence]));
  }
}

bool readOnlyAPart(Slices& slices) {
  bool own = !slices.isLast();
  for (std::size_t index = 0; index < slices.size(); ++index) own |= slices.skippedItsStart(index);
  return std::ranges::count(support::allGather(slices.group, static_cast<char>(own)), 1) != 0;
}

}  // namespace

MatchSummary summarise(Slices& slices, const MatchOutcomes& found) {
  MatchSummary summary{.problems = slices.job.problems};
  // After reading only a part, what found no partner says nothing of the trace.
  const bool partial = readOnlyAPart(slices);
  const MatchOutcomes none{.lossesByRank = std::vector<std::uint8_t>(found.lossesByRank.size())};
  const MatchOutcomes& outcomes = partial ? none : found;
  if (partial)
    summary.problems.push_back(
        {"only the time filter's part of the trace was read; 'mpitap check' says whether the rest is whole",
         false});
  for (const MatchCounts& part : support::allGather(slices.group, outcomes.counts))
    addCounts(summary.counts, part);

  std::vector<std::pair<Rank, Problem>> own;
  for (std::size_t index = 0; index < slices.size(); ++index) {
    for (const Problem& problem : slices.remainder(index).problems)
      own.emplace_back(slices[index].rank, problem);
  }
  for (Rank rank = 0; rank < slices.job.ranks(); ++rank) {
    for (std::size_t loss = 0; outcomes.lossesByRank[rank] >> loss != 0; ++loss) {
      if ((outcomes.lossesByRank[rank] >> loss & 1) != 0)
        own.emplace_back(rank, describe(static_cast<Loss>(loss), summary.counts.losses[loss]));
    }
  }
  RankProblems problems;
  for (const auto& part : support::allGather(slices.group, std::move(own))) {
    for (const auto& [rank, problem] : part) problems.add(rank, problem);
  }
  problems.appendTo(summary.problems);
  describeCounts(summary.counts, summary.problems);
  return summary;
}

}  // namespace mpitap::trace
