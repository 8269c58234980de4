// Pairs sends with receives as MPI does: the k-th send on a channel belongs to the k-th receive posted on it.
// That needs no order in time. Each send goes as a notice to the receiver's worker, which keeps the channel.
#pragma once

#include <algorithm>
#include <vector>

#include "trace/match/channels.h"
#include "trace/slices.h"

namespace mpitap::trace {

// A larger send is told of its receive even if that came first, since it might have blocked otherwise.
constexpr std::uint64_t kLargestSurelyEager = 8192;

template <class Stamp>
class MessageMatcher {
 public:
  static constexpr bool kStamped = !std::is_empty_v<Stamp>;

  enum class Status : std::uint8_t { Unplaced, Waiting, Matched, Lost };

  // What is known of the message that a receive gets.
  struct Receipt {
    Start<Stamp> send;  // this and the next two if Matched
    OperationId sendOperation;
    std::uint64_t sendBytes;
    std::uint64_t place;  // on the channel
    Time received;        // negative until it ends
    LocationId receiver;
    std::uint32_t next;  // in the channel's queue
    Status status;
    Loss loss;     // if Lost
    bool untimed;  // the leave of the call that ended it is lost
    [[no_unique_address]] Stamp own;
  };

  // One of this worker's ranks.
  struct Ends {
    RankTables& tables;
    std::vector<Receipt> receipts = {};  // by the receive's row
    // By the send's row, if there are stamps: the receive that it may have had to wait for.
    std::vector<Start<Stamp>> posts = {};
    Channels channels = {};
    std::vector<Channel> unplaced = {};  // see MatchCounts::doubtful
  };

  MessageMatcher(Slices& slices, const std::vector<RankCondition>& conditions, MatchOutcomes& outcomes,
                 bool keepMessages)
      : slices_(slices),
        conditions_(conditions),
        outcomes_(outcomes),
        keepMessages_(keepMessages),
        notices_(slices.group),
        replies_(slices.group) {
    for (std::size_t index = 0; index < slices.size(); ++index) ranks_.push_back({slices[index]});
  }

  Ends& operator[](std::size_t index) { return ranks_[index]; }

  void beginSlice(Ends& ends) {
    fit(ends.receipts, ends.tables.receives.size());
    if constexpr (kStamped) fit(ends.posts, ends.tables.sends.size());
  }

  [[gnu::always_inline]] void startSend(Ends& ends, std::uint32_t row, const Stamp& stamp) {
    const MessageEnd& send = ends.tables.sends[row];
    const Rank rank = ends.tables.rank;
    if constexpr (kStamped) ends.posts[row].time = -1;
    if (send.state == State::Cancelled) [[unlikely]]
      return;
    if (!canReach(rank, send.peer) || send.unordered) [[unlikely]] {
      if (send.unordered) skip(ends, {1, send.communicator, send.peer, send.tag, send.series, true});
      return loseAtOnce(rank, send);
    }
    Notice& notice = notices_.to(slices_.workerOf(send.peer));
    notice.start = {{send.started, send.site, send.location}, stamp};
    notice.operation = send.operation;
    notice.bytes = send.bytes;
    notice.channel = {send.communicator, rank, send.tag, send.series};
    notice.receiver = send.peer;
    notice.row = row;
    notice.mode = send.mode;
  }

  [[gnu::always_inline]] void startReceive(Ends& ends, std::uint32_t row, const Stamp& stamp) {
    const MessageEnd& receive = ends.tables.receives[row];
    Receipt& receipt = ends.receipts[row];
    receipt.received = -1;
    receipt.own = stamp;
    if (receive.peer < 0 || receive.tag < 0 || receive.state == State::Cancelled || !ends.unplaced.empty() ||
        receive.unordered || conditions_[ends.tables.rank].orderUnknown) [[unlikely]] {
      if (!canPlace(ends, row)) return;
    }
    Channels::Queue& queue = ends.channels[channelOf(receive)];
    receipt.place = queue.posted++;
    if (receipt.place < queue.sent) return meetEarlierSend(ends, row, queue);
    receipt.status = Status::Waiting;
    receipt.next = Channels::kNone;
    (queue.first == Channels::kNone ? queue.first : ends.receipts[queue.last].next) = row;
    queue.last = row;
    ends.tables.receives[row].queued = true;
    ++waiting_;
  }

  [[gnu::always_inline]] void endReceive(Ends& ends, std::uint32_t row, const Call& call) {
    Receipt& receipt = ends.receipts[row];
    receipt.received = call.leave;
    receipt.receiver = call.location;
    receipt.untimed = call.has(Call::kCutShort);
    const MessageEnd& receive = ends.tables.receives[row];
    if (receive.state == State::Freed || receive.state == State::Open) [[unlikely]]
      outcomes_.lose({ends.tables.rank, receive.operation,
                      receive.state == State::Freed ? Loss::Freed : Loss::Uncompleted, false});
    if (receipt.status != Status::Waiting) conclude(ends, row);
  }

  // The receives that are still open when their rank's journal ends never complete.
  void endRank(Ends& ends, const Call& last) {
    ends.tables.receives.forEachKept([&](std::uint32_t row, const MessageEnd& receive) {
      if (receive.lastSlice == Operation::kUntilEnded && receive.state == State::Open && !receive.unrecorded)
        endReceive(ends, row, last);
    });
  }

  void skip(Ends& ends, const SkippedMessages& skipped) {
    const Rank rank = ends.tables.rank;
    if (!canReach(rank, skipped.peer) || skipped.tag < 0) return;
    if (skipped.sends) {
      notices_.to(slices_.workerOf(skipped.peer)) = {
          .bytes = skipped.count,
          .channel = {skipped.communicator, rank, skipped.tag, skipped.series},
          .receiver = skipped.peer,
          .row = kSkipped};
      return;
    }
    Channels::Queue& queue = ends.channels[{skipped.communicator, skipped.peer, skipped.tag, skipped.series}];
    const bool sendsWait = queue.sent > queue.posted;
    queue.posted += skipped.count;
    while (sendsWait && queue.first != Channels::kNone && sends_[queue.first].place < queue.posted)
      loseSend(popSend(queue), Loss::Unrecorded, true);
  }

  // Once all ranks' starts and ends of the slice are in, and the conditions are everybody's.
  void exchange(bool anySilentOrPaused) {
    notices_.exchange();
    for (std::size_t worker = 0; worker < slices_.group.size(); ++worker) deliverAll(notices_.from(worker));
    if (anySilentOrPaused) {
      for (Ends& ends : ranks_)
        ends.channels.forEachAhead([&](Channels::Queue& queue) { giveUp(ends, queue); });
    }
    if constexpr (kStamped) {
      replies_.exchange();
      replies_.forEach([this](const Reply& reply) {
        Ends& ends = ranks_[slices_.indexOf(reply.sender)];
        // The send may have ended long ago, and left its row to another.
        if (reply.row < ends.tables.sends.size() && ends.tables.sends[reply.row].operation == reply.operation)
          ends.posts[reply.row] = reply.post;
      });
    }
  }

  std::size_t waiting() const { return waiting_; }

  // Calls `visit` with the starts that later slices may still show.
  void forEachKeptStart(const auto& visit) const {
    for (const Ends& ends : ranks_) {
      ends.tables.receives.forEachKept([&](std::uint32_t row, const MessageEnd& receive) {
        if (receive.unrecorded || receive.started >= slices_.span().end) return;
        const Receipt& receipt = ends.receipts[row];
        if (receipt.status == Status::Matched) visit(receipt.send);
        if (receipt.status == Status::Waiting)
          visit(Start<Stamp>{{receive.started, receive.site, receive.location}, receipt.own});
      });
      ends.tables.sends.forEachKept([&](std::uint32_t row, const MessageEnd& send) {
        if (send.started < slices_.span().end && ends.posts[row].happened()) visit(ends.posts[row]);
      });
    }
    for (const WaitingSend& send : sends_) {
      if (send.notice.start.happened()) visit(send.notice.start);
    }
  }

 private:
  static constexpr std::uint32_t kSkipped = Channels::kNone;
  static constexpr std::size_t kMostUnplaced = 64;

  struct Notice {
    Start<Stamp> start;
    OperationId operation;
    std::uint64_t bytes;  // or how many were skipped
    Channel channel;
    Rank receiver;
    std::uint32_t row;  // or kSkipped
    Mode mode;
  };

  struct WaitingSend {
    Notice notice;
    std::uint64_t place;
    std::uint32_t next;
  };

  struct Reply {
    Start<Stamp> post;
    OperationId operation;
    Rank sender;
    std::uint32_t row;
  };

  static Channel channelOf(const MessageEnd& receive) {
    return {receive.communicator, receive.peer, receive.tag, receive.series};
  }

  static void fit(auto& column, std::size_t rows) {
    if (column.size() == rows) return;
    column.reserve(rows);
    column.resize(rows);
    column.shrink_to_fit();
  }

  bool canReach(Rank rank, Rank peer) const {
    return peer >= 0 && !conditions_[rank].orderUnknown && slices_.job.hasJournal(peer);
  }

  [[gnu::noinline]] void loseAtOnce(Rank rank, const MessageEnd& send) {
    outcomes_.lose({rank,
                    send.operation,
                    send.peer == kForeignRank ? Loss::Foreign : Loss::Unrecorded,
                    true,
                    false,
                    send.location,
                    send.peer,
                    {send.communicator, rank, send.tag, send.series}});
  }

  void loseSend(const Notice& send, Loss loss, bool posted) {
    outcomes_.lose({send.channel.sender, send.operation, loss, true, posted, send.start.location,
                    send.receiver, send.channel,
                    Moment{send.start.time, send.start.site, send.start.location}});
  }

  [[gnu::noinline]] bool canPlace(Ends& ends, std::uint32_t row) {
    const MessageEnd& receive = ends.tables.receives[row];
    Receipt& receipt = ends.receipts[row];
    receipt.status = Status::Unplaced;
    if (receive.state == State::Cancelled) return false;
    if (!receive.resolved()) {
      if (ends.unplaced.size() < kMostUnplaced) ends.unplaced.push_back(channelOf(receive));
      return false;
    }
    outcomes_.counts.doubtful += std::ranges::any_of(ends.unplaced, [&](const Channel& earlier) {
      return earlier.communicator == receive.communicator &&
             (earlier.sender == kAny || earlier.sender == receive.peer) &&
             (earlier.tag == kAny || earlier.tag == receive.tag);
    });
    if (receive.unordered) {
      skip(ends, {1, receive.communicator, receive.peer, receive.tag, receive.series, false});
    } else if (receive.peer >= 0 && !conditions_[ends.tables.rank].orderUnknown) {
      return true;
    }
    receipt.status = Status::Lost;
    receipt.loss = receive.peer == kForeignRank ? Loss::Foreign : Loss::Unrecorded;
    return false;
  }

  [[gnu::always_inline]] std::uint32_t popReceive(Ends& ends, Channels::Queue& queue) {
    const std::uint32_t row = std::exchange(queue.first, ends.receipts[queue.first].next);
    ends.tables.receives[row].queued = false;
    --waiting_;
    return row;
  }

  Notice popSend(Channels::Queue& queue) {
    WaitingSend& first = sends_[queue.first];
    const Notice notice = first.notice;
    first.notice.start.time = -1;
    first.next = std::exchange(vacant_, std::exchange(queue.first, first.next));
    --waiting_;
    return notice;
  }

  void pushSend(Channels::Queue& queue, const Notice& notice, std::uint64_t place) {
    if (vacant_ == Channels::kNone) {
      vacant_ = static_cast<std::uint32_t>(sends_.size());
      sends_.push_back({.next = Channels::kNone});
    }
    const std::uint32_t index = std::exchange(vacant_, sends_[vacant_].next);
    sends_[index] = {notice, place, Channels::kNone};
    (queue.first == Channels::kNone ? queue.first : sends_[queue.last].next) = index;
    queue.last = index;
    ++waiting_;
  }

  void meetEarlierSend(Ends& ends, std::uint32_t row, Channels::Queue& queue) {
    if (queue.first != Channels::kNone && sends_[queue.first].place == ends.receipts[row].place)
      return pair(ends, row, popSend(queue));
    loseReceive(ends, row, Loss::Unrecorded);
  }

  void loseReceive(Ends& ends, std::uint32_t row, Loss loss) {
    ends.receipts[row].status = Status::Lost;
    ends.receipts[row].loss = loss;
    if (ends.receipts[row].received >= 0) conclude(ends, row);
  }

  void deliverAll(std::span<const Notice> notices) {
    constexpr std::size_t kAhead = 32;
    std::vector<bool> isFetched(slices_.fitsCaches() ? 0 : ranks_.size());
    const std::size_t fetchUntil = isFetched.empty() ? 0 : notices.size();
    for (std::size_t at = 0; at < notices.size(); ++at) {
      if (at + kAhead < fetchUntil) {
        if (const std::size_t index = slices_.indexOf(notices[at + kAhead].receiver); !isFetched[index]) {
          isFetched[index] = true;
          support::prefetch(std::span(ranks_[index].receipts));
          ranks_[index].tables.receives.prefetch();
        }
      }
      deliver(notices[at]);
    }
  }

  [[gnu::always_inline]] void deliver(const Notice& notice) {
    Ends& ends = ranks_[slices_.indexOf(notice.receiver)];
    Channels::Queue& queue = ends.channels[notice.channel];
    const std::uint64_t place = queue.sent;
    const bool receivesWait = place < queue.posted;
    if (notice.row == kSkipped) [[unlikely]] {
      queue.sent += notice.bytes;
      while (receivesWait && queue.first != Channels::kNone && ends.receipts[queue.first].place < queue.sent)
        loseReceive(ends, popReceive(ends, queue), Loss::Unrecorded);
      return;
    }
    ++queue.sent;
    if (!receivesWait) return pushSend(queue, notice, place);
    if (queue.first == Channels::kNone || ends.receipts[queue.first].place != place) [[unlikely]]
      return loseSend(notice, Loss::Unrecorded, true);
    pair(ends, popReceive(ends, queue), notice);
  }

  [[gnu::always_inline]] void pair(Ends& ends, std::uint32_t row, const Notice& send) {
    Receipt& receipt = ends.receipts[row];
    receipt.send = send.start;
    receipt.sendOperation = send.operation;
    receipt.sendBytes = send.bytes;
    receipt.status = Status::Matched;
    if constexpr (kStamped) {
      const MessageEnd& receive = ends.tables.receives[row];
      const bool mayBlock = send.mode == Mode::Synchronous ||
                            ((receive.started > send.start.time || send.bytes > kLargestSurelyEager) &&
                             send.mode != Mode::Buffered);
      if (mayBlock && receive.state != State::Freed)
        replies_.to(slices_.workerOf(send.channel.sender)) = {
            {{receive.started, receive.site, receive.location}, receipt.own},
            send.operation,
            send.channel.sender,
            send.row};
    }
    if (receipt.received >= 0) conclude(ends, row);
  }

  // The receive has ended, and its send is known or known to be lost.
  [[gnu::always_inline]] void conclude(Ends& ends, std::uint32_t row) {
    const MessageEnd& receive = ends.tables.receives[row];
    const Receipt& receipt = ends.receipts[row];
    if (receipt.status != Status::Matched || receive.state != State::Completed || receipt.untimed)
        [[unlikely]]
      return concludeWithLoss(ends.tables.rank, receive, receipt);
    ++outcomes_.counts.messages;
    if (receipt.sendBytes != receive.bytes) [[unlikely]]
      noteOtherSize(ends, row);
    if (keepMessages_ || receipt.received <= receipt.send.time) keep(receive, receipt);
  }

  [[gnu::noinline]] void noteOtherSize(Ends& ends, std::uint32_t row) {
    const MessageEnd& receive = ends.tables.receives[row];
    const Receipt& receipt = ends.receipts[row];
    if (receipt.sendBytes < receive.bytes &&
        slices_.job.functionOf(receive.site).starts_with("MPI_Isendrecv")) {
      outcomes_.shortReceives.push_back({ends.tables.rank, row, receive.operation, receive.site,
                                         receipt.received, receipt.sendBytes, receive.bytes});
    } else {
      ++outcomes_.counts.resized;
    }
  }

  void keep(const MessageEnd& receive, const Receipt& receipt) {
    const Moment& send = receipt.send;  // without its stamp
    const MatchedMessage message{send,
                                 receipt.sendOperation,
                                 std::min(receive.bytes, receipt.sendBytes),
                                 receive.started,
                                 receipt.received,
                                 receipt.receiver,
                                 receive.operation};
    if (keepMessages_) outcomes_.messages.push_back(message);
    if (message.received > message.send.time) return;
    outcomes_.notAfterSend.push_back(message);
    outcomes_.counts.early += message.received < message.send.time ? 1 : 0;
    outcomes_.counts.earliest = std::max(outcomes_.counts.earliest, message.send.time - message.received);
  }

  [[gnu::noinline]] void concludeWithLoss(Rank rank, const MessageEnd& receive, const Receipt& receipt) {
    if (receipt.status == Status::Lost && receive.state == State::Completed)
      outcomes_.lose({rank, receive.operation, receipt.loss, false});
    if (receipt.status != Status::Matched) return;
    if (receive.state == State::Completed) outcomes_.lose({rank, receive.operation, Loss::Unrecorded, false});
    const Loss unfinished =
        conditions_[rank].orderUnknown || receipt.untimed ? Loss::Unrecorded : Loss::Unreceived;
    outcomes_.lose({receive.peer, receipt.sendOperation,
                    receive.state == State::Freed ? Loss::Freed : unfinished, true, true,
                    receipt.send.location, rank, channelOf(receive)});
  }

  // Ends the wait for a side that will not come. That is how every channel closes, too.
  void giveUp(Ends& ends, Channels::Queue& queue) {
    const bool sendsWait = queue.sent > queue.posted;
    const RankCondition& other = conditions_[sendsWait ? ends.tables.rank : queue.channel.sender];
    const bool hidden = other.mayHide(queue.channel.series != 0);
    if (sendsWait) {
      while (other.silent() && queue.first != Channels::kNone)
        loseSend(popSend(queue), hidden ? Loss::Unrecorded : Loss::Unreceived, false);
    } else {
      // What has arrived from a rank that is paused was sent in the pause.
      while (queue.first != Channels::kNone &&
             (other.silent() || (other.paused && ends.receipts[queue.first].received >= 0)))
        loseReceive(ends, popReceive(ends, queue), hidden ? Loss::Unrecorded : Loss::Unsent);
    }
    if (other.silent()) queue.sent = queue.posted;
  }

  Slices& slices_;
  const std::vector<RankCondition>& conditions_;
  MatchOutcomes& outcomes_;
  bool keepMessages_;
  std::vector<Ends> ranks_;
  support::Mailbox<Notice> notices_;
  support::Mailbox<Reply> replies_;
  std::vector<WaitingSend> sends_;  // linked by `next`
  std::uint32_t vacant_ = Channels::kNone;
  std::size_t waiting_ = 0;
};

}  // namespace mpitap::trace
