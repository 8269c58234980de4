#include "report/tables.h"

#include <fmt/format.h>

#include <map>

#include "analysis/profile/ratios.h"
#include "analysis/waits/wait_groups.h"
#include "report/call_paths.h"
#include "report/counter_views.h"
#include "report/findings.h"
#include "report/sampled_views.h"
#include "report/words.h"
#include "trace/problems.h"

namespace mpitap::report {
namespace {

using Row = std::vector<Cell>;

Cell rankCell(Rank rank) { return {rank == kNoRank ? "-" : std::to_string(rank), rank}; }
Cell ranksCell(const std::vector<Rank>& ranks) {
  return {ranks.empty() ? "various" : trace::rankList(ranks)};
}

// A wait for a core is an estimated part of the transfer, and has no instances of its own.
Subject subjectOfWaits(const WaitGroup& group) {
  const Wait& sum = group.sum;
  return sum.kind == WaitKind::NoCore ? Subject::transfer(sum.site)
                                      : Subject::wait(sum.kind, sum.site, sum.causeSite);
}
Subject subjectOfRegion(const ComputeRegion* region) { return Subject::region(region->from, region->to); }
Subject subjectOfPath(const ComputeRegion* region) { return Subject::regionOnPath(region->from, region->to); }
Subject subjectOfRank(const RankBreakdown* rank) { return Subject::rank(rank->rank); }
Subject subjectOfPhase(const Phase& phase) { return Subject::phase(phase.id); }
Subject subjectOfFunction(const FunctionProfile& function) { return Subject::function(function.name); }
Subject subjectOfSite(const SiteProfile* site) { return Subject::site(site->site); }
Subject subjectOfPair(const Pair* pair) { return Subject::pair(pair->from, pair->to); }
Subject subjectOfFile(const FileProfile& file) { return Subject::file(file.path); }

class Tables {
 public:
  Tables(const Results& report, std::size_t most) : report_(report), profile_(report.profile), most_(most) {
    for (const Unfinished& thread : report.hang.threads) {
      if (thread.state == ThreadState::InCall && !report.scope.filtersTime())
        unreturned_[thread.site] += report.hang.lengthOf(thread);
    }
  }

  Table waits() const {
    Table table{"Waits, in all and for each rank that waits",
                {"time", "each", "share", "kind", "who", "in", "for", "late at"}};
    table.fill(groupWaits(report_.waits), most_, subjectOfWaits, [&](const WaitGroup& group) {
      return Row{timeCell(group.sum.time),
                 timeCell(group.meanOfRanks),
                 percentCell(share(group.meanOfRanks, report_.elapsed())),
                 {kindWords(group.sum.kind)},
                 ranksCell(group.ranks),
                 call(group.sum.site),
                 ranksCell(group.causes),
                 call(group.sum.causeSite)};
    });
    return table;
  }

  Table pathByCode() const {
    Table table{
        fmt::format("Critical path ({}): computing, by compute region", timeWords(report_.criticalPath)),
        {"time", "share", "most on rank", "from", "to"}};
    const auto regions =
        sorted(profile_.regions, [](const ComputeRegion& region) { return region.onPath.total; });
    table.fill(regions, most_, subjectOfPath, [&](const ComputeRegion* region) {
      return Row{timeCell(region->onPath.total),
                 percentCell(share(region->onPath.total, report_.criticalPath)),
                 rankCell(region->onPath.mostRank), from(*region), to(*region)};
    });
    return table;
  }

  Table ranks() const {
    Table table{"Ranks, by their computing on the critical path",
                {"rank", "on the path", "computing", "waiting", "transfer", "calls", "host"}};
    table.order = {1, true};
    // Ranks off the path come last, the busiest first.
    const auto ranks = sorted(report_.ranks, [&](const RankBreakdown& rank) {
      return 1 + profile_.ranks[rank.rank].onPath + share(rank.parts.computing, report_.elapsed());
    });
    table.fill(ranks, most_, subjectOfRank, [&](const RankBreakdown* rank) {
      const RankProfile& own = profile_.ranks[rank->rank];
      return Row{rankCell(rank->rank),
                 timeCell(own.onPath),
                 timeCell(rank->parts.computing),
                 timeCell(rank->parts.waiting),
                 timeCell(rank->parts.transfer),
                 countCell(own.calls),
                 textCell(report_.scope.job.processes[rank->rank].host)};
    });
    return table;
  }

  Table phaseTimes() const {
    Table table{"Phases, in all and for one visit",
                {"time", "ranks", "visits", "least", "median", "most", "phase"}};
    table.fill(report_.phases, most_, subjectOfPhase, [&](const Phase& phase) {
      return Row{timeCell(phase.elapsed),
                 countCell(phase.ranks),
                 countCell(phase.visits.count),
                 timeCell(phase.visits.least),
                 timeCell(phase.visits.median),
                 timeCell(phase.visits.most),
                 textCell(report_.scope.job.phases[phase.id])};
    });
    return table;
  }

  Table phases() const {
    if (!report_.hasEfficiencies()) return {};
    Table table{
        "Efficiency by phase",
        {"time", "ranks", "parallel", "load balance", "communication", "serialisation", "transfer", "phase"}};

    std::vector<Phase> recorded;
    std::ranges::copy_if(report_.phases, std::back_inserter(recorded), &Phase::hasEfficiency);
    table.fill(recorded, most_, subjectOfPhase, [&](const Phase& phase) {
      const Efficiency& of = phase.efficiency;
      return Row{timeCell(phase.elapsed),       countCell(phase.ranks),
                 percentCell(of.parallel),      percentCell(of.loadBalance),
                 percentCell(of.communication), percentCell(of.serialisation),
                 percentCell(of.transfer),      textCell(report_.scope.job.phases[phase.id])};
    });
    return table;
  }

  Table functions() const {
    Table table = callsTable("Functions, summed over ranks and for one rank", "function");
    std::vector<FunctionProfile> functions = report_.functions;
    std::stable_partition(functions.begin(), functions.end(), [](const FunctionProfile& function) {
      return !CallSite{.info = model::functionInfo(function.name)}.outsideRun();
    });
    table.fill(functions, most_, subjectOfFunction, [&](const FunctionProfile& function) {
      return callsRow(function, function.byRank, textCell(function.name),
                      [&](CallSiteId site) { return report_[site].function == function.name; });
    });
    return table;
  }

  Table sites() const {
    Table table = callsTable("Call sites, summed over ranks and for one rank", "call");
    auto sites = sorted(profile_.sites, [](const SiteProfile& site) { return site.time.total + 1; });
    std::stable_partition(sites.begin(), sites.end(),
                          [&](const SiteProfile* site) { return !report_[site->site].outsideRun(); });
    table.fill(sites, most_, subjectOfSite, [&](const SiteProfile* site) {
      return callsRow(*site, site->time, call(site->site), [&](CallSiteId id) { return id == site->site; });
    });
    return table;
  }

  Table callPaths() const { return callPathTable(report_, most_); }

  Table regions() const {
    Table table{"Compute regions, summed over ranks", {"time", "passes", "on one rank"}};
    const std::vector<std::string>& counters = report_.scope.job.counters;
    const std::vector<Ratio> ratios = ratiosAmong(counters);
    for (const std::string& counter : counters) table.columns.push_back(textCell(counter).text);
    for (const Ratio& ratio : ratios) table.columns.emplace_back(ratio.name);
    table.columns.insert(table.columns.end(), {"from", "to"});
    const auto regions =
        sorted(profile_.regions, [](const ComputeRegion& region) { return region.time.total; });
    table.fill(regions, most_, subjectOfRegion, [&](const ComputeRegion* region) {
      Row row{timeCell(region->time.total), countCell(region->passes), timeCell(region->time.most)};
      for (const std::int64_t value : region->counters) row.push_back(counterCell(value));
      for (const Ratio& ratio : ratios) row.push_back(ratioCell(ratio.of(region->counters)));
      row.insert(row.end(), {from(*region), to(*region)});
      return row;
    });
    return table;
  }

  Table pairs() const {
    Table table{"Messages by pair of ranks", {"from", "to", "messages", "bytes"}};
    table.order = {3, true};
    const auto pairs = sorted(profile_.pairs, [](const Pair& pair) { return pair.sent.bytes + 1; });
    table.fill(pairs, most_, subjectOfPair, [](const Pair* pair) {
      return Row{rankCell(pair->from), rankCell(pair->to), countCell(pair->sent.count),
                 bytesCell(pair->sent.bytes)};
    });
    return table;
  }

  Table sizes() const {
    Table table{"Messages by size", {"from", "below", "messages", "bytes"}};
    table.order = {0, false};
    for (std::size_t width = 0; width < profile_.sizes.size(); ++width) {
      const Traffic& traffic = profile_.sizes[width];
      if (traffic.count == 0) continue;
      table.subjects.push_back(Subject::size(width));
      const double least = static_cast<double>(leastSizeOf(width));
      const double below = std::max(2 * least, 1.0);
      table.rows.push_back({{bytesWords(least), least},
                            {bytesWords(below), below},
                            countCell(traffic.count),
                            bytesCell(traffic.bytes)});
    }
    return table;
  }

  Table files() const {
    Table table{"I/O by file, summed over ranks", {"time", "reads", "read", "writes", "written", "file"}};
    table.fill(profile_.files, most_, subjectOfFile, [](const FileProfile& file) {
      return Row{timeCell(file.time),          countCell(file.reads.count),  bytesCell(file.reads.bytes),
                 countCell(file.writes.count), bytesCell(file.writes.bytes), textCell(file.path)};
    });
    return table;
  }

 private:
  // The items that have any weight, heaviest first.
  template <class Item>
  static std::vector<const Item*> sorted(const std::vector<Item>& items, const auto& weight) {
    std::vector<const Item*> order;
    for (const Item& item : items) {
      if (weight(item) > 0) order.push_back(&item);
    }
    std::ranges::stable_sort(order, std::greater(), [&](const Item* item) { return weight(*item); });
    return order;
  }

  Table callsTable(const char* title, const char* what) const {
    Table table{title, {"time", "waiting", "calls", "bytes", "least", "mean", "most", "on rank", what}};
    if (!unreturned_.empty()) table.columns.insert(table.columns.begin() + 1, "not returned");
    table.remark = "Starting and ending MPI come last, as they are not part of the elapsed time.";
    return table;
  }

  Row callsRow(const auto& sums, const RankSum& time, Cell name, const auto& hasSite) const {
    Row row{timeCell(time.total), timeCell(sums.waiting), countCell(sums.calls), bytesCell(sums.bytes)};
    Time soFar = 0;
    for (const auto& [site, length] : unreturned_) soFar += hasSite(site) ? length : 0;
    if (!unreturned_.empty()) row.insert(row.begin() + 1, timeCell(soFar));
    for (Cell& cell : spreadCells(time, report_.ranks.size())) row.push_back(std::move(cell));
    row.push_back(std::move(name));
    return row;
  }

  Cell call(CallSiteId site) const { return textCell(callWords(report_[site])); }
  Cell from(const ComputeRegion& region) const { return textCell(endWords(report_, region.from, true)); }
  Cell to(const ComputeRegion& region) const { return textCell(endWords(report_, region.to, false)); }

  const Results& report_;
  const Profile& profile_;
  std::size_t most_;
  std::map<CallSiteId, Time> unreturned_;  // what the calls that have not returned have taken so far
};

}  // namespace

std::vector<Table> reportTables(const Results& report, std::size_t most) {
  const Tables make(report, most);
  std::vector<Table> tables{make.waits(),   make.pathByCode(),          make.ranks(), make.phaseTimes(),
                            make.phases(),  make.functions(),           make.sites(), make.callPaths(),
                            make.regions(), counterTotalsTable(report), make.pairs(), make.sizes(),
                            make.files()};
  const std::vector<Table> sampled = sampledTables(report, most);
  tables.insert(tables.begin() + 1, sampled.begin() + 1, sampled.end());
  tables.insert(tables.begin(), routineCountsTable(report, most));
  tables.insert(tables.begin(), sampled.front());  // the routines, which users need most
  std::erase_if(tables, [](const Table& table) { return table.rows.empty(); });
  return tables;
}

}  // namespace mpitap::report
