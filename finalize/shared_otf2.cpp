#include "finalize/shared_otf2.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "finalize/reports.h"
#include "trace/consistency.h"
#include "trace/rank_mapping.h"
#include "writers/otf2/otf2.h"
#include "writers/otf2/staged_archive.h"

namespace mpitap::finalize {
namespace {

using namespace trace;
using namespace writers;

struct Order {
  EventRefs refs;  // by the ids of the rank's journal
  TickMap clock;
  OTF2_MetricRef metricClass = OTF2_UNDEFINED_METRIC;
  std::vector<Consistency::Range> leaveOut;
  SampleRefs samples;
  std::vector<Consistency::TrueSize> trueSizes;
  std::string anchor;  // within the work folder
  std::size_t ranksOnHost = 0;

  static auto fields(auto& o) {
    return std::tie(o.refs.sites, o.refs.phases, o.refs.groups, o.refs.communicators, o.refs.windows,
                    o.refs.files, o.clock, o.metricClass, o.leaveOut, o.samples, o.trueSizes, o.anchor,
                    o.ranksOnHost);
  }
};

// Calls `visit` with each table of `to`, the same table of `from`, and its ids in `mapping`.
void forEachTable(EventRefs& to, const EventRefs& from, const RankMapping& mapping, const auto& visit) {
  visit(to.sites, from.sites, mapping.sites);
  visit(to.phases, from.phases, mapping.phases);
  visit(to.groups, from.groups, mapping.groups);
  visit(to.communicators, from.communicators, mapping.communicators);
  visit(to.windows, from.windows, mapping.windows);
  visit(to.files, from.files, mapping.files);
}

bool isDefined(std::uint32_t ref) { return ref != OTF2_UNDEFINED_UINT32; }
bool isDefined(const SiteRefs& refs) { return isDefined(refs.region); }

// From refs by a Job's ids to refs by the journal's.
EventRefs byJournalIds(const EventRefs& refs, const RankMapping& mapping) {
  EventRefs result;
  forEachTable(result, refs, mapping, []<class Ref>(std::vector<Ref>& to, const auto& from, const auto& ids) {
    for (const std::uint32_t id : ids)
      to.push_back(id == RankMapping::kUnmapped ? Ref{OTF2_UNDEFINED_UINT32} : from[id]);
  });
  return result;
}

// The other way.
EventRefs byJobIds(const EventRefs& refs, const RankMapping& mapping) {
  EventRefs result;
  forEachTable(result, refs, mapping, [](auto& to, const auto& from, const auto& ids) {
    for (std::size_t own = 0; own < ids.size(); ++own) {
      if (ids[own] == RankMapping::kUnmapped) continue;
      if (own >= from.size() || !isDefined(from[own]))
        throw std::runtime_error("the journals' definitions contradict each other");
      to.resize(std::max<std::size_t>(to.size(), ids[own] + 1));
      to[ids[own]] = from[own];
    }
  });
  return result;
}

RankSummary carryOut(const Order& order, const std::filesystem::path& traceFolder,
                     const Rendezvous& rendezvous) {
  const Rank rank = rendezvous.rank();
  Job own(traceFolder, {.symbols = false, .alignClocks = false, .onlyRank = rank});
  adoptClock(own, order.clock);
  const EventRefs refs = byJobIds(order.refs, mappingOf(own, rank));
  Consistency leaveOut;
  leaveOut.listed.resize(rank + 1);
  leaveOut.listed[rank] = order.leaveOut;
  if (!order.trueSizes.empty()) leaveOut.trueSizes[rank] = order.trueSizes;
  const auto code = order.samples.period == 0 ? nullptr : std::make_unique<SampledCode>(own, false);
  return writeRank({own, refs, code.get()},
                   {rank, order.metricClass, &leaveOut, order.samples, order.ranksOnHost},
                   rendezvous.workFolder() / order.anchor);
}

class Otf2Leader {
 public:
  Otf2Leader(const Job& job, const std::filesystem::path& anchor, Rendezvous& rendezvous,
             std::uint64_t mostBytes, const SampledCode* samples)
      : job_(job),
        mostBytes_(mostBytes),
        rendezvous_(rendezvous),
        archive_(rendezvous.workFolder(), anchor),
        refs_(job, samples),
        omissions_(job),
        written_(job.processes.size()) {
    for (const Process& process : job.processes) ++ranksByHost_[process.host];
  }

  std::vector<Problem> write(const OutputBudget& budget) {
    std::vector<Rank> all(job_.ranks());
    std::iota(all.begin(), all.end(), 0);
    writeTogether(all);
    writeTogether(omissions_.verify(checksumOf(written_)));
    budget.requireFits(bytesAt(rendezvous_.workFolder()));
    archive_.publish(refs_, written_, checked_.problems);
    return checked_.problems;
  }

 private:
  // The ranks are sorted.
  void writeTogether(const std::vector<Rank>& ranks) {
    if (ranks.empty()) return;
    const auto isWanted = [&](Rank rank) { return std::ranges::binary_search(ranks, rank); };
    rendezvous_.giveOrders(Task::Otf2, [&](Rank rank) {
      return isWanted(rank) && canBeOrdered(job_, rank) ? orderFor(rank) : "";
    });
    if (isWanted(rendezvous_.rank())) writeHere({rendezvous_.rank()});
    takeOver(takeReports(ranks));
  }

  std::string orderFor(Rank rank) const {
    const RankMapping mapping = mappingOf(job_, rank);
    return packed(Order{byJournalIds(refs_.events, mapping), mapping.clock, refs_.metricClassOfRank[rank],
                        checked_.listed[rank], refs_.sampleRefsOf(rank),
                        checked_.trueSizes.contains(rank) ? checked_.trueSizes.at(rank)
                                                          : std::vector<Consistency::TrueSize>(),
                        archive_.locationsAnchor().lexically_relative(rendezvous_.workFolder()),
                        ranksOnHostOf(rank)});
  }

  std::size_t ranksOnHostOf(Rank rank) const { return ranksByHost_.at(job_.processes[rank].host); }

  void writeHere(const std::vector<Rank>& ranks) {
    const std::size_t writers = std::max(ranks.size(), ranksOnHostOf(rendezvous_.rank()));
    writeRanks(refs_, ranks, &checked_, archive_, writers, written_);
  }

  // Returns the ranks that are still unwritten.
  std::vector<Rank> takeReports(const std::vector<Rank>& ranks) {
    std::map<Rank, std::string> reports = rendezvous_.awaitReports();
    std::vector<Rank> unwritten;
    for (const Rank rank : ranks) {
      if (rank == rendezvous_.rank()) continue;
      auto report = Report<RankSummary>::in(reports[rank]);
      if (report.result.locations.size() == job_.processes[rank].locations.size()) {
        written_[rank] = std::move(report.result);
        continue;
      }
      unwritten.push_back(rank);
      if (failure_.empty()) failure_ = report.failure;
    }
    return unwritten;
  }

  void takeOver(const std::vector<Rank>& ranks) {
    if (ranks.empty()) return;
    std::uint64_t bytes = 0;
    for (const Rank rank : ranks) bytes += job_.journalBytesOf(rank);
    if (bytes > mostBytes_)
      throw std::runtime_error(failure_.empty() ? "no answer from rank " + std::to_string(ranks.front())
                                                : failure_);
    archive_.takeBack(ranks);
    writeHere(ranks);
  }

  const Job& job_;
  std::uint64_t mostBytes_;  // of journals that it writes for others
  Rendezvous& rendezvous_;
  StagedArchive archive_;
  ArchiveRefs refs_;
  Omissions omissions_;
  const Consistency& checked_ = omissions_.found();
  std::vector<RankSummary> written_;
  std::map<std::string_view, std::size_t> ranksByHost_;
  std::string failure_;  // the first that a child reported
};

}  // namespace

std::vector<Problem> leadOtf2(const Job& job, const std::filesystem::path& anchor, Rendezvous& rendezvous,
                              std::uint64_t mostBytes, const SampledCode* samples,
                              const OutputBudget& budget) {
  StagedArchive::requireRoomFor(anchor);
  std::error_code error;
  std::filesystem::create_directories(rendezvous.workFolder(), error);
  if (error) throw std::system_error(error, "cannot write the OTF2 archive");
  return Otf2Leader(job, anchor, rendezvous, mostBytes, samples).write(budget);
}

std::string followOtf2(const std::filesystem::path& traceFolder, const std::string& order,
                       const Rendezvous& rendezvous) {
  return reportOn<Order>(order, [&](const Order& own) { return carryOut(own, traceFolder, rendezvous); });
}

}  // namespace mpitap::finalize
