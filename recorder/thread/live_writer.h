// Keeps one thread's journal::LiveState up to date while its calls are only counted.
#pragma once

#include <atomic>
#include <utility>

#include "journal/format/live_state.h"

namespace mpitap::recorder {

// Field by field, and its kind last. A copy of the whole would read back in large pieces what has just been
// written in small ones, which stalls the processor.
[[gnu::always_inline]] inline void put(const journal::LiveOperation& operation,
                                       journal::LiveOperation& place) {
  place.on.identity = operation.on.identity;
  place.on.group = operation.on.group;
  place.on.remoteGroup = operation.on.remoteGroup;
  place.object = operation.object;
  place.number = operation.number;
  place.peer = operation.peer;
  place.tag = operation.tag;
  place.series = operation.series;
  place.awaitedBy = operation.awaitedBy;
  place.detail = operation.detail;
  std::atomic_ref(place.kind).store(operation.kind, std::memory_order_release);
}

class LiveWriter {
 public:
  LiveWriter(journal::LiveState& state, std::uint32_t thread) : state_(state), thread_(thread) {}

  // For a call whose site is known to be defined.
  static constexpr char kNoName[1] = {};  // NOLINT(*-c-arrays): its address must be the same everywhere

  [[gnu::always_inline]] void enter(journal::SiteId site, const char* function, journal::Ticks time,
                                    bool isPoll) {
    journal::LivePosition& position = state_.position;
    use();
    state_.blockingCount = state_.awaitedCount = 0;
    if (!isPoll || position.state == journal::LivePosition::AsRecorded) position.polls = 0;
    if (position.polls == 0) position.since = time;
    position.latest = time;
    position.site = site;
    if (function != function_) [[unlikely]]
      name(function);
    position.state = journal::LivePosition::InCall;
  }

  [[gnu::always_inline]] void leave(journal::Ticks time, bool unsuccessful) {
    journal::LivePosition& position = state_.position;
    position.state = journal::LivePosition::AfterCall;
    position.latest = time;
    state_.blockingCount = state_.awaitedCount = 0;
    position.polls = unsuccessful ? position.polls + 1 : 0;
    if (!unsuccessful) position.since = time;
  }

  // From here on the events tell where the thread is.
  void followEvents() { state_.position.state = journal::LivePosition::AsRecorded; }

  // For an operation that lasts as long as its call.
  [[gnu::always_inline]] void block(const journal::LiveOperation& operation) {
    if (operation.kind == journal::LiveOperation::Collective) attend(operation);
    const std::uint32_t count = state_.blockingCount;
    if (count >= state_.blocking.size()) return;
    put(operation, state_.blocking[count]);
    std::atomic_ref(state_.blockingCount).store(count + 1, std::memory_order_release);
  }
  void unblock() { state_.blockingCount = 0; }

  // The places for open requests. Null past the last.
  journal::LiveOperation* home(std::size_t index);
  // Without a place, a request only counts as unlisted.
  [[gnu::always_inline]] void list(const journal::LiveOperation& request, journal::LiveOperation* place) {
    if (request.kind == journal::LiveOperation::Collective) attend(request);
    place != nullptr ? put(request, *place) : void(++std::atomic_ref(state_.unlisted));
  }
  [[gnu::always_inline]] void unlist(journal::LiveOperation* place) {
    if (place == nullptr) return void(--std::atomic_ref(state_.unlisted));
    std::atomic_ref(place->kind).store(journal::LiveOperation::None, std::memory_order_release);
  }
  // Gives one of `owner`'s unlisted requests a place that is kept for awaited ones, if any is free.
  journal::LiveOperation* listAwaited(const journal::LiveOperation& request, LiveWriter& owner);
  void markAwaited(journal::LiveOperation& listed) const { listed.awaitedBy = thread_ + 1; }
  void await(journal::OperationId recorded);

  // Where messages like this one are counted: by channel, and by peer. They stay where they are.
  std::pair<std::uint64_t*, std::uint64_t*> countsOf(const journal::LiveOperation& message);
  // Adds to the calls that opened or ended an epoch.
  void signal(const journal::LiveOperation& sync, std::int64_t change);
  // Also for recorded calls, since the latest one counts.
  void setLock(std::uint64_t window, std::int32_t target, journal::SyncKind latest);

 private:
  void use() { state_.magic = journal::LiveState::kMagic; }
  void name(const char* function);
  [[gnu::always_inline]] void attend(const journal::LiveOperation& collective) {
    const std::uint64_t identity = collective.object != 0 ? collective.object : collective.on.identity;
    const auto series = static_cast<std::int32_t>(collective.series);
    const journal::LiveCount::Key& last = attended_->key;
    if (last.identity != identity || last.tag != series || last.kind != journal::LiveCount::Attended)
      attended_ = &entryOf({.identity = identity, .tag = series, .kind = journal::LiveCount::Attended});
    attended_->count = collective.number + 1;
  }
  journal::LiveCount& entryOf(const journal::LiveCount::Key& key);

  journal::LiveState& state_;
  std::uint32_t thread_;
  const char* function_ = nullptr;
  journal::LiveCount* attended_ = state_.objects.data();  // by the latest collective
  std::uint64_t uncounted_ = 0;
};

}  // namespace mpitap::recorder
