#include "analysis/detail/calls.h"

#include <map>

namespace mpitap::analysis {
namespace {

void findOperations(const Detail& detail, const ThreadLanes& lanes, std::size_t most,
                    std::vector<WholeCall>& calls) {
  absl::flat_hash_map<std::uint64_t, WholeCall*> bySerial;
  std::vector<Span> enters;
  for (WholeCall& call : calls) {
    bySerial[call.record.serial] = &call;
    enters.push_back({call.record.enter, call.record.enter});
  }
  lanes.operations.forEachTouching(detail.store, SpanSet(enters), [&](const OperationRecord& record) {
    const auto found = bySerial.find(record.call);
    if (found == bySerial.end()) return;
    WholeCall& call = *found->second;
    if (call.operations.size() < most) return call.operations.push_back({record});
    ++call.operationsLeftOut;
  });
}

void findMessages(const Detail& detail, const Lane<MessageRecord>& lane, OperationRecord::Kind kind,
                  std::vector<WholeCall>& calls) {
  absl::flat_hash_map<trace::OperationId, std::optional<MessageRecord>> wanted;
  std::vector<CallOperation*> ends;
  std::vector<Span> starts;
  for (WholeCall& call : calls) {
    for (CallOperation& operation : call.operations) {
      if (operation.record.kind != kind) continue;
      wanted.try_emplace(ends.emplace_back(&operation)->record.id);
      starts.push_back({operation.record.started(), operation.record.started()});
    }
  }
  lane.forEachTouching(detail.store, SpanSet(starts), [&](const MessageRecord& message) {
    if (const auto found = wanted.find(message.operation); found != wanted.end()) found->second = message;
  });
  for (CallOperation* const end : ends) end->message = wanted[end->record.id];
}

void findCallsWaits(const Detail& detail, const ThreadLanes& lanes, std::vector<WholeCall>& calls) {
  std::vector<Span> spans;
  spans.reserve(calls.size());
  for (const WholeCall& call : calls) spans.push_back(call.record.span());
  std::vector<SingleWait> waits;
  lanes.waits.forEachTouching(detail.store, SpanSet(spans),
                              [&](const SingleWait& wait) { waits.push_back(wait); });
  std::ranges::stable_sort(waits, {}, &SingleWait::end);
  for (WholeCall& call : calls) {
    for (auto wait = std::ranges::upper_bound(waits, call.record.enter, {}, &SingleWait::end);
         wait != waits.end() && wait->begin < call.record.leave; ++wait)
      call.waits.push_back(*wait);
  }
}

// Gives each call its operations, as both lanes are read from their start.
class OperationsInTurn {
 public:
  OperationsInTurn(const Detail& detail, LocationId location)
      : store_(detail.store), chunks_(detail.threads[location].operations.chunks()) {}

  void take(const CallRecord& call, std::vector<CallOperation>& operations) {
    if (!ofOuterCalls_.empty()) [[unlikely]] {
      std::erase_if(ofOuterCalls_, [&](const OperationRecord& record) {
        if (record.call == call.serial) operations.push_back({record});
        return record.call >= call.serial;
      });
    }
    // What a call did lies before all of any call that began after it had ended.
    latest_ = std::max(latest_, call.serial);
    for (; (next_ < records_.size() || readChunk()) && records_[next_].call <= latest_; ++next_) {
      const OperationRecord& record = records_[next_];
      if (record.call == call.serial) {
        operations.emplace_back().record = record;
      } else if (call.depth > 0) {
        ofOuterCalls_.push_back(record);
      }
    }
  }

 private:
  bool readChunk() {
    if (chunks_.empty()) return false;
    records_.clear();
    next_ = 0;
    Lane<OperationRecord>::forEachIn(store_, chunks_.front(),
                                     [&](const OperationRecord& record) { records_.push_back(record); });
    chunks_ = chunks_.subspan(1);
    return true;
  }

  const ChunkStore& store_;
  std::span<const Chunk> chunks_;  // that are unread
  std::vector<OperationRecord> records_;
  std::size_t next_ = 0;
  std::uint64_t latest_ = 0;  // the highest serial so far
  std::vector<OperationRecord> ofOuterCalls_;
};

// Finds the messages of a thread's sends or receives, which come roughly in the order of time.
class MessagesInTurn {
 public:
  MessagesInTurn(const ChunkStore& store, const Lane<MessageRecord>& lane, LocationId MessageRecord::*end,
                 LocationId location)
      : store_(store), unread_(lane.chunks()), end_(end), location_(location) {
    std::ranges::stable_sort(unread_, std::greater(), [](const Chunk& chunk) { return chunk.span.begin; });
  }

  // Each is given once.
  void take(CallOperation& operation) {
    for (; !unread_.empty() && unread_.back().span.begin <= operation.record.started(); unread_.pop_back()) {
      Lane<MessageRecord>::forEachIn(store_, unread_.back(), [&](const MessageRecord& message) {
        if (message.*end_ == location_) read_.try_emplace(message.operation, message);
      });
    }
    const auto found = read_.find(operation.record.id);
    if (found == read_.end()) return;
    operation.message = found->second;
    read_.erase(found);
  }

 private:
  const ChunkStore& store_;
  std::vector<Chunk> unread_;  // the earliest last
  LocationId MessageRecord::*end_;
  LocationId location_;
  absl::flat_hash_map<trace::OperationId, MessageRecord> read_;
};

}  // namespace

std::vector<WholeCall> callsAt(const trace::Job& job, const Detail& detail, LocationId location,
                               const std::vector<Time>& instants, std::size_t mostOperations) {
  std::vector<Span> spans;
  spans.reserve(instants.size());
  for (const Time instant : instants) spans.push_back({instant, instant});
  std::map<Time, bool> taken;
  for (const Time instant : instants) taken[instant] = false;
  std::vector<WholeCall> calls;
  // Inner calls come first. One that never returned goes on for ever.
  detail.threads[location].calls.forEachTouching(detail.store, SpanSet(spans), [&](const CallRecord& call) {
    const auto end = call.unfinished ? taken.upper_bound(call.leave) : taken.lower_bound(call.leave);
    bool wanted = false;
    for (auto instant = taken.lower_bound(call.enter); instant != end; ++instant)
      wanted |= !std::exchange(instant->second, true);
    if (wanted) calls.push_back({location, call});
  });
  const RankLanes& rank = detail.ranks[job.locations[location].rank];
  findOperations(detail, detail.threads[location], mostOperations, calls);
  findMessages(detail, rank.sent, OperationRecord::Kind::Send, calls);
  findMessages(detail, rank.received, OperationRecord::Kind::Receive, calls);
  findCallsWaits(detail, detail.threads[location], calls);
  return calls;
}

void forEachCall(const trace::Job& job, const Detail& detail, LocationId location,
                 const std::function<void(const CallRecord&, std::span<const CallOperation>)>& visit) {
  using Part = OperationRecord::Part;
  const RankLanes& rank = detail.ranks[job.locations[location].rank];
  OperationsInTurn ofCalls(detail, location);
  MessagesInTurn sent(detail.store, rank.sent, &MessageRecord::from, location);
  MessagesInTurn received(detail.store, rank.received, &MessageRecord::to, location);
  std::vector<CallOperation> operations;
  for (const Chunk& chunk : detail.threads[location].calls.chunks()) {
    Lane<CallRecord>::forEachIn(detail.store, chunk, [&](const CallRecord& call) {
      operations.clear();
      ofCalls.take(call, operations);
      for (CallOperation& operation : operations) {
        const OperationRecord& record = operation.record;
        if (record.kind == OperationRecord::Kind::Send && record.part != Part::Ends) sent.take(operation);
        if (record.kind == OperationRecord::Kind::Receive && record.part != Part::Starts)
          received.take(operation);
      }
      visit(call, operations);
    });
  }
}

void forEachCallWithWaits(const Detail& detail, LocationId location,
                          const std::function<bool(const CallRecord&)>& wanted,
                          const std::function<void(const WholeCall&)>& visit) {
  constexpr std::size_t kCallsAtOnce = 16 << 10;
  std::vector<WholeCall> calls;
  const std::vector<Chunk>& chunks = detail.threads[location].calls.chunks();
  for (const Chunk& chunk : chunks) {
    Lane<CallRecord>::forEachIn(detail.store, chunk, [&](const CallRecord& call) {
      if (wanted(call)) calls.push_back({location, call});
    });
    if (calls.size() < kCallsAtOnce && &chunk != &chunks.back()) continue;
    findCallsWaits(detail, detail.threads[location], calls);
    for (const WholeCall& call : calls) visit(call);
    calls.clear();
  }
}

}  // namespace mpitap::analysis
