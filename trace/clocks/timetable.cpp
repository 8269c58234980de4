#include "trace/clocks/timetable.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <optional>

#include "journal/format/varint.h"
#include "model/collectives.h"
#include "support/in_job/hashing.h"
#include "trace/read/rank_reader.h"

namespace mpitap::trace {
namespace {

// One key stands for so many places, which bounds what its reader holds of each host.
constexpr std::uint64_t kPlacesOfKey = 8192;

// Many ranks count as a few hundred blocks. Messages between two blocks share their sheets, so that a rank
// has only so many whatever its peers. A collective's key has fewer places instead, so that it stays small.
std::uint64_t ranksOfBlock(std::size_t ranks) { return ranks / 256 + 1; }

// A channel, or a communicator's collectives of one kind and root.
struct TimedSeries {
  std::uint64_t parties;  // series of the same parties share their sheets
  std::uint64_t id;
  std::uint64_t placesOfKey = kPlacesOfKey;
};

// Collects times, and puts them on sheets.
class SheetWriter {
 public:
  using Keep = std::function<void(std::uint64_t key, std::span<const std::uint8_t>)>;

  explicit SheetWriter(Keep keep) : keep_(std::move(keep)) {}

  void add(TimedSeries series, Side side, PlacedTime time) {
    constexpr std::size_t kMostHeld = 128 << 10;
    Run& run = runs_[{series.id, side}];
    run.series = series;
    run.times.push_back(time);
    if (++held_ == kMostHeld) flush();
  }

  void flush() {
    absl::flat_hash_map<std::uint64_t, std::vector<std::uint8_t>> sheets;
    for (auto& [name, run] : runs_) {
      // Receives may end in another order than they were posted in.
      if (!std::ranges::is_sorted(run.times, {}, &PlacedTime::place))
        std::ranges::sort(run.times, {}, &PlacedTime::place);
      const std::uint64_t places = run.series.placesOfKey;
      const std::uint64_t parties = run.series.parties;
      for (auto first = run.times.begin(); first != run.times.end();) {
        const std::uint64_t part = first->place / places;
        const auto end = std::partition_point(
            first, run.times.end(), [&](const PlacedTime& one) { return one.place / places == part; });
        append(sheets[support::mixed(parties, part)], name.first, name.second, {first, end});
        first = end;
      }
    }
    for (const auto& [key, bytes] : sheets) keep_(key, bytes);
    runs_.clear();
    held_ = 0;
  }

 private:
  struct Run {
    TimedSeries series{};
    std::vector<PlacedTime> times;
  };

  static void append(std::vector<std::uint8_t>& sheet, std::uint64_t series, Side side,
                     std::span<const PlacedTime> times) {
    using journal::putVarint;
    const std::size_t before = sheet.size();
    sheet.resize(before + 2 * (times.size() + 1) * journal::kMaxVarint);
    std::uint8_t* out = putVarint(&sheet[before], series);
    out = putVarint(out, 2 * times.size() + static_cast<std::uint64_t>(side));
    PlacedTime last{};
    for (const PlacedTime& next : times) {
      out = putVarint(putVarint(out, next.place - last.place), journal::zigzag(next.time - last.time));
      last = next;
    }
    sheet.resize(out - sheet.data());
  }

  Keep keep_;
  absl::flat_hash_map<std::pair<std::uint64_t, Side>, Run> runs_;
  std::size_t held_ = 0;
};

// Gives each of a rank's operations the place that matching would.
class OperationPlacer {
 public:
  OperationPlacer(const Job& job, Rank rank, const ClockReaders& host, SheetWriter& sheets)
      : job_(job), rank_(rank), host_(host), sheets_(sheets), spansHosts_(job.groups.size()) {}

  void add(const RankTables& tables) {
    posts_.resize(tables.receives.size());
    tables.forEachCall([&](const Call& call, std::span<const Entry> entries) {
      for (const Entry entry : entries) add(tables, call, entry);
    });
  }

 private:
  struct Placed {
    TimedSeries series;
    std::uint64_t place;
  };

  void add(const RankTables& tables, const Call& call, Entry entry) {
    const std::uint32_t row = entry.row();
    const bool isTimed = !call.has(Call::kUnfinished | Call::kCutShort);
    switch (entry.kind()) {
      case Entry::kSendStarts:
        if (const auto send = placeOf(tables.sends[row], true))
          sheets_.add(send->series, Side::Cause, {send->place, tables.sends[row].started});
        return;
      case Entry::kReceiveStarts:
      case Entry::kUnrecordedReceive: posts_[row] = placeOf(tables.receives[row], false); return;
      case Entry::kReceiveEnds:
        if (const auto& post = posts_[row]; post && isTimed && tables.receives[row].state == State::Completed)
          sheets_.add(post->series, Side::Effect, {post->place, call.leave});
        return;
      case Entry::kCollectiveStarts:
        return addPart(tables.collectives[row], Side::Cause, tables.collectives[row].started);
      case Entry::kCollectiveEnds:
        if (isTimed && tables.collectives[row].state == State::Completed)
          addPart(tables.collectives[row], Side::Effect, call.leave);
        return;
      case Entry::kSkipped:
        if (const auto* const skipped = std::get_if<SkippedMessages>(&tables.others[row].what))
          takePlaces(*skipped, skipped->sends, skipped->count);
        return;
      case Entry::kStatus: isOrderKnown_ &= static_cast<RankStatus>(row) != RankStatus::OrderUnknown; return;
      default: return;
    }
  }

  std::optional<Placed> placeOf(const MessageEnd& end, bool sends) {
    if (end.state == State::Cancelled) return std::nullopt;
    const std::optional<Placed> placed = takePlaces(end, sends, 1);
    return end.unordered ? std::nullopt : placed;
  }

  // Returns the first.
  std::optional<Placed> takePlaces(const auto& end, bool sends, std::uint64_t count) {
    using support::mixed;
    if (!isOrderKnown_ || end.peer < 0 || end.tag < 0 || isOnHost(end.peer)) return std::nullopt;
    const std::uint64_t sender = sends ? rank_ : end.peer;
    const std::uint64_t receiver = sends ? end.peer : rank_;
    const std::uint64_t block = ranksOfBlock(job_.processes.size());
    const std::uint64_t parties = mixed(mixed(0, sender / block), receiver / block);
    const std::uint64_t pair = mixed(mixed(0, sender), receiver);
    const std::uint64_t id =
        mixed(mixed(mixed(pair, job_.communicators[end.communicator].identity), end.tag), end.series);
    std::uint64_t& next = nextPlaces_[id];
    return Placed{{parties, id}, std::exchange(next, next + count)};
  }

  // In a blocking collective, those who wait leave after all whom they wait for have entered.
  void addPart(const CollectivePart& part, Side side, Time time) {
    using support::mixed;
    const Collective& collective = part.collective;
    const model::CollectiveInfo& info = model::infoOf(collective.kind);
    if (!isOrderKnown_ || part.unordered || part.of.on != ObjectKind::Communicator || collective.request ||
        !info.boundsClocks || (collective.block == 0 && collective.kind != CollectiveKind::Barrier))
      return;
    const Communicator& communicator = job_.communicators[collective.communicator];
    if (communicator.otherGroup || !spansHosts(communicator.group)) return;
    const Side ofRoot = info.pattern == model::Pattern::OneToAll ? Side::Cause : Side::Effect;
    if (info.hasRoot && (collective.root == rank_) != (side == ofRoot)) return;
    const std::uint64_t parties = mixed(communicator.identity, part.of.series);
    const std::uint64_t id =
        mixed(mixed(parties, static_cast<std::uint64_t>(collective.kind)), collective.root);
    const std::uint64_t places = kPlacesOfKey / ranksOfBlock(job_.groups[communicator.group].size()) + 1;
    sheets_.add({parties, id, places}, side, {collective.ordinal, time});
  }

  bool isOnHost(Rank rank) const { return std::ranges::binary_search(host_.ranks, rank); }

  bool spansHosts(std::uint32_t group) {
    std::optional<bool>& known = spansHosts_[group];
    if (!known) known = !std::ranges::all_of(job_.groups[group], [this](Rank one) { return isOnHost(one); });
    return *known;
  }

  const Job& job_;
  Rank rank_;
  const ClockReaders& host_;
  SheetWriter& sheets_;
  bool isOrderKnown_ = true;
  absl::flat_hash_map<std::uint64_t, std::uint64_t> nextPlaces_;  // by the channel's id
  std::vector<std::optional<Placed>> posts_;                      // by the receive's row
  std::vector<std::optional<bool>> spansHosts_;                   // by group
};

}  // namespace

std::uint32_t clockOf(const Job& job, Rank rank) { return job.sources().ranks[rank]->clock; }

std::vector<ClockReaders> readersOfClocks(const Job& job) {
  std::vector<ClockReaders> hosts(job.clocks().size());
  for (Rank rank = 0; rank < job.ranks(); ++rank) {
    if (!job.hasJournal(rank)) continue;
    ClockReaders& host = hosts[clockOf(job, rank)];
    host.clock = clockOf(job, rank);
    host.ranks.push_back(rank);
  }
  return hosts;
}

Timetable writeTimetable(const Job& job, Rank rank, const ClockReaders& host,
                         const std::function<std::uint64_t(std::span<const std::uint8_t>)>& keep) {
  constexpr std::size_t kCallsAtOnce = 1024;
  Timetable timetable;
  SheetWriter sheets([&](std::uint64_t key, std::span<const std::uint8_t> bytes) {
    timetable.sheets.push_back({key, keep(bytes), bytes.size(), rank, host.clock});
  });
  OperationPlacer placer(job, rank, host, sheets);
  RankReader reader(job, rank, {});
  while (!reader.exhausted()) {
    reader.read(kForever, kCallsAtOnce);
    reader.cut(kForever);
    placer.add(reader.tables());
  }
  sheets.flush();
  timetable.isDamaged = std::ranges::any_of(reader.remainder().problems, &Problem::incomplete);
  return timetable;
}

void readSheet(std::span<const std::uint8_t> bytes,
               const std::function<void(std::uint64_t, Side, std::span<const PlacedTime>)>& visit) {
  using journal::takeVarint;
  std::vector<PlacedTime> times;
  for (const std::uint8_t* in = bytes.data(); in < bytes.data() + bytes.size();) {
    const std::uint64_t series = takeVarint(in);
    const std::uint64_t countAndSide = takeVarint(in);
    times.resize(countAndSide / 2);
    PlacedTime last{};
    for (PlacedTime& next : times) {
      last.place += takeVarint(in);
      last.time += journal::unzigzag(takeVarint(in));
      next = last;
    }
    visit(series, static_cast<Side>(countAndSide % 2), times);
  }
}

}  // namespace mpitap::trace
