// The sends, receives and collectives of one thread's calls that are only counted. They are shown in its
// LiveState, and counted so that those after a pause still find their partners. Like recording, that usually
// takes no allocation or system call.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <utility>

#include "recorder/thread/channel_counts.h"
#include "recorder/thread/live_writer.h"
#include "recorder/thread/owners_lock.h"

namespace mpitap::recorder {

class SkippedOperations;

// The source and tag of a message that was received.
using Arrival = std::pair<int, int>;

struct SkippedOperation {
  journal::LiveOperation what;     // of the kind None once it has ended
  journal::LiveOperation* listed;  // among a LiveState's requests; or null
  journal::LiveOperation* home;    // the place there that only it may take; or null
  journal::ObjectId communicator;
  std::uint32_t writings;  // of the owner's counts, before it began
  bool request;
  bool paused;                                 // it takes a place on its channel, which the pause's end tells
  std::optional<journal::OperationId> posted;  // of a receive that was still open then
  SkippedOperations* owner;
  SkippedOperation* nextFree;
};

// It must outlive its operations, which any thread may await and end.
class SkippedOperations {
 public:
  // Writes the time into the calling thread's journal. Readers merge the threads by time, and counts have
  // none of their own.
  using MarkTime = std::function<void()>;

  explicit SkippedOperations(LiveWriter& live) : live_(live) {}

  // All that follows needs it, but for await().
  OwnersLock& lock() { return lock_; }

  // Null if there is no memory for it.
  [[gnu::always_inline]] SkippedOperation* begin(const journal::LiveOperation& what,
                                                 journal::ObjectId communicator, bool request, bool paused) {
    SkippedOperation* const begun = allocate();
    if (begun == nullptr) [[unlikely]]
      return nullptr;
    put(what, begun->what);
    begun->communicator = communicator;
    begun->writings = writings_;
    begun->request = request;
    begun->paused = paused;
    begun->posted.reset();
    begun->listed = request ? begun->home : nullptr;
    request ? live_.list(what, begun->home) : live_.block(what);
    if (what.kind == journal::LiveOperation::Send)
      count(journal::SkippedKind::Sends, {communicator, what.peer, what.tag}, *begun, 1, paused);
    if (what.kind == journal::LiveOperation::Collective && paused)
      count(journal::SkippedKind::Collectives, {communicator}, *begun, 1, true);
    return begun;
  }

  // `arrival` replaces a receive's wildcards. Returns the receive's id if it has been written meanwhile.
  [[gnu::always_inline]] std::optional<journal::OperationId> end(SkippedOperation& operation, bool happened,
                                                                 std::optional<Arrival> arrival) {
    journal::LiveOperation& what = operation.what;
    operation.request ? live_.unlist(operation.listed) : live_.unblock();
    if (what.kind != journal::LiveOperation::Receive) {
      if (!happened) [[unlikely]]
        takeBack(operation);
    } else if (happened) {
      if (arrival && what.peer == journal::kAny) what.peer = arrival->first;
      if (arrival && what.tag == journal::kAny) what.tag = arrival->second;
      if ((what.peer | what.tag) >= 0)  // or else it was freed before it matched
        count(journal::SkippedKind::Receives, {operation.communicator, what.peer, what.tag}, operation, 1,
              operation.paused && !operation.posted);
    }
    what.kind = journal::LiveOperation::None;
    operation.nextFree = std::exchange(operation.home != nullptr ? freeAtHome_ : freeOthers_, &operation);
    return operation.posted;
  }

  // For the thread that is about to wait for it, whoever began it.
  [[gnu::always_inline]] void await(SkippedOperation& operation) {
    if (operation.listed == nullptr) [[unlikely]]
      operation.listed = live_.listAwaited(operation.what, operation.owner->live_);
    if (operation.listed != nullptr) live_.markAwaited(*operation.listed);
  }
  static void stopAwaiting(const SkippedOperation& operation) {
    if (operation.listed != nullptr) operation.listed->awaitedBy = 0;
  }

  bool mustWriteCounts() const { return channels_.isFull(); }
  void writeCounts(journal::EventWriter& writer, const MarkTime& markTime);
  // At a pause's end: the receives that are still open, and the counts.
  void writeAll(journal::EventWriter& writer, const MarkTime& markTime);

 private:
  [[gnu::always_inline]] SkippedOperation* allocate() {
    if (freeAtHome_ == nullptr) [[unlikely]]
      return allocateAnother();
    return std::exchange(freeAtHome_, freeAtHome_->nextFree);
  }
  SkippedOperation* allocateAnother();

  [[gnu::always_inline]] void count(journal::SkippedKind kind, journal::Envelope envelope,
                                    const SkippedOperation& operation, std::uint64_t change, bool toWrite) {
    ChannelCounts::Channel* channel = channels_.find(kind, envelope);
    if (channel == nullptr && (channel = addChannel(kind, envelope, operation.what)) == nullptr) [[unlikely]]
      return;
    *channel->shown += change;
    *channel->shownForPeer += change;
    if (toWrite) channel->unwritten += change;
  }
  ChannelCounts::Channel* addChannel(journal::SkippedKind kind, journal::Envelope envelope,
                                     const journal::LiveOperation& what);
  void takeBack(const SkippedOperation& operation);

  LiveWriter& live_;
  OwnersLock lock_;
  std::uint32_t writings_ = 0;
  SkippedOperation* freeAtHome_ = nullptr;
  SkippedOperation* freeOthers_ = nullptr;
  ChannelCounts channels_;
  std::deque<SkippedOperation> operations_;
};

}  // namespace mpitap::recorder
