#include "trace/excerpt.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "model/functions.h"
#include "support/outside_job/words.h"
#include "trace/problems.h"
#include "trace/run_start.h"

namespace mpitap::trace {

std::optional<std::string> selectionWords(const Job& job, const Selection& selection) {
  const auto& [chosen, from, until] = selection;
  if (!from && !until && std::ranges::count(chosen, false) == 0) return std::nullopt;
  std::vector<Rank> ranks;
  for (Rank rank = 0; rank < job.ranks(); ++rank) {
    if (chosen.empty() || chosen[rank]) ranks.push_back(rank);
  }
  return fmt::format("this is only {}, from {} until {}", rankList(ranks),
                     from ? support::timeWords(*from) : "the start",
                     until ? support::timeWords(*until) : "the end");
}

bool ranToItsEnd(const Job& job) {
  return !job.hasGaps() && std::ranges::none_of(job.processes, &Process::endedEarly) &&
         std::ranges::none_of(job.functions,
                              [](const std::string& name) { return model::functionInfo(name).session; });
}

Excerpt::Excerpt(const Job& job, Selection selection)
    : job_(job), asked_(std::move(selection)), whole_(!selectionWords(job, asked_)) {
  if (!asked_.from && !asked_.until) return;
  const Time start = std::ranges::min(findRunStarts(job), {}, &RunStart::time).time;
  span = {asked_.from ? start + *asked_.from : 0, asked_.until ? start + *asked_.until : kForever};
}

void Excerpt::conclude(Time jobsLast, std::vector<Problem>& notes) const {
  if (whole_) return;
  if (span.begin > jobsLast) throw std::invalid_argument("--from is past the end of the run");
  notes.push_back({*selectionWords(job_, asked_) +
                       "; calls are cut at those times, and messages that lead outside have no link",
                   false});
}

RowClipper::RowClipper(const Job& job, Rank rank, Span span)
    : span_(span),
      first_(job.processes[rank].locations.front()),
      threads_(job.processes[rank].locations.size()) {}

void RowClipper::forEachCall(const RankTables& tables, Span slice, const Visit& visit) {
  const auto take = [&](const Call& row, std::span<const Entry> entries) {
    reach(row.enter, visit);
    if (stage_ == Stage::Inside) visit(row, entries);
    follow(row);
  };
  tables.forEachCall([&](const Call& call, std::span<const Entry> entries) {
    const auto crosses = [&](Time edge) { return call.enter < edge && edge <= call.leave; };
    if (!crosses(span_.begin) && !crosses(span_.end)) return take(call, entries);
    // Counters are found by the row's address, so the halves have none.
    const auto starts =
        static_cast<std::size_t>(std::ranges::find_if(entries, &Entry::ends) - entries.begin());
    Call half = call;
    half.leave = call.enter;
    half.flags = call.flags & Call::kBegins;
    take(half, entries.first(starts));
    half.enter = half.leave = call.leave;
    half.flags = call.flags & ~(Call::kBegins | Call::kCountersAtEnter | Call::kCountersAtLeave);
    take(half, entries.subspan(starts));
  });
  reach(slice.end - 1, visit);
}

void RowClipper::reach(Time time, const Visit& visit) {
  if (stage_ == Stage::Before && time >= span_.begin) {
    stage_ = Stage::Inside;
    open(visit);
  }
  if (stage_ == Stage::Inside && time >= span_.end) {
    stage_ = Stage::After;
    close(visit);
  }
}

void RowClipper::follow(const Call& row) {
  Thread& thread = threads_[row.location - first_];
  thread.alive = !row.has(Call::kThreadsLast) && (thread.alive || !row.has(Call::kPhaseEnds));
  if (row.has(Call::kBegins)) thread.calls.push_back(row.site);
  if (row.has(Call::kEnds)) thread.calls.pop_back();
  if (row.has(Call::kPhaseBegins)) thread.phases.push_back(row.site);
  if (row.has(Call::kPhaseEnds)) thread.phases.pop_back();
  if (row.has(Call::kRecording)) thread.recording = static_cast<Recording>(row.site);
  if (row.has(Call::kJournalEnds)) stage_ = Stage::After;
}

void RowClipper::open(const Visit& visit) const {
  const Time time = span_.begin;
  for (LocationId location = first_; const Thread& thread : threads_) {
    if (thread.alive)
      visit({time, time, static_cast<SiteId>(thread.recording), location, 0, 0, Call::kRecording}, {});
    for (const std::uint32_t phase : thread.phases)
      visit({time, time, phase, location, 0, 0, Call::kPhaseBegins}, {});
    for (std::uint16_t depth = 0; const SiteId site : thread.calls)
      visit({time, time, site, location, 0, depth++, Call::kBegins}, {});
    ++location;
  }
}

void RowClipper::close(const Visit& visit) const {
  const Time time = span_.end;
  for (LocationId location = first_; const Thread& thread : threads_) {
    for (auto depth = static_cast<std::uint16_t>(thread.calls.size()); depth-- > 0;) {
      const std::uint16_t flags = Call::kEnds | (depth == 0 ? Call::kThreadsLast : 0);
      visit({time, time, thread.calls[depth], location, 0, depth, flags}, {});
    }
    for (std::size_t depth = thread.phases.size(); depth-- > 0;)
      visit({time, time, thread.phases[depth], location, 0, 0, Call::kPhaseEnds}, {});
    ++location;
  }
  visit({time, time, 0, first_, 0, 0, Call::kJournalEnds}, {});
}

}  // namespace mpitap::trace
