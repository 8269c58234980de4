// The one place where a job's operations find their other sides. For each slice, every worker adds its ranks'
// calls and then exchanges; after that, the slice's ends know their partners.
//
//   Slices slices(job, workers);
//   Matching matching(slices);
//   while (matching.next()) ...
#pragma once

#include <vector>

#include "trace/match/collectives.h"
#include "trace/match/messages.h"

namespace mpitap::trace {

enum class KeepMessages : bool { No, Yes };

template <class Stamp = NoStamp>
class Matching {
 public:
  using Ends = typename MessageMatcher<Stamp>::Ends;

  explicit Matching(Slices& slices, KeepMessages keep = KeepMessages::No)
      : slices_(slices),
        conditions_(slices.job.ranks()),
        changes_(slices.group),
        messages_(slices, conditions_, outcomes_, keep == KeepMessages::Yes),
        collectives_(slices, conditions_, outcomes_) {
    outcomes_.lossesByRank.resize(conditions_.size());
    for (Rank rank = 0; rank < slices.job.ranks(); ++rank) {
      if (slices.job.hasJournal(rank)) continue;
      conditions_[rank].change(RankStatus::OrderUnknown);
      anySilentOrPaused_ = true;
    }
  }

  // Reads and matches the next slice, without stamps. Returns false after the last.
  bool next() {
    if (!beginSlice()) return false;
    for (std::size_t index = 0; index < slices_.size(); ++index) {
      Ends& ends = beginRank(index);
      ends.tables.forEachCall([&](const Call& call, std::span<const Entry> entries) {
        for (const Entry entry : entries) add(ends, call, entry);
      });
    }
    exchange();
    return true;
  }

  // The steps of next(), for those who stamp the starts on the way.
  bool beginSlice() {
    outcomes_.messages.clear();
    outcomes_.notAfterSend.clear();
    outcomes_.shortReceives.clear();
    outcomes_.lostEnds.clear();
    outcomes_.lostParts.clear();
    return slices_.next(messages_.waiting() + collectives_.waiting());
  }

  // For a loop that is at the rank at `index`.
  [[gnu::always_inline]] void prefetchAfter(std::size_t index) {
    if (slices_.fitsCaches() || index + 2 >= slices_.size()) return;
    support::prefetch(&slices_[index + 2]);
    const Ends& next = messages_[index + 1];
    next.tables.prefetch();
    support::prefetch(std::span(next.receipts));
    support::prefetch(std::span(next.posts));
  }

  Ends& beginRank(std::size_t index) {
    prefetchAfter(index);
    messages_.beginSlice(messages_[index]);
    return messages_[index];
  }

  [[gnu::always_inline]] void add(Ends& ends, const Call& call, Entry entry, const auto& stampNow) {
    const Entry::Kind kind = entry.kind();
    if (kind == Entry::kSendStarts) return messages_.startSend(ends, entry.row(), stampNow());
    if (kind == Entry::kReceiveStarts) return messages_.startReceive(ends, entry.row(), stampNow());
    if (kind == Entry::kReceiveEnds) return messages_.endReceive(ends, entry.row(), call);
    if (kind != Entry::kSendEnds) addOther(ends, call, entry, stampNow());
  }
  [[gnu::always_inline]] void add(Ends& ends, const Call& call, Entry entry) {
    add(ends, call, entry, [] { return Stamp{}; });
  }

  void exchange() {
    bool changed = false;
    changes_.exchange();
    changes_.forEach([&](const Change& change) {
      conditions_[change.rank] = change.condition;
      changed = anySilentOrPaused_ = true;
    });
    messages_.exchange(anySilentOrPaused_);
    for (const ShortReceive& receive : outcomes_.shortReceives)
      slices_[slices_.indexOf(receive.rank)].receives[receive.row].bytes = receive.bytes;
    collectives_.exchange(changed);
  }

  // What the slice has brought, at this worker: the messages that its ranks received, and the collectives
  // that it keeps.
  const MatchOutcomes& outcomes() const { return outcomes_; }
  void forEachCollective(const auto& visit) const { collectives_.forEachActive(visit); }

  // The send of a receive, and its id; or null and 0.
  const Start<Stamp>* sendOf(std::size_t index, std::uint32_t receive) {
    const auto& receipt = messages_[index].receipts[receive];
    return receipt.status == MessageMatcher<Stamp>::Status::Matched ? &receipt.send : nullptr;
  }
  std::uint64_t messageIdOf(std::size_t index, std::uint32_t receive) {
    const Start<Stamp>* const send = sendOf(index, receive);
    return send != nullptr
               ? messageId(slices_.job, send->location, messages_[index].receipts[receive].sendOperation)
               : 0;
  }
  // With stamps: the receive that a send may have had to wait for. It has not happened if there is none.
  const Start<Stamp>& receiveOf(std::size_t index, std::uint32_t send) {
    return messages_[index].posts[send];
  }

  // Calls `visit` with the starts, from this slice or earlier ones, that later slices may still show.
  void forEachKeptStart(const auto& visit) const {
    messages_.forEachKeptStart(visit);
    collectives_.forEachKeptStart(visit);
  }

  // Of the whole job, at every worker.
  MatchSummary finish() { return summarise(slices_, outcomes_); }

 private:
  struct Change {
    Rank rank;
    RankCondition condition;
  };

  [[gnu::noinline]] void addOther(Ends& ends, const Call& call, Entry entry, const Stamp& stamp) {
    const RankTables& tables = ends.tables;
    switch (entry.kind()) {
      case Entry::kCollectiveStarts: return collectives_.arrive(tables, entry.row(), stamp);
      case Entry::kCollectiveEnds: return collectives_.depart(tables, entry.row(), call);
      case Entry::kUnrecordedReceive:
        if (const MessageEnd& end = tables.receives[entry.row()]; end.state != State::Cancelled)
          messages_.skip(ends, {1, end.communicator, end.peer, end.tag, end.series, false});
        return;
      case Entry::kSkipped:
        if (const auto* const skipped = std::get_if<SkippedMessages>(&tables.others[entry.row()].what))
          return messages_.skip(ends, *skipped);
        if (const auto* const skipped = std::get_if<SkippedCollectives>(&tables.others[entry.row()].what))
          collectives_.skip(tables.rank, *skipped);
        return;
      case Entry::kStatus:
        if (static_cast<RankStatus>(entry.row()) == RankStatus::Ended) messages_.endRank(ends, call);
        conditions_[tables.rank].change(static_cast<RankStatus>(entry.row()));
        return changes_.toAll({tables.rank, conditions_[tables.rank]});
      default: return;
    }
  }

  Slices& slices_;
  std::vector<RankCondition> conditions_;  // by rank; those of other workers' ranks as of the last exchange
  bool anySilentOrPaused_ = false;
  MatchOutcomes outcomes_;
  support::Mailbox<Change> changes_;
  MessageMatcher<Stamp> messages_;
  CollectiveMatcher<Stamp> collectives_;
};

}  // namespace mpitap::trace
