#include "trace/stream.h"

#include <algorithm>

namespace mpitap::trace {

// Makes the events of a few rows at a time.
class RankStream::Expander {
 public:
  Expander(const Job& job, Rank rank, const StreamOptions& options)
      : rank_(rank),
        firstLocation_(job.processes[rank].locations.front()),
        leaveOut_(options.leaveOut),
        // All ranks' streams may be open at once.
        sliceCalls_(options.sliceCalls != 0 ? options.sliceCalls
                                            : std::clamp<std::size_t>(16384 / job.ranks(), 16, 1024)),
        entered_(job.processes[rank].locations.size()) {
    if (job.hasJournal(rank)) reader_.emplace(job, rank, ReadOptions{.lookahead = options.lookahead});
  }

  // Empty at the end.
  std::span<const Event> expand() {
    used_ = 0;
    while (used_ == 0 && reader_) {
      if (row_ == reader_->tables().calls().size()) {
        nextSlice();
        continue;
      }
      const std::span<const Call> calls = reader_->tables().calls();
      for (; row_ < calls.size() && used_ < std::min<std::size_t>(sliceCalls_, 128); ++row_)
        expand(calls[row_]);
    }
    return {events_.data(), used_};
  }

  Remainder remainder;

 private:
  void nextSlice() {
    row_ = 0;
    if (!reader_->exhausted()) {
      reader_->read(kForever, sliceCalls_);
      return reader_->cut(kForever);
    }
    remainder = reader_->remainder();
    reader_.reset();
    RankProblems problems;
    for (const Problem& problem : std::exchange(remainder.problems, {})) problems.add(rank_, problem);
    problems.appendTo(remainder.problems);
  }

  // Events are filled where they lie. A copy made elsewhere would be written in small pieces and read back
  // in large ones, which stalls the processor.
  template <class What>
  What& add(Time time, std::span<const std::int64_t> counters = {}) {
    Event& event = events_[used_++];
    event.time = time;
    event.location = location_;
    event.rank = rank_;
    event.counters = counters;
    return *std::get_if<What>(std::construct_at(&event.what, std::in_place_type<What>));
  }

  bool shows(OperationId operation) const {
    return leaveOut_ == nullptr || !leaveOut_->lists(rank_, operation);
  }

  static void fill(Message& message, const MessageEnd& end) {
    message.operation = end.operation;
    message.bytes = end.bytes;
    message.communicator = end.communicator;
    message.peer = end.peer;
    message.localPeer = end.localPeer;
    message.tag = end.tag;
    message.series = end.series;
    message.mode = end.mode;
    message.request = end.request;
  }

  void addFinished(Time time, const Operation& row, Finished finished) {
    finished.outcome = row.state == State::Cancelled ? Outcome::Cancelled
                       : row.state == State::Freed   ? Outcome::Freed
                                                     : Outcome::Completed;
    add<Finished>(time) = finished;
  }

  void expand(const Call& call) {
    const RankTables& tables = reader_->tables();
    const std::span<const Entry> entries = tables.entriesOf(call);
    if (events_.size() < used_ + entries.size() + 2) events_.resize(used_ + entries.size() + 2);
    location_ = call.location;
    std::vector<Time>& entered = entered_[call.location - firstLocation_];
    if (call.has(Call::kBegins)) {
      add<Enter>(call.enter, tables.counters(call, Call::kCountersAtEnter)) = {call.site, call.depth};
      if (!call.has(Call::kEnds)) entered.push_back(call.enter);
    }
    for (const Entry entry : entries) {
      if (!entry.ends()) start(tables, call.enter, entry);
    }
    for (const Entry entry : entries) {
      if (entry.ends()) end(tables, call.leave, entry);
    }
    if (call.has(Call::kEnds)) {
      const Fold fold = tables.foldOf(call);
      add<Leave>(call.leave, tables.counters(call, Call::kCountersAtLeave)) = {
          call.site,
          call.depth,
          call.has(Call::kBegins) ? call.enter : entered.back(),
          fold.loopEnd,
          fold.calls,
          call.has(Call::kFold),
          call.has(Call::kUnfinished),
          call.has(Call::kCutShort)};
      if (!call.has(Call::kBegins)) entered.pop_back();
    } else if (call.has(Call::kPhaseBegins | Call::kPhaseEnds)) {
      add<PhaseMark>(call.enter) = {call.site, call.has(Call::kPhaseBegins)};
    } else if (call.has(Call::kRecording)) {
      add<RecordingState>(call.enter) = {static_cast<Recording>(call.site)};
    }
  }

  void start(const RankTables& tables, Time time, Entry entry) {
    if (entry.kind() == Entry::kSendStarts) {
      const MessageEnd& row = tables.sends[entry.row()];
      if (!shows(row.operation)) return;
      auto& send = add<Send>(time);
      fill(send, row);
      send.cancelled = row.state == State::Cancelled;
    } else if (entry.kind() == Entry::kReceiveStarts) {
      const MessageEnd& row = tables.receives[entry.row()];
      if (!shows(row.operation)) return;
      auto& post = add<Post>(time);
      fill(post, row);
      post.anySource = row.anySource;
      post.anyTag = row.anyTag;
      post.arrives = row.state == State::Completed;
      post.cancelled = row.state == State::Cancelled;
      post.freed = row.state == State::Freed;
    } else if (entry.kind() == Entry::kCollectiveStarts) {
      const CollectivePart& part = tables.collectives[entry.row()];
      collectiveShown_ = part.of.on == ObjectKind::Communicator && shows(part.collective.operation);
      if (collectiveShown_) add<Collective>(time) = part.collective;
    } else if (entry.kind() == Entry::kOtherStarts) {
      std::visit(
          [&]<class What>(const What& what) {
            if constexpr (std::is_assignable_v<trace::What, What>) {
              if (collectiveShown_ || !std::is_same_v<What, PeerCounts>) add<What>(time) = what;
            }
          },
          tables.others[entry.row()].what);
    }
  }

  void end(const RankTables& tables, Time time, Entry entry) {
    if (entry.kind() == Entry::kSendEnds) {
      const MessageEnd& row = tables.sends[entry.row()];
      if (row.request && shows(row.operation))
        addFinished(time, row, {.operation = row.operation, .kind = OperationKind::Send});
    } else if (entry.kind() == Entry::kReceiveEnds) {
      const MessageEnd& row = tables.receives[entry.row()];
      if (!shows(row.operation)) return;
      if (row.state != State::Completed)
        return addFinished(time, row, {.operation = row.operation, .kind = OperationKind::Receive});
      auto& received = add<Received>(time);
      fill(received, row);
      received.posted = row.started;
      if (leaveOut_ != nullptr && !leaveOut_->trueSizes.empty()) [[unlikely]]
        received.bytes = leaveOut_->sizeOfReceive(rank_, row.operation, row.bytes);
    } else if (entry.kind() == Entry::kCollectiveEnds) {
      const CollectivePart& part = tables.collectives[entry.row()];
      if (part.request && part.of.on == ObjectKind::Communicator && shows(part.collective.operation))
        addFinished(time, part,
                    {.operation = part.collective.operation,
                     .kind = OperationKind::Collective,
                     .collective = &part.collective});
    } else {
      endOther(time, tables.others[entry.row()]);
    }
  }

  void endOther(Time time, const OtherOperation& row) {
    std::visit(Visitor{[&](const Created& created) { add<Created>(time) = created; },
                       [&](const Awaited& awaited) {
                         if (shows(awaited.operation)) add<Awaited>(time) = awaited;
                       },
                       [&](const RmaOperation& rma) {
                         addFinished(
                             time, row,
                             {.operation = rma.operation, .kind = OperationKind::RmaOperation, .rma = &rma});
                       },
                       [&](const FileAccess& access) {
                         if (access.kind > AccessKind::Write) return;
                         addFinished(time, row,
                                     {.operation = access.operation,
                                      .bytes = row.moved,
                                      .kind = OperationKind::FileAccess,
                                      .access = &access});
                       },
                       [](const auto&) {}},
               row.what);
  }

  Rank rank_;
  LocationId firstLocation_;
  const Consistency* leaveOut_;
  std::size_t sliceCalls_;
  std::optional<RankReader> reader_;  // until the end
  std::size_t row_ = 0;
  LocationId location_ = 0;
  bool collectiveShown_ = false;
  std::vector<std::vector<Time>> entered_;  // by thread, of the calls that are in several rows
  std::vector<Event> events_;
  std::size_t used_ = 0;
};

RankStream::RankStream(const Job& job, Rank rank, const StreamOptions& options)
    : expander_(std::make_unique<Expander>(job, rank, options)) {}
RankStream::RankStream(RankStream&&) noexcept = default;
RankStream::~RankStream() = default;

const Event* RankStream::refill() {
  const std::span<const Event> events = expander_->expand();
  next_ = events.data();
  end_ = next_ + events.size();
  return events.empty() ? nullptr : next_++;
}

const Remainder& RankStream::remainder() const { return expander_->remainder; }

}  // namespace mpitap::trace
