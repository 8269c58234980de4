// Pairs sends with receives as MPI does: in the order of sending and of posting, on each channel.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <functional>
#include <vector>

#include "trace/job.h"
#include "trace/operation_table.h"

namespace mpitap::trace {

// Why an end of a message has no partner.
enum class Loss : std::uint8_t {
  Unrecorded,   // the other end is paused, past the limit, damaged, missing or left out
  Foreign,      // it is in another job
  Freed,        // a receive that was freed while active, and its send
  Unsent,       // a receive completed, and no send comes before it
  Unreceived,   // no receive completed for this send
  Uncompleted,  // a receive that is still open at the end
};
constexpr std::size_t kLosses = 6;

class Matcher {
 public:
  using OnLoss = std::function<void(Rank, OperationId, Loss)>;

  // What is known of a request of the program, until it ends.
  struct Receipt {
    MessageId id;
    Time posted;
    Time sent;
    bool waiting;  // for its send
  };

  Matcher(Rank ranks, OnLoss onLoss);

  // Each sets the event's id. A send returns whether a receive was waiting for it.
  bool send(Rank rank, Time time, Send& send);
  void post(Rank rank, Time time, Post& post);
  void finish(Rank rank, Finished& finished);
  // Returns when the message was sent, if it has an id.
  Time receive(Rank rank, Received& received);
  // Whether the send of this receive may still come.
  bool awaitsSend(Rank rank, const Received& received);

  // Operations that take their places and have no events.
  void skip(Rank rank, const Message& message, bool sending, std::uint64_t count);

  void setPaused(Rank rank, bool paused) { ranks_[rank].paused = paused; }
  // The rank's later ends, if it has any, cannot be placed.
  void setBlind(Rank rank) { ranks_[rank].blind = true; }
  void setEnded(Rank rank) { ranks_[rank].ended = true; }
  // Reports the ends that are still waiting.
  void close();

  std::uint64_t messages() const { return messages_; }
  // Those whose ends disagree on the size.
  std::uint64_t resized() const { return resized_; }
  // Receives whose message an earlier one may have taken, which has a wildcard and never showed what it got.
  std::uint64_t doubtful() const { return doubtful_; }

 private:
  static constexpr std::size_t kMostUnplaced = 64;

  enum class Kind : std::uint8_t { Recorded, Unrecorded, Freed, Uncompleted };
  struct End {
    OperationId operation;
    MessageId id;
    std::uint64_t bytes;  // or, if unrecorded, how many ends this stands for
    Time time;
    std::uint32_t next;
    Kind kind;
  };
  struct Key {
    CommunicatorId communicator;
    Rank from;
    Rank to;
    std::int32_t tag;  // inverted in a partitioned message
    bool operator==(const Key&) const = default;
  };
  struct KeyHash {
    std::size_t operator()(const Key& key) const;
  };
  // The ends of one side that wait for the other.
  struct Queue {
    std::uint32_t first = 0;
    std::uint32_t last = 0;
    bool sends = false;
  };
  struct RankState {
    OperationTable<Receipt> receipts;
    std::vector<Key> unplaced;  // see doubtful()
    bool paused = false;
    bool blind = false;
    bool ended = false;
    bool unrecorded() const { return paused || blind; }
  };

  static Key keyOf(Rank rank, const Message& message, bool sending);
  Queue& queueOf(const Key& key);
  Queue& newQueue(Key key);
  void push(Queue& queue, bool sends, const End& end);
  End takeFirst(Queue& queue);
  bool offer(const Key& key, bool sending, End& end);
  void pairWithoutArrival(Key key, End& send, End& post);
  bool pair(const Key& key, End& send, End& post);
  void leaveAlone(Key key, bool sending, End end);

  std::vector<RankState> ranks_;
  absl::flat_hash_map<Key, Queue, KeyHash> queues_;
  std::size_t sweepAt_ = 0;
  std::vector<End> ends_ = std::vector<End>(1);  // linked by `next`; 0 is none
  std::uint32_t vacant_ = 0;
  OnLoss onLoss_;
  MessageId lastId_ = kNoMessage;
  std::uint64_t messages_ = 0;
  std::uint64_t resized_ = 0;
  std::uint64_t doubtful_ = 0;
};

}  // namespace mpitap::trace
