#include "report/sampled_views.h"
#include "report/words.h"

namespace mpitap::report {
namespace {

using Cells = std::vector<Cell>;

Cells withSpreadCells(Cells first, const RankSum& time, const Results& report, const Cells& last) {
  for (Cell& cell : spreadCells(time, report.sampled.ranks.size())) first.push_back(std::move(cell));
  first.insert(first.end(), last.begin(), last.end());
  return first;
}

Table routineTable(const Results& report, std::size_t most) {
  Table table{
      "Routines outside MPI, by samples: summed over ranks and threads, and their own time for one rank",
      {"own", "share", "with calls", "least", "mean", "most", "on rank", "if twice as fast", "routine",
       "called from"}};
  Time all = 0;
  std::vector<const RoutineProfile*> own;
  for (const RoutineProfile& routine : report.sampled.routines) {
    all += routine.self.total;
    if (routine.self.total > 0) own.push_back(&routine);
  }
  const auto subjectOf = [](const RoutineProfile* routine) { return Subject::routine(routine->frame); };
  table.fill(own, most, subjectOf, [&](const RoutineProfile* routine) {
    return withSpreadCells(
        {timeCell(routine->self.total), percentCell(share(routine->self.total, all)),
         timeCell(routine->total)},
        routine->self, report,
        {routine->gainIfTwiceAsFast ? percentCell(share(*routine->gainIfTwiceAsFast, report.elapsed()))
                                    : Cell{"-", -1},
         textCell(routineWords(routine->frame)),
         textCell(routine->callers.empty() ? "" : routineWords(routine->callers.front()))});
  });
  return table;
}

Table systemTable(const Results& report, std::size_t most) {
  Table table{"Threads and the system, for one rank", {"least", "mean", "most", "on rank", "what"}};
  table.order.reset();
  const std::vector<SystemProfile>& ranks = report.sampled.ranks;
  const auto add = [&](const char* what, const auto& valueOf, const auto& cellOf,
                       std::optional<Activity> activity = {}) {
    RankSum sum;
    for (const SystemProfile& rank : ranks) sum.addRank(rank.rank, static_cast<Time>(valueOf(rank)));
    if (sum.total == 0) return;
    table.subjects.push_back(activity ? Subject::activity(sum.mostRank, *activity) : Subject());
    table.rows.push_back({cellOf(sum.least(ranks.size())),
                          cellOf(sum.mean(ranks.size())),
                          cellOf(sum.most),
                          {std::to_string(sum.mostRank), sum.mostRank},
                          {what}});
  };
  using Of = const SystemProfile&;
  add(
      "on a core", [](Of rank) { return rank.all.onCore(); }, timeCell);
  add(
      "ready, without a core, also in MPI's waits", [](Of rank) { return rank.all[Activity::NoCore]; },
      timeCell, Activity::NoCore);
  add(
      "idle in a thread pool", [](Of rank) { return rank.all.inPool(); }, timeCell);
  add(
      "waiting for locks", [](Of rank) { return rank.all.atLocks(); }, timeCell);
  add(
      "waiting for a device", [](Of rank) { return rank.main.forDevice(); }, timeCell);
  add(
      "waiting for child processes", [](Of rank) { return rank.main[Activity::Children]; }, timeCell,
      Activity::Children);
  add(
      "formatting and packing for files", [](Of rank) { return rank.all[Activity::Formatting]; }, timeCell,
      Activity::Formatting);
  add(
      "asleep or blocked outside MPI", [](Of rank) { return rank.main.blocked(); }, timeCell,
      Activity::Asleep);
  add(
      "in file I/O outside MPI", [](Of rank) { return rank.all[Activity::FileIo]; }, timeCell,
      Activity::FileIo);
  add(
      "in page faults", [](Of rank) { return rank.all[Activity::PageFaults]; }, timeCell,
      Activity::PageFaults);
  add(
      "threads that work", [](Of rank) { return rank.threads; }, countCell);
  add(
      "cores that they may use", [](Of rank) { return rank.cores; }, countCell);
  add(
      "peak memory", [](Of rank) { return rank.peakMemoryBytes; }, bytesCell);
  add(
      "page faults", [](Of rank) { return rank.pageFaults; }, countCell);
  if (most == 0) table.rows.clear();
  return table;
}

Table sampledFileTable(const Results& report, std::size_t most) {
  Table table{"File I/O outside MPI, by samples", {"time", "least", "mean", "most", "on rank", "in", "file"}};
  const auto subjectOf = [](const SampledFile& file) { return Subject::file(file.path); };
  table.fill(report.sampled.files, most, subjectOf, [&](const SampledFile& file) {
    return withSpreadCells(
        {timeCell(file.time.total)}, file.time, report,
        {textCell(routineWords(file.frame)), textCell(file.path.empty() ? "unknown" : file.path)});
  });
  return table;
}

}  // namespace

std::vector<Table> sampledTables(const Results& report, std::size_t most) {
  return {routineTable(report, most), systemTable(report, most), sampledFileTable(report, most)};
}

}  // namespace mpitap::report
