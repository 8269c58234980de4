#include "recorder/output/room.h"

#include <unistd.h>

#include <algorithm>
#include <tuple>

#include "journal/format/format.h"
#include "journal/write/own_descriptor.h"

namespace mpitap::recorder {

RoomPlan RoomPlan::make(const Settings& settings, int ranks, std::optional<std::uint64_t> free) {
  constexpr std::uint64_t kLeastForSamples = 16 << 20;  // a job that only counts calls still has its routines
  // A program may write faster than room can be given back, so only a user who names a size gets much of it.
  const std::uint64_t parts = settings.maxSizeIsNamed || settings.maxTotal ? 4 : 32;
  RoomPlan plan{.folder = std::min(settings.totalLimit(), free ? *free / parts : UINT64_MAX)};
  // The last quarter of a rank's share is for its definitions and tails, and for output.
  const std::uint64_t share = plan.folder / static_cast<std::uint64_t>(ranks);
  plan.events = std::min(settings.maxSize, std::max<std::uint64_t>(share / 2, 1));
  // The samples' quarter must also hold the copy that thins them.
  plan.samples = std::min(std::max(settings.maxSize, kLeastForSamples), share / 32 * 5);
  if (plan.events < settings.maxSize)
    plan.bound = plan.folder == settings.totalLimit() ? Bound::MaxTotal : Bound::FreeRoom;
  return plan;
}

std::string RoomPlan::boundWords() const {
  const std::string bytes = " (" + std::to_string(events) + " bytes)";
  if (bound == Bound::MaxSize) return "--max-size" + bytes;
  return (bound == Bound::MaxTotal ? "its share of --max-total" : "its share of the disk's free room") +
         bytes;
}

std::string RoomPlan::advice() const {
  if (bound == Bound::FreeRoom) return "choose a folder with more room, by -o or MPITAP_OUTPUT, for more";
  return std::string("raise that, or ") + (bound == Bound::MaxSize ? "MPITAP_MAX_SIZE" : "MPITAP_MAX_TOTAL") +
         ", for more";
}

std::optional<std::uint64_t> Room::toKeep(std::uint64_t held, std::uint64_t free, int ranks) {
  const std::uint64_t share = free / static_cast<std::uint64_t>(ranks);
  return held > std::max(share, 2 * kAlwaysKept) ? std::optional(share / 4) : std::nullopt;
}

std::chrono::nanoseconds Room::timeToFill(std::uint64_t free, bool isLocal) {
  using namespace std::chrono_literals;
  constexpr std::uint64_t kBytesPerNanosecond = 10;
  const std::chrono::nanoseconds time(free / kBytesPerNanosecond);
  return std::clamp<std::chrono::nanoseconds>(time, isLocal ? 10ms : 1s,
                                              60s);  // a server is asked less often
}

void Room::giveBack(std::uint64_t keep, const std::string& journalFolder, int rank, std::uint32_t threads) {
  const std::lock_guard lock(mutex_);
  keep = std::max(keep, kAlwaysKept);
  kept_ = std::min(kept(), keep);
  const auto cut = [this](const std::string& path, std::uint64_t size) {
    const auto status = journal::statusOf(path);
    if (!status || status->size <= size) return;
    hasGivenBack_ = true;  // first, so that a writer's failure is not blamed on something else
    std::ignore = truncate(path.c_str(), static_cast<off_t>(size));
  };
  for (std::uint32_t thread = 0; thread < threads; ++thread) {
    cut(journal::eventsPath(journalFolder, rank, thread), keep / threads);
    for (std::uint64_t generation = 0; generation < journal::kSegments; ++generation)
      cut(journal::segmentPath(journalFolder, rank, thread, generation), 0);
  }
  cut(journal::samplesPath(journalFolder, rank), keep);
}

}  // namespace mpitap::recorder
