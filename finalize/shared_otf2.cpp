#include "finalize/shared_otf2.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <tuple>

#include "support/outside_job/mail.h"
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

  static auto fields(auto& o) {
    return std::tie(o.refs.sites, o.refs.phases, o.refs.groups, o.refs.communicators, o.refs.windows,
                    o.refs.files, o.clock, o.metricClass, o.leaveOut, o.samples, o.trueSizes);
  }
};

struct Report {
  RankSummary written;
  std::string failure;

  static auto fields(auto& r) { return std::tie(r.written, r.failure); }
};

// The length comes first, since a full disk may cut a message short.
std::string packed(const auto& message) {
  support::Parcel parcel;
  parcel.extend(sizeof(std::size_t));
  support::pack(parcel, message);
  const std::size_t length = parcel.bytes().size();
  std::memcpy(parcel.bytes().data(), &length, sizeof length);
  return {reinterpret_cast<const char*>(parcel.bytes().data()), length};
}

template <class Message>
std::optional<Message> unpacked(std::string_view text) {
  const auto* bytes = reinterpret_cast<const std::byte*>(text.data());
  std::size_t length = 0;
  if (text.size() <= sizeof length) return std::nullopt;
  support::unpack(bytes, length);
  if (length != text.size()) return std::nullopt;
  Message message;
  support::unpack(bytes, message);
  return message;
}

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

RankSummary carryOut(const Order& order, const std::filesystem::path& traceFolder, Rank rank,
                     const StagedArchive& archive) {
  Job own(traceFolder, {.symbols = false, .alignClocks = false, .onlyRank = rank});
  adoptClock(own, order.clock);
  const EventRefs refs = byJobIds(order.refs, mappingOf(own, rank));
  Consistency leaveOut;
  leaveOut.listed.resize(rank + 1);
  leaveOut.listed[rank] = order.leaveOut;
  if (!order.trueSizes.empty()) leaveOut.trueSizes[rank] = order.trueSizes;
  const auto code = order.samples.period == 0 ? nullptr : std::make_unique<SampledCode>(own, false);
  return writeRank({own, refs, code.get()}, {rank, order.metricClass, &leaveOut, order.samples},
                   archive.locationsAnchor());
}

std::uint64_t bytesOfAll(const Job& job) {
  std::uint64_t bytes = 0;
  for (const Location& location : job.locations) bytes += location.journalBytes;
  return bytes;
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
        omissions_(job, bytesOfAll(job) <= mostBytes),
        written_(job.processes.size()) {}

  std::vector<Problem> write(const OutputBudget& budget) {
    rendezvous_.giveOrders([this](Rank rank) { return orderFor(rank); });
    const Rank own = rendezvous_.rank();
    if (own < job_.ranks()) writeHere({own});
    const std::vector<Rank> unwritten = takeReports();
    if (bytesOf(unwritten) > mostBytes_)
      throw std::runtime_error(failure_.empty() ? "no answer from rank " + std::to_string(unwritten.front())
                                                : failure_);
    takeOver(unwritten);
    takeOver(omissions_.verify(checksumOf(written_)));
    budget.requireFits(bytesAt(rendezvous_.workFolder()));
    archive_.publish(refs_, written_, checked_.problems);
    return checked_.problems;
  }

 private:
  std::string orderFor(Rank rank) const {
    // A journal that was still open when the job was opened has grown since.
    if (rank >= job_.ranks() || job_.processes[rank].ending == Ending::Unfinished ||
        job_.processes[rank].ending == Ending::Missing) {
      return {};
    }
    const RankMapping mapping = mappingOf(job_, rank);
    return packed(Order{byJournalIds(refs_.events, mapping), mapping.clock, refs_.metricClassOfRank[rank],
                        checked_.listed[rank], refs_.sampleRefsOf(rank),
                        checked_.trueSizes.contains(rank) ? checked_.trueSizes.at(rank)
                                                          : std::vector<Consistency::TrueSize>()});
  }

  void writeHere(const std::vector<Rank>& ranks) { writeRanks(refs_, ranks, &checked_, archive_, written_); }

  // Returns the ranks that are still unwritten.
  std::vector<Rank> takeReports() {
    std::map<Rank, std::string> reports = rendezvous_.awaitReports();
    std::vector<Rank> unwritten;
    for (Rank rank = 0; rank < job_.ranks(); ++rank) {
      if (rank == rendezvous_.rank()) continue;
      Report report = unpacked<Report>(reports[rank]).value_or(Report{});
      if (report.written.locations.size() == job_.processes[rank].locations.size()) {
        written_[rank] = std::move(report.written);
        continue;
      }
      unwritten.push_back(rank);
      if (failure_.empty()) failure_ = report.failure;
    }
    return unwritten;
  }

  std::uint64_t bytesOf(const std::vector<Rank>& ranks) const {
    std::uint64_t bytes = 0;
    for (const Rank rank : ranks) {
      for (const LocationId location : job_.processes[rank].locations)
        bytes += job_.locations[location].journalBytes;
    }
    return bytes;
  }

  void takeOver(const std::vector<Rank>& ranks) {
    if (ranks.empty()) return;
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
                       const std::filesystem::path& anchor, const Rendezvous& rendezvous) {
  Report report;
  try {
    report.written = carryOut(unpacked<Order>(order).value(), traceFolder, rendezvous.rank(),
                              StagedArchive(rendezvous.workFolder(), anchor));
  } catch (const std::exception& error) {
    report.failure = error.what();
  }
  return packed(report);
}

}  // namespace mpitap::finalize
