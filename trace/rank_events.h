// Expands one rank's rows into events, and hands those to a sink. It is a template, so that a writer's code
// for each kind of event is compiled into the loop.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "trace/consistency.h"
#include "trace/match/checksum.h"
#include "trace/read/rank_reader.h"

namespace mpitap::trace {

struct StreamOptions {
  Lookahead lookahead = Lookahead::On;  // see Send and Post
  // Leaves out the operations that it lists, with their endings. Their calls stay.
  const Consistency* leaveOut = nullptr;
  std::size_t sliceCalls = 0;        // 0 takes what suits the job
  RankChecksum* checksum = nullptr;  // gets all that is read
};

// In time order, all the rank's threads merged. No file stays open, and different ranks may be read on
// different threads.
class RankEvents {
 public:
  RankEvents(const Job& job, Rank rank, const StreamOptions& options);

  // The next row, or null at the end.
  [[gnu::always_inline]] const Call* peek() { return next_ != end_ ? next_ : nextSlice(); }
  // Calls sink(time, what) for each event of that row, with the counters too for an Enter and a Leave.
  [[gnu::always_inline]] void take(const auto& sink);

  // Once at the end.
  const Remainder& remainder() const { return remainder_; }

 private:
  const Call* nextSlice();

  bool shows(OperationId operation) const { return !listsAny_ || !leaveOut_->lists(rank_, operation); }

  [[gnu::always_inline]] static Message messageOf(const MessageEnd& end) {
    return {end.operation, end.bytes,  end.communicator, end.peer,   end.localPeer,
            end.tag,       end.series, end.mode,         end.request};
  }

  [[gnu::always_inline]] static Finished ended(const Operation& row, Finished finished) {
    finished.outcome = row.state == State::Cancelled ? Outcome::Cancelled
                       : row.state == State::Freed   ? Outcome::Freed
                                                     : Outcome::Completed;
    return finished;
  }

  [[gnu::always_inline]] void start(const RankTables& tables, Time time, Entry entry, const auto& sink);
  [[gnu::always_inline]] void end(const RankTables& tables, Time time, Entry entry, const auto& sink);
  [[gnu::noinline]] void startOther(Time time, const OtherOperation& row, const auto& sink);
  [[gnu::noinline]] void endOther(Time time, const OtherOperation& row, const auto& sink);

  Rank rank_;
  LocationId firstLocation_;
  const Consistency* leaveOut_;
  bool listsAny_;
  RankChecksum* checksum_;
  std::size_t sliceCalls_;
  std::optional<RankReader> reader_;  // until the end
  const Call* next_ = nullptr;
  const Call* end_ = nullptr;
  bool collectiveShown_ = false;
  std::vector<std::vector<Time>> entered_;  // by thread, of the calls that are in several rows
  Remainder remainder_;
};

inline void RankEvents::take(const auto& sink) {
  const Call& call = *next_++;
  const RankTables& tables = reader_->tables();
  const std::span<const Entry> entries = tables.entriesOf(call);
  std::vector<Time>& entered = entered_[call.location - firstLocation_];
  if (call.has(Call::kBegins)) {
    sink(call.enter, Enter{call.site, call.depth}, tables.counters(call, Call::kCountersAtEnter));
    if (!call.has(Call::kEnds)) entered.push_back(call.enter);
  }
  for (const Entry entry : entries) {
    if (!entry.ends()) start(tables, call.enter, entry, sink);
  }
  for (const Entry entry : entries) {
    if (entry.ends()) end(tables, call.leave, entry, sink);
  }
  if (call.has(Call::kEnds)) {
    const Fold fold = tables.foldOf(call);
    sink(call.leave,
         Leave{call.site, call.depth, call.has(Call::kBegins) ? call.enter : entered.back(), fold.loopEnd,
               fold.calls, call.has(Call::kFold), call.has(Call::kUnfinished), call.has(Call::kCutShort)},
         tables.counters(call, Call::kCountersAtLeave));
    if (!call.has(Call::kBegins)) entered.pop_back();
  } else if (call.has(Call::kPhaseBegins | Call::kPhaseEnds)) {
    sink(call.enter, PhaseMark{call.site, call.has(Call::kPhaseBegins)});
  } else if (call.has(Call::kRecording)) {
    sink(call.enter, RecordingState{static_cast<Recording>(call.site)});
  }
}

inline void RankEvents::start(const RankTables& tables, Time time, Entry entry, const auto& sink) {
  if (entry.kind() == Entry::kSendStarts) {
    const MessageEnd& row = tables.sends[entry.row()];
    if (shows(row.operation)) sink(time, Send{messageOf(row), row.state == State::Cancelled});
  } else if (entry.kind() == Entry::kReceiveStarts) {
    const MessageEnd& row = tables.receives[entry.row()];
    if (!shows(row.operation)) return;
    sink(time, Post{messageOf(row), row.anySource, row.anyTag, row.state == State::Completed,
                    row.state == State::Cancelled, row.state == State::Freed});
  } else if (entry.kind() == Entry::kCollectiveStarts) {
    const CollectivePart& part = tables.collectives[entry.row()];
    collectiveShown_ = part.of.on == ObjectKind::Communicator && shows(part.collective.operation);
    if (collectiveShown_) sink(time, part.collective);
  } else if (entry.kind() == Entry::kOtherStarts) {
    startOther(time, tables.others[entry.row()], sink);
  }
}

inline void RankEvents::end(const RankTables& tables, Time time, Entry entry, const auto& sink) {
  if (entry.kind() == Entry::kSendEnds) {
    const MessageEnd& row = tables.sends[entry.row()];
    if (row.request && shows(row.operation))
      sink(time, ended(row, {.operation = row.operation, .kind = OperationKind::Send}));
  } else if (entry.kind() == Entry::kReceiveEnds) {
    const MessageEnd& row = tables.receives[entry.row()];
    if (!shows(row.operation)) return;
    if (row.state != State::Completed)
      return sink(time, ended(row, {.operation = row.operation, .kind = OperationKind::Receive}));
    Received received{messageOf(row), row.started};
    if (leaveOut_ != nullptr && !leaveOut_->trueSizes.empty()) [[unlikely]]
      received.bytes = leaveOut_->sizeOfReceive(rank_, row.operation, row.bytes);
    sink(time, received);
  } else if (entry.kind() == Entry::kCollectiveEnds) {
    const CollectivePart& part = tables.collectives[entry.row()];
    if (part.request && part.of.on == ObjectKind::Communicator && shows(part.collective.operation))
      sink(time, ended(part, {.operation = part.collective.operation,
                              .kind = OperationKind::Collective,
                              .collective = &part.collective}));
  } else {
    endOther(time, tables.others[entry.row()], sink);
  }
}

void RankEvents::startOther(Time time, const OtherOperation& row, const auto& sink) {
  std::visit(
      [&]<class What>(const What& what) {
        if constexpr (std::is_assignable_v<trace::What, What>) {
          if (collectiveShown_ || !std::is_same_v<What, PeerCounts>) sink(time, what);
        }
      },
      row.what);
}

void RankEvents::endOther(Time time, const OtherOperation& row, const auto& sink) {
  std::visit(Visitor{[&](const Created& created) { sink(time, created); },
                     [&](const Awaited& awaited) {
                       if (shows(awaited.operation)) sink(time, awaited);
                     },
                     [&](const RmaOperation& rma) {
                       sink(time, ended(row, {.operation = rma.operation,
                                              .kind = OperationKind::RmaOperation,
                                              .rma = &rma}));
                     },
                     [&](const FileAccess& access) {
                       if (access.kind > AccessKind::Write) return;
                       sink(time, ended(row, {.operation = access.operation,
                                              .bytes = row.moved,
                                              .kind = OperationKind::FileAccess,
                                              .access = &access}));
                     },
                     [](const auto&) {}},
             row.what);
}

}  // namespace mpitap::trace
