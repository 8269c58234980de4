// The operations behind live request handles.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <thread>
#include <vector>

#include "journal/format/events.h"

namespace mpitap::recorder {

// An operation that has begun, and what its end has to record.
struct Pending {
  enum Kind : std::uint64_t {  // a whole word, so that no copy mixes in padding
    Absent,                    // not in the table
    Nothing,                   // MPI_PROC_NULL, or nothing to follow
    SendReceive,               // two operations; `id` is their ticket with the wrappers
    Other,                     // a send, collective or one-sided transfer
    Receive,
    WildReceive,
    FileAccess,
  };

  journal::OperationId id = 0;
  Kind kind = Nothing;

  bool isReceive() const { return kind == Receive || kind == WildReceive; }
  bool isRecorded() const { return kind >= Other; }
};

// A handle is no identity: MPI gives one value to all requests that completed at once. So each handle has a
// queue, and the address of the program's variable picks from it. If it has held several of them,
// it holds the latest. Failing that, the oldest is taken.
class RequestTable {
 public:
  RequestTable();

  [[gnu::always_inline]] void add(std::uint64_t handle, const void* variable, Pending pending) {
    if (free_ == kEnd && !grow()) [[unlikely]]
      return;
    const Index index = free_;
    Node& node = nodes_[index];
    free_ = node.next;
    Index* const link = find(handle);
    node = {handle, pending.id, lowBits(variable), kEnd, kEnd, index, pending.kind};
    if (*link == kEnd) {
      *link = index;
    } else {
      Node& first = nodes_[*link];
      nodes_[first.lastSame].nextSame = index;
      first.lastSame = index;
    }
  }

  [[gnu::always_inline]] Pending take(std::uint64_t handle, const void* variable) {
    Index* const link = find(handle);
    const Index index = *link;
    if (index == kEnd) return {0, Pending::Absent};
    if (nodes_[index].nextSame != kEnd) return takeFromQueue(link, lowBits(variable));
    *link = nodes_[index].next;
    return release(index);
  }

  bool empty() const;
  // Whether a request is left in a queue from which the oldest was taken, for want of its variable.
  bool hasGuessedRest() { return guessedHandle_ && *find(*guessedHandle_) != kEnd; }

  // Needed only under MPI_THREAD_MULTIPLE, and contended only when a thread ends another's request.
  void lock() {
    while (locked_.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
  }
  void unlock() { locked_.store(false, std::memory_order_release); }

 private:
  using Index = std::uint32_t;
  static constexpr Index kEnd = 0;

  struct Node {
    std::uint64_t handle;
    journal::OperationId id;
    std::uint32_t variable;
    Index next;  // in the bucket, or among the free; behind the first of a queue, in the variable's bucket
    Index nextSame;
    Index lastSame;  // in the first of a queue; behind it, the one before, or itself until it is indexed
    Pending::Kind kind;
  };

  static std::uint32_t lowBits(const void* variable) {
    return static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(variable));
  }
  // MPI makes requests side by side, so neighbours get neighbouring buckets and share cache lines.
  Index& bucketOf(std::uint64_t handle) { return buckets_[(handle / 512 + handle % 512 * 0x9e377) & mask_]; }
  [[gnu::always_inline]] Index* find(std::uint64_t handle) {
    Index* link = &bucketOf(handle);
    while (*link != kEnd && nodes_[*link].handle != handle) link = &nodes_[*link].next;
    return link;
  }
  [[gnu::always_inline]] Pending release(Index index) {
    Node& node = nodes_[index];
    node.next = free_;
    free_ = index;
    return {node.id, node.kind};
  }
  Pending takeFromQueue(Index* link, std::uint32_t variable);
  // A queue is indexed by variable only when a request is taken out of turn, so adding pays nothing for it.
  bool isIndexed(Index index) const { return nodes_[index].lastSame != index; }
  Index* findByVariable(std::uint64_t handle, std::uint32_t variable);
  void indexQueue(Index head);
  void dropFromIndex(Index index);
  [[gnu::cold]] bool grow();
  void resize(std::size_t nodes);

  std::vector<Index> buckets_;
  std::vector<Node> nodes_;
  std::vector<Index> byVariable_;   // buckets, with the latest request of each handle and variable
  std::vector<Index> lastIndexed_;  // by the first of a queue; valid if the second is indexed
  std::optional<std::uint64_t> guessedHandle_;
  Index free_ = kEnd;
  std::size_t mask_ = 0;
  std::atomic<bool> locked_ = false;
};

}  // namespace mpitap::recorder
