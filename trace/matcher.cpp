#include "trace/matcher.h"

#include <algorithm>
#include <utility>

namespace mpitap::trace {

[[gnu::always_inline]] inline std::size_t Matcher::KeyHash::operator()(const Key& key) const {
  const auto join = [](std::uint32_t high, std::uint32_t low) { return std::uint64_t{high} << 32 | low; };
  return absl::HashOf(join(key.communicator, key.from), join(key.to, key.tag));
}

Matcher::Matcher(Rank ranks, OnLoss onLoss) : ranks_(ranks), onLoss_(std::move(onLoss)) {}

[[gnu::always_inline]] inline Matcher::Key Matcher::keyOf(Rank rank, const Message& message, bool sending) {
  return {message.communicator, sending ? rank : message.peer, sending ? message.peer : rank,
          message.mode == Mode::Partitioned ? ~message.tag : message.tag};
}

[[gnu::always_inline]] inline Matcher::Queue& Matcher::queueOf(const Key& key) {
  if (const auto found = queues_.find(key); found != queues_.end()) [[likely]]
    return found->second;
  return newQueue(key);
}

// Empty queues stay for their next message, until a program that never repeats a tag has made too many.
Matcher::Queue& Matcher::newQueue(Key key) {
  if (queues_.size() >= sweepAt_) {
    absl::erase_if(queues_, [](const auto& entry) { return entry.second.first == 0; });
    sweepAt_ = 2 * queues_.size() + 32 * ranks_.size() + 4096;
  }
  return queues_[key];
}

[[gnu::always_inline]] inline void Matcher::push(Queue& queue, bool sends, const End& end) {
  if (vacant_ == 0) {
    vacant_ = static_cast<std::uint32_t>(ends_.size());
    ends_.emplace_back();
  }
  const std::uint32_t index = std::exchange(vacant_, ends_[vacant_].next);
  ends_[index] = {end.operation, end.id, end.bytes, end.time, 0, end.kind};
  (queue.first == 0 ? queue.first : ends_[queue.last].next) = index;
  queue.last = index;
  queue.sends = sends;
}

[[gnu::always_inline]] inline Matcher::End Matcher::takeFirst(Queue& queue) {
  End& first = ends_[queue.first];
  const End taken = first;
  if (first.kind != Kind::Unrecorded || --first.bytes == 0)
    first.next = std::exchange(vacant_, std::exchange(queue.first, first.next));
  return taken;
}

// For a receive that will show no arrival.
void Matcher::pairWithoutArrival(Key key, End& send, End& post) {
  const bool sendShown = send.kind == Kind::Recorded;
  Loss loss = post.kind == Kind::Freed ? Loss::Freed : Loss::Unrecorded;
  if (post.kind == Kind::Uncompleted) {
    onLoss_(key.to, post.operation, Loss::Uncompleted);
    if (!ranks_[key.to].blind) loss = Loss::Unreceived;
  }
  if (sendShown) onLoss_(key.from, send.operation, loss);
  // An open receive and its send keep their id, which tells who waits for whom.
  if (!sendShown || post.kind != Kind::Uncompleted) send.id = post.id = kNoMessage;
}

// Clears the id of each end that has no partner to show. Returns whether a receive was waiting.
[[gnu::always_inline]] inline bool Matcher::pair(const Key& key, End& send, End& post) {
  if (post.kind != Kind::Recorded) [[unlikely]] {
    pairWithoutArrival(key, send, post);
    return false;
  }
  const bool sendShown = send.kind == Kind::Recorded;
  Receipt* const receipt = ranks_[key.to].receipts.find(post.operation);
  if (receipt == nullptr) [[unlikely]] {  // the receive has given up, and was reported then
    if (sendShown) onLoss_(key.from, send.operation, Loss::Unsent);
    send.id = kNoMessage;
    return false;
  }
  if (sendShown) [[likely]] {
    receipt->sent = send.time;
    ++messages_;
    resized_ += send.bytes != post.bytes ? 1 : 0;
  } else {
    onLoss_(key.to, post.operation, Loss::Unrecorded);
    post.id = kNoMessage;
  }
  receipt->id = post.id;
  receipt->waiting = false;
  return true;
}

void Matcher::leaveAlone(Key key, bool sending, End end) {
  const Rank rank = sending ? key.from : key.to;
  const Rank peer = sending ? key.to : key.from;
  if (end.kind == Kind::Uncompleted) onLoss_(rank, end.operation, Loss::Uncompleted);
  if (end.kind != Kind::Recorded) return;
  Loss loss = sending ? Loss::Unreceived : Loss::Unsent;
  if (peer == kForeignRank) {
    loss = Loss::Foreign;
  } else if (ranks_[peer].unrecorded() || ranks_[rank].blind) {
    loss = Loss::Unrecorded;
  }
  if (!sending) {
    Receipt* const receipt = ranks_[rank].receipts.find(end.operation);
    if (receipt == nullptr) return;
    *receipt = {kNoMessage, receipt->posted};
  }
  onLoss_(rank, end.operation, loss);
}

// Gives `end` its partner or its place in the queue, and its id.
[[gnu::always_inline]] inline bool Matcher::offer(const Key& key, bool sending, End& end) {
  const Rank peer = sending ? key.to : key.from;
  if (peer != kForeignRank && !ranks_[sending ? key.from : key.to].blind) [[likely]] {
    Queue& queue = queueOf(key);
    if (queue.first != 0 && queue.sends != sending) {
      End other = takeFirst(queue);
      end.id = other.id;
      return sending ? pair(key, end, other) : pair(key, other, end);
    }
    if (!ranks_[peer].blind && !ranks_[peer].ended) [[likely]] {
      end.id = end.kind == Kind::Freed ? kNoMessage : ++lastId_;
      push(queue, sending, end);
      return false;
    }
  }
  leaveAlone(key, sending, end);
  end.id = kNoMessage;
  return false;
}

bool Matcher::send(Rank rank, Time time, Send& send) {
  if (send.cancelled) return false;
  End end{send.operation, kNoMessage, send.bytes, time, 0, Kind::Recorded};
  const bool awaited = offer(keyOf(rank, send, true), true, end);
  send.id = end.id;
  if (send.request) ranks_[rank].receipts.add(send.operation) = {end.id};
  return awaited;
}

void Matcher::post(Rank rank, Time time, Post& post) {
  End end{post.operation, kNoMessage, post.bytes, time, 0, Kind::Recorded};
  if (!post.arrives) [[unlikely]] {
    if (post.cancelled) return;
    end.kind = post.freed ? Kind::Freed : Kind::Uncompleted;
    if (post.freed) onLoss_(rank, post.operation, Loss::Freed);
    if (post.anySource || post.anyTag) {
      if (!post.freed) onLoss_(rank, post.operation, Loss::Uncompleted);
      if (ranks_[rank].unplaced.size() < kMostUnplaced)
        ranks_[rank].unplaced.push_back(keyOf(rank, post, false));
      return;
    }
    offer(keyOf(rank, post, false), false, end);
    post.id = end.id;
    return;
  }
  doubtful_ += std::ranges::any_of(ranks_[rank].unplaced, [&](const Key& earlier) {
    return earlier.communicator == post.communicator && (earlier.from == kAny || earlier.from == post.peer) &&
           (earlier.tag == kAny || earlier.tag == post.tag);
  });
  Receipt& receipt = ranks_[rank].receipts.add(post.operation) = {kNoMessage, time, 0, true};
  offer(keyOf(rank, post, false), false, end);
  post.id = receipt.id = end.id;
}

void Matcher::finish(Rank rank, Finished& finished) {
  auto& receipts = ranks_[rank].receipts;
  const Receipt* const receipt = receipts.find(finished.operation);
  if (receipt == nullptr) return;
  finished.message = receipt->id;
  receipts.erase(finished.operation);
}

bool Matcher::awaitsSend(Rank rank, const Received& received) {
  const Receipt* const receipt = ranks_[rank].receipts.find(received.operation);
  return receipt != nullptr && receipt->waiting && !ranks_[received.peer].unrecorded() &&
         !ranks_[received.peer].ended;
}

Time Matcher::receive(Rank rank, Received& received) {
  auto& receipts = ranks_[rank].receipts;
  const Receipt* const receipt = receipts.find(received.operation);
  if (receipt == nullptr) return 0;
  if (receipt->waiting) [[unlikely]] {
    leaveAlone(keyOf(rank, received, false), false,
               {.operation = received.operation, .kind = Kind::Recorded});
  }
  received.id = receipt->id;
  received.posted = receipt->posted;
  const Time sent = receipt->sent;
  receipts.erase(received.operation);
  return sent;
}

void Matcher::skip(Rank rank, const Message& message, bool sending, std::uint64_t count) {
  if (message.peer < 0 || message.tag < 0 || ranks_[rank].blind) return;
  const Key key = keyOf(rank, message, sending);
  Queue& queue = queueOf(key);
  End end{.kind = Kind::Unrecorded};
  while (count != 0 && queue.first != 0 && queue.sends != sending) {
    if (End& first = ends_[queue.first]; first.kind == Kind::Unrecorded) {
      const std::uint64_t allButOne = std::min(count, first.bytes) - 1;
      first.bytes -= allButOne;
      count -= allButOne;
    }
    End other = takeFirst(queue);
    pair(key, sending ? end : other, sending ? other : end);
    --count;
  }
  if (count == 0) return;
  if (queue.first != 0 && ends_[queue.last].kind == Kind::Unrecorded) {
    ends_[queue.last].bytes += count;
  } else {
    end.bytes = count;
    push(queue, sending, end);
  }
}

void Matcher::close() {
  for (const auto& [key, queue] : queues_) {
    for (std::uint32_t index = queue.first; index != 0; index = ends_[index].next)
      leaveAlone(key, queue.sends, ends_[index]);
  }
  queues_.clear();
}

}  // namespace mpitap::trace
