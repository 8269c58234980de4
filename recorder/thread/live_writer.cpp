#include "recorder/thread/live_writer.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "support/in_job/hashing.h"

namespace mpitap::recorder {
namespace {

using journal::LiveCount;
using journal::LiveOperation;
using journal::LiveState;

// The last of LiveState::requests are kept for those that are being waited for.
constexpr std::size_t kOpenRequests = std::tuple_size_v<decltype(LiveState::requests)> - journal::kMaxAwaited;

std::size_t hashOf(const LiveCount::Key& key) {
  const std::uint64_t rest = (std::uint64_t{key.group} << 48) ^ (static_cast<std::uint64_t>(key.peer) << 28) ^
                             (static_cast<std::uint64_t>(key.tag) << 3) ^ key.kind;
  return support::slotOf(support::mixed(key.identity, rest), 16);
}

// Null if the key is new and the table too full.
template <std::size_t Size>
LiveCount* findOrAdd(std::array<LiveCount, Size>& table, const LiveCount::Key& key) {
  constexpr std::size_t kMostProbes = 32;
  const std::size_t home = hashOf(key);
  for (std::size_t probe = 0; probe < kMostProbes; ++probe) {
    LiveCount& entry = table[(home + probe) % Size];
    if (entry.key.kind == LiveCount::None) entry.key = key;
    if (entry.key == key) return &entry;
  }
  return nullptr;
}

}  // namespace

void LiveWriter::name(const char* function) {
  auto& shown = state_.position.function;
  std::memcpy(shown.data(), function, std::min(std::strlen(function) + 1, shown.size()));
  function_ = function;
}

LiveOperation* LiveWriter::home(std::size_t index) {
  return index < kOpenRequests ? &state_.requests[index] : nullptr;
}

LiveOperation* LiveWriter::listAwaited(const LiveOperation& request, LiveWriter& owner) {
  use();
  for (LiveOperation& place : std::span(state_.requests).subspan(kOpenRequests)) {
    if (std::atomic_ref(place.kind).load(std::memory_order_acquire) != LiveOperation::None) continue;
    put(request, place);
    --std::atomic_ref(owner.state_.unlisted);
    return &place;
  }
  return nullptr;
}

void LiveWriter::await(journal::OperationId recorded) {
  if (state_.awaitedCount < state_.awaited.size()) state_.awaited[state_.awaitedCount++] = recorded;
}

void LiveWriter::signal(const LiveOperation& sync, std::int64_t change) {
  entryOf({.identity = sync.object,
           .group = static_cast<std::uint32_t>(sync.number),
           .tag = sync.detail,
           .kind = LiveCount::Signalled})
      .count += static_cast<std::uint64_t>(change);
}

void LiveWriter::setLock(std::uint64_t window, std::int32_t target, journal::SyncKind latest) {
  if (state_.magic != 0)
    entryOf({.identity = window, .peer = target, .kind = LiveCount::Locked}).count =
        static_cast<unsigned>(latest);
}

std::pair<std::uint64_t*, std::uint64_t*> LiveWriter::countsOf(const LiveOperation& message) {
  const auto count = [&](auto& table, LiveState::Overflow overflow, const LiveCount::Key& key) {
    const std::atomic_ref overflows(state_.overflows);
    if (message.kind == LiveOperation::Collective || (overflows & overflow) != 0) return &uncounted_;
    if (LiveCount* const entry = findOrAdd(table, key)) return &entry->count;
    overflows |= overflow;
    return &uncounted_;
  };
  const LiveCount::Kind kind = message.kind == LiveOperation::Send ? LiveCount::Sent : LiveCount::Received;
  const std::uint32_t peers = message.on.peers();
  return {count(state_.channels, LiveState::kChannels,
                {message.on.identity, peers, message.peer, message.tag, kind}),
          count(state_.peers, LiveState::kPeers, {0, peers, message.peer, 0, kind})};
}

LiveCount& LiveWriter::entryOf(const LiveCount::Key& key) {
  if (LiveCount* const entry = findOrAdd(state_.objects, key)) return *entry;
  std::atomic_ref(state_.overflows) |= LiveState::kObjects;
  return state_.objects[hashOf(key) % state_.objects.size()] = {key, 0};
}

}  // namespace mpitap::recorder
