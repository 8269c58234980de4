// Each message and collective has a key that all its ranks work out alike, and each rank keeps those with
// the smallest keys. So the ranks choose much the same ones, spread over the run, without talking.
#include "trace/clock_sample.h"

#include <algorithm>
#include <array>

#include "journal/clock_sample.h"
#include "trace/parts.h"
#include "trace/rank_events.h"
#include "trace/rank_journal.h"

namespace mpitap::trace {
namespace {

using journal::SampledEnd;

std::uint64_t keyOf(std::array<std::uint64_t, 4> parts) {
  return journal::hashBytes(std::as_bytes(std::span{parts}));
}

// Looks at a few ranks. If they mislead it, the missing sample makes alignment read every message.
bool spansHosts(const Job& part, Rank rank) {
  constexpr std::int64_t kProbes = 16;
  for (std::int64_t probe = 0; probe <= kProbes; ++probe) {
    const auto other = readProcess(journal::journalFolder(part.folder),
                                   static_cast<Rank>((part.ranks() - 1) * probe / kProbes));
    if (other && other->host != part.processes[rank].host) return true;
  }
  return false;
}

class Sampler {
 public:
  Sampler(const Job& part, Rank rank)
      : part_(part), rank_(rank), meetings_(part), size_(std::clamp(kEndsInAll / part.ranks(), 128, 16384)) {}

  std::vector<SampledEnd> run() && {
    RankEvents events(part_, rank_, {});
    for (const Slot* slot = events.next(); slot != nullptr && slot->role != Role::Blind;
         slot = events.next()) {
      if (slot->role != Role::Dropped) see(*slot);
    }
    trim();
    return std::move(ends_);
  }

 private:
  static constexpr int kEndsInAll = 1 << 21;
  static constexpr std::size_t kMostChannels = 1 << 18;

  void see(const Slot& slot) {
    const Event& event = slot.event;
    if (const auto* const send = std::get_if<Send>(&event.what); send != nullptr && !send->cancelled) {
      if (const auto key = takePlace(slot, *send, true)) keep({*key, event.time, 0});
    } else if (const auto* const post = std::get_if<Post>(&event.what); post != nullptr && !post->cancelled) {
      const auto key = takePlace(slot, *post, false);
      if (key && post->arrives) posted_.add(post->operation) = *key;
    } else if (const auto* const received = std::get_if<Received>(&event.what)) {
      const std::uint64_t* const key = posted_.find(received->operation);
      if (key == nullptr) return;
      keep({*key, event.time, 1});
      posted_.erase(received->operation);
    } else if (const auto part = slot.role == Role::Shown ? meetings_.see(event) : std::nullopt) {
      const std::uint64_t key =
          keyOf({part_.communicators[part->communicator].identity, part->ordinal, ~0ULL, 0});
      if (part->cause) keep({key, *part->cause, 0});
      if (part->effect) keep({key, *part->effect, 1});
    }
  }

  // Returns the message's key, if it is worth keeping.
  std::optional<std::uint64_t> takePlace(const Slot& slot, const Message& message, bool sending) {
    if (message.peer < 0 || message.peer == rank_ || message.tag < 0 || message.mode == Mode::Partitioned)
      return std::nullopt;
    const std::uint64_t channel = keyOf({part_.communicators[message.communicator].identity,
                                         static_cast<std::uint64_t>(sending ? rank_ : message.peer),
                                         static_cast<std::uint64_t>(sending ? message.peer : rank_),
                                         static_cast<std::uint64_t>(message.tag)});
    if (ordinals_.size() >= kMostChannels && !ordinals_.contains(channel)) return std::nullopt;
    const std::uint64_t key =
        keyOf({channel, ordinals_[channel] += slot.role == Role::Skipped ? message.bytes : 1, 0, 0});
    return slot.role == Role::Shown && key <= largest_ ? std::optional(key) : std::nullopt;
  }

  void keep(const SampledEnd& end) {
    if (end.key <= largest_) ends_.push_back(end);
    if (ends_.size() >= 2 * size_) trim();
  }

  void trim() {
    if (ends_.size() <= size_) return;
    std::ranges::sort(ends_, {}, &SampledEnd::key);
    ends_.resize(size_);
    largest_ = ends_.back().key;
  }

  const Job& part_;
  Rank rank_;
  Meetings meetings_;
  std::size_t size_;
  std::uint64_t largest_ = ~std::uint64_t{0};
  std::vector<SampledEnd> ends_;
  absl::flat_hash_map<std::uint64_t, std::uint64_t> ordinals_;
  OperationTable<std::uint64_t> posted_;
};

}  // namespace

void saveClockSample(const Job& part) {
  const auto& ranks = part.sources().ranks;
  const auto rank = static_cast<Rank>(
      std::ranges::find_if(ranks, [](const auto& own) { return own != nullptr; }) - ranks.begin());
  try {
    if (spansHosts(part, rank))
      journal::writeClockSample(journal::journalFolder(part.folder), rank, Sampler(part, rank).run());
  } catch (const Unreadable&) {
    return;  // another rank's journal is at fault, which the whole Job will report
  }
}

std::optional<ClockBounds> boundsOfSamples(const Job& job) {
  std::vector<std::pair<std::uint64_t, Sighting>> sightings;
  for (Rank rank = 0; rank < job.ranks(); ++rank) {
    const RankSource* const source = job.sources().ranks[rank].get();
    if (source == nullptr) continue;
    const auto sample = journal::readClockSample(journal::journalFolder(job.folder), rank);
    if (!sample) return std::nullopt;
    const PartMap map = mapPart(job, rank);
    for (const SampledEnd& end : *sample)
      sightings.push_back({end.key, {source->clock, end.effect != 0, map.time(end.time)}});
  }
  std::ranges::sort(sightings, {}, [](const auto& sighting) { return sighting.first; });
  ClockBounds bounds;
  std::vector<Sighting> meeting;
  for (std::size_t i = 0; i < sightings.size(); ++i) {
    meeting.push_back(sightings[i].second);
    if (i + 1 == sightings.size() || sightings[i + 1].first != sightings[i].first)
      bounds.add(std::exchange(meeting, {}));
  }
  return bounds;
}

}  // namespace mpitap::trace
