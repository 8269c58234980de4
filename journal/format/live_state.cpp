#include "journal/format/live_state.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <memory>

namespace mpitap::journal {

LiveSnapshot readLiveState(std::span<const std::uint8_t> tail) {
  if (tail.size() < kLiveStateOffset + sizeof(LiveState) ||
      std::memcmp(&tail[kLiveStateOffset], &LiveState::kMagic, sizeof LiveState::kMagic) != 0)
    return {};
  const auto state = std::make_unique<LiveState>();
  std::memcpy(static_cast<void*>(state.get()), &tail[kLiveStateOffset], sizeof(LiveState));

  const auto first = [](const auto& array, std::size_t count) {
    return std::vector(array.begin(), array.begin() + std::min(count, array.size()));
  };
  LiveSnapshot snapshot{true,
                        state->position,
                        state->overflows,
                        state->unlisted != 0,
                        first(state->blocking, state->blockingCount),
                        first(state->awaited, state->awaitedCount)};
  snapshot.position.function.back() = '\0';
  std::ranges::copy_if(state->requests, std::back_inserter(snapshot.requests),
                       [](const LiveOperation& request) { return request.kind != LiveOperation::None; });
  using Table = std::span<const LiveCount>;
  for (const Table table : {Table(state->channels), Table(state->peers), Table(state->objects)}) {
    std::ranges::copy_if(table, std::back_inserter(snapshot.counts),
                         [](const LiveCount& entry) { return entry.key.kind != LiveCount::None; });
  }
  return snapshot;
}

}  // namespace mpitap::journal
