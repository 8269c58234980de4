#include "finalize/shared_clocks.h"

#include <algorithm>
#include <fstream>
#include <map>

#include "finalize/reports.h"
#include "support/outside_job/output_file.h"
#include "trace/clocks/alignment.h"
#include "trace/rank_mapping.h"

namespace mpitap::finalize {
namespace {

using namespace trace;

struct TimetableOrder {
  TickMap clock;
  ClockReaders host;

  static auto fields(auto& o) { return std::tie(o.clock, o.host); }
};

std::filesystem::path timetablesFolder(const Rendezvous& rendezvous) {
  return rendezvous.workFolder() / "timetables";
}

Timetable writeOwnTimetable(const Job& job, const ClockReaders& host, const Rendezvous& rendezvous) {
  support::OutputFile file(timetablesFolder(rendezvous) / std::to_string(rendezvous.rank()));
  std::uint64_t size = 0;
  Timetable timetable =
      writeTimetable(job, rendezvous.rank(), host, [&](std::span<const std::uint8_t> bytes) {
        file.write({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
        return std::exchange(size, size + bytes.size());
      });
  file.close();
  return timetable;
}

std::vector<ClockLink> boundsInFiles(std::vector<Sheet> sheets, const Rendezvous& rendezvous) {
  constexpr std::size_t kMostOpen = 256;
  std::map<Rank, std::ifstream> files;
  return boundsIn(std::move(sheets), [&](const Sheet& sheet, std::span<std::uint8_t> bytes) {
    if (files.size() == kMostOpen && !files.contains(sheet.rank)) files.erase(std::prev(files.end()));
    std::ifstream& file = files[sheet.rank];
    if (!file.is_open())
      file.open(timetablesFolder(rendezvous) / std::to_string(sheet.rank), std::ios::binary);
    file.seekg(static_cast<std::streamoff>(sheet.offset));
    if (!file.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes)))
      throw std::runtime_error("a timetable cannot be read");
  });
}

// The leader's two rounds. Each throws unless all ranks do their parts.
class AlignmentLeader {
 public:
  AlignmentLeader(const Job& job, Rendezvous& rendezvous) : job_(job), rendezvous_(rendezvous) {}

  std::vector<Sheet> collectSheets() {
    const std::vector<ClockReaders> hosts = readersOfClocks(job_);
    const auto orderOf = [&](Rank rank) {
      return TimetableOrder{mappingOf(job_, rank).clock, hosts[clockOf(job_, rank)]};
    };
    std::filesystem::create_directories(timetablesFolder(rendezvous_));
    rendezvous_.giveOrders(Task::Timetable,
                           [&](Rank rank) { return canBeOrdered(job_, rank) ? packed(orderOf(rank)) : ""; });
    const std::map<Rank, std::string> reports = withOwnReport<TimetableOrder>(
        orderOf, [&](const TimetableOrder& own) { return writeOwnTimetable(job_, own.host, rendezvous_); });
    std::vector<Sheet> sheets;
    for (const ClockReaders& host : hosts) {
      for (const Rank rank : host.ranks) {
        const auto timetable = resultOf<Timetable>(reports, rank);
        if (timetable.isDamaged) throw std::runtime_error("a journal is damaged");
        sheets.insert(sheets.end(), timetable.sheets.begin(), timetable.sheets.end());
      }
    }
    return sheets;
  }

  std::vector<ClockLink> collectBounds(std::vector<Sheet> sheets) {
    std::map<Rank, std::vector<Sheet>> shares = shareOutKeys(std::move(sheets));
    rendezvous_.giveOrders(Task::Bounds,
                           [&](Rank rank) { return shares.contains(rank) ? packed(shares[rank]) : ""; });
    const std::map<Rank, std::string> reports = withOwnReport<std::vector<Sheet>>(
        [&](Rank rank) { return shares[rank]; },
        [&](std::vector<Sheet> own) { return boundsInFiles(std::move(own), rendezvous_); });
    std::vector<std::vector<ClockLink>> parts;
    parts.reserve(shares.size());
    for (const auto& [rank, share] : shares) parts.push_back(resultOf<std::vector<ClockLink>>(reports, rank));
    return joinLinks(parts);
  }

 private:
  // A key goes to one of the ranks that have it, which so needs the files of few others.
  static std::map<Rank, std::vector<Sheet>> shareOutKeys(std::vector<Sheet> sheets) {
    std::ranges::sort(sheets, {}, &Sheet::key);
    std::map<Rank, std::vector<Sheet>> shares;
    for (std::span<const Sheet> left = sheets; !left.empty();) {
      const std::uint64_t key = left.front().key;
      const auto ofKey = left.first(std::ranges::upper_bound(left, key, {}, &Sheet::key) - left.begin());
      std::vector<Sheet>& share = shares[ofKey[key % ofKey.size()].rank];
      share.insert(share.end(), ofKey.begin(), ofKey.end());
      left = left.subspan(ofKey.size());
    }
    return shares;
  }

  // The others' reports are awaited even if the leader's part fails, so that all are ready for the next
  // order.
  template <class Order>
  std::map<Rank, std::string> withOwnReport(const auto& orderOf, const auto& carryOut) {
    const Rank own = rendezvous_.rank();
    std::string report = canBeOrdered(job_, own) ? reportOn<Order>(packed(orderOf(own)), carryOut) : "";
    std::map<Rank, std::string> reports = rendezvous_.awaitReports();
    reports[own] = std::move(report);
    return reports;
  }

  template <class Result>
  static Result resultOf(const std::map<Rank, std::string>& reports, Rank rank) {
    auto report = Report<Result>::in(reports.at(rank));
    if (!report.isDone) throw std::runtime_error(report.failure);
    return std::move(report.result);
  }

  const Job& job_;
  Rendezvous& rendezvous_;
};

std::optional<std::vector<ClockLink>> boundsFromChildren(const Job& job, Rendezvous& rendezvous) {
  std::optional<std::vector<ClockLink>> links;
  try {
    AlignmentLeader leader(job, rendezvous);
    links = leader.collectBounds(leader.collectSheets());
  } catch (const std::exception&) {
    links.reset();  // the leader can do without them, so the cause is of no use to anyone
  }
  rendezvous.removeFolder(timetablesFolder(rendezvous));
  return links;
}

}  // namespace

void leadAlignment(Job& job, Rendezvous& rendezvous) {
  alignClocks(job, [&] {
    std::optional<std::vector<ClockLink>> links;
    if (std::ranges::count(job.processes, Ending::Unfinished, &Process::ending) == 0)
      links = boundsFromChildren(job, rendezvous);
    return links ? std::move(*links) : boundsOfAllMessages(job);
  });
}

std::string followTimetable(const std::filesystem::path& traceFolder, const std::string& order,
                            const Rendezvous& rendezvous) {
  return reportOn<TimetableOrder>(order, [&](const TimetableOrder& own) {
    Job job(traceFolder, {.symbols = false, .alignClocks = false, .onlyRank = rendezvous.rank()});
    adoptClock(job, own.clock);
    return writeOwnTimetable(job, own.host, rendezvous);
  });
}

std::string followBounds(const std::string& order, const Rendezvous& rendezvous) {
  return reportOn<std::vector<Sheet>>(
      order, [&](std::vector<Sheet> sheets) { return boundsInFiles(std::move(sheets), rendezvous); });
}

}  // namespace mpitap::finalize
