#include "trace/clocks/bounds.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "journal/format/varint.h"
#include "support/outside_job/scratch_file.h"
#include "trace/slices.h"

namespace mpitap::trace {
namespace {

// Whether `middle` lies below the line between the others.
bool sags(const Bound& left, const Bound& middle, const Bound& right) {
  __extension__ using Wide = __int128;
  return Wide{middle.cause - left.cause} * (right.effect - left.effect) >
         Wide{right.cause - left.cause} * (middle.effect - left.effect);
}

void keepLowerHull(std::vector<Bound>& bounds) {
  std::ranges::sort(bounds, {}, [](const Bound& bound) { return std::pair(bound.cause, bound.effect); });
  std::size_t kept = 0;
  for (const Bound bound : bounds) {
    while (kept >= 2 && !sags(bounds[kept - 2], bounds[kept - 1], bound)) --kept;
    bounds[kept++] = bound;
  }
  bounds.resize(kept);
}

class ClockBounds {
 public:
  void add(std::uint32_t from, std::uint32_t to, Bound bound) {
    if (from == to) return;
    std::vector<Bound>& bounds = bounds_[std::uint64_t{from} << 32 | to];
    // Most bounds come in order, and are off the hull as soon as the next has come.
    while (bounds.size() >= 2 && bounds.end()[-2].cause < bounds.back().cause &&
           bounds.back().cause < bound.cause && !sags(bounds.end()[-2], bounds.back(), bound))
      bounds.pop_back();
    if (bounds.size() == bounds.capacity()) {
      keepLowerHull(bounds);
      bounds.reserve(2 * bounds.size() + 64);
    }
    bounds.push_back(bound);
  }

  std::vector<ClockLink> takeLinks() {
    std::vector<ClockLink> links;
    for (auto& [clocks, bounds] : std::exchange(bounds_, {})) {
      keepLowerHull(bounds);
      links.push_back(
          {static_cast<std::uint32_t>(clocks >> 32), static_cast<std::uint32_t>(clocks), std::move(bounds)});
    }
    std::ranges::sort(links, {}, [](const ClockLink& link) { return std::pair(link.from, link.to); });
    return links;
  }

 private:
  absl::flat_hash_map<std::uint64_t, std::vector<Bound>> bounds_;
};

// One series' times on the sheets of one key.
class SeriesTimes {
 public:
  // Clocks come in their order. Of each, only the latest cause and the earliest effect at a place matter.
  void add(std::uint32_t clock, Side side, std::span<const PlacedTime> times) {
    std::vector<OfClock>& clocks = side == Side::Cause ? causes_ : effects_;
    if (clocks.empty() || clocks.back().clock != clock) clocks.push_back({clock});
    std::vector<PlacedTime>& known = clocks.back().times;
    std::vector<PlacedTime> merged(known.size() + times.size());
    std::ranges::merge(known, times, merged.begin(), {}, &PlacedTime::place, &PlacedTime::place);
    known.clear();
    for (const PlacedTime& next : merged) {
      if (known.empty() || known.back().place != next.place) known.push_back(next);
      Time& time = known.back().time;
      time = side == Side::Cause ? std::max(time, next.time) : std::min(time, next.time);
    }
  }

  void addBoundsTo(ClockBounds& bounds) const {
    // Among many hosts, each is bound to the first few alone, so that the work stays linear.
    constexpr std::size_t kHubs = 4;
    for (std::size_t cause = 0; cause < causes_.size(); ++cause) {
      for (std::size_t effect = 0; effect < effects_.size() && (cause < kHubs || effect < kHubs); ++effect)
        addPairs(causes_[cause], effects_[effect], bounds);
    }
  }

 private:
  struct OfClock {
    std::uint32_t clock;
    std::vector<PlacedTime> times = {};  // by their places
  };

  static void addPairs(const OfClock& causes, const OfClock& effects, ClockBounds& bounds) {
    auto effect = effects.times.begin();
    for (const PlacedTime& cause : causes.times) {
      while (effect != effects.times.end() && effect->place < cause.place) ++effect;
      if (effect != effects.times.end() && effect->place == cause.place)
        bounds.add(causes.clock, effects.clock, {cause.time, effect->time});
    }
  }

  std::vector<OfClock> causes_;
  std::vector<OfClock> effects_;
};

// Brings the sheets of each key to one worker, a part of the keys at a time, so that memory stays bounded.
std::vector<ClockLink> exchangeSheets(support::WorkerGroup& workers, std::span<const std::uint32_t> workerOf,
                                      std::vector<Sheet> own, const support::ScratchFile& file) {
  constexpr std::uint64_t kBytesAtOnce = 8 << 20;
  std::uint64_t bytes = 0;
  for (const Sheet& sheet : own) bytes += sheet.size;
  const std::uint64_t rounds = std::ranges::max(support::allGather(workers, bytes)) / kBytesAtOnce + 1;
  const auto roundOf = [&](const Sheet& sheet) { return sheet.key % rounds; };
  std::ranges::sort(own, {}, roundOf);
  support::Mailbox<Sheet> mailbox(workers);
  std::vector<ClockLink> links;
  auto next = own.begin();
  for (std::uint64_t round = 0; round < rounds; ++round) {
    std::vector<support::Parcel> parcels(workers.size());
    for (; next != own.end() && roundOf(*next) == round; ++next) {
      Sheet& sheet = *next;
      const std::size_t worker = sheet.key / rounds % workers.size();
      const std::uint64_t inFile = std::exchange(sheet.offset, parcels[worker].bytes().size());
      file.read(inFile, {reinterpret_cast<std::uint8_t*>(parcels[worker].extend(sheet.size)), sheet.size});
      mailbox.to(worker) = sheet;
    }
    workers.exchange(parcels);
    mailbox.exchange();
    std::vector<Sheet> sheets;
    mailbox.forEach([&](const Sheet& sheet) { sheets.push_back(sheet); });
    links =
        joinLinks({links, boundsIn(std::move(sheets), [&](const Sheet& sheet, std::span<std::uint8_t> to) {
                     std::memcpy(to.data(), &parcels[workerOf[sheet.rank]].bytes()[sheet.offset], to.size());
                   })});
  }
  return links;
}

}  // namespace

std::vector<ClockLink> boundsIn(std::vector<Sheet> sheets,
                                const std::function<void(const Sheet&, std::span<std::uint8_t>)>& read) {
  std::ranges::sort(sheets, {}, [](const Sheet& sheet) { return std::pair(sheet.key, sheet.clock); });
  ClockBounds bounds;
  absl::flat_hash_map<std::uint64_t, SeriesTimes> ofKey;
  std::vector<std::uint8_t> buffer;
  for (std::size_t index = 0; index < sheets.size(); ++index) {
    const Sheet& sheet = sheets[index];
    buffer.resize(sheet.size + journal::kMaxVarint);
    const std::span<std::uint8_t> bytes(buffer.data(), sheet.size);
    read(sheet, bytes);
    readSheet(bytes, [&](std::uint64_t series, Side side, std::span<const PlacedTime> times) {
      ofKey[series].add(sheet.clock, side, times);
    });
    if (index + 1 < sheets.size() && sheets[index + 1].key == sheet.key) continue;
    for (const auto& [series, times] : ofKey) times.addBoundsTo(bounds);
    ofKey.clear();
  }
  return bounds.takeLinks();
}

std::vector<ClockLink> joinLinks(const std::vector<std::vector<ClockLink>>& parts) {
  ClockBounds bounds;
  for (const std::vector<ClockLink>& part : parts) {
    for (const ClockLink& link : part) {
      for (const Bound bound : link.bounds) bounds.add(link.from, link.to, bound);
    }
  }
  return bounds.takeLinks();
}

std::vector<ClockLink> boundsOfAllMessages(const Job& job) {
  constexpr std::size_t kBytesWithoutFile = 16 << 20;
  const std::vector<ClockReaders> hosts = readersOfClocks(job);
  support::ScratchFile file("aligning the clocks of a long trace", kBytesWithoutFile);
  const auto keep = [&](std::span<const std::uint8_t> bytes) { return file.add(bytes); };
  return fromWorkers(job, [&](support::WorkerGroup& workers) {
    const std::vector<std::uint32_t> workerOf = shareOut(job, workers);
    std::vector<Sheet> own;
    for (Rank rank = 0; rank < job.ranks(); ++rank) {
      if (workerOf[rank] != workers.index() || !job.hasJournal(rank)) continue;
      std::ranges::copy(writeTimetable(job, rank, hosts[clockOf(job, rank)], keep).sheets,
                        std::back_inserter(own));
    }
    return joinLinks(support::gather(workers, exchangeSheets(workers, workerOf, std::move(own), file)));
  });
}

}  // namespace mpitap::trace
