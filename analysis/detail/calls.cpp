#include "analysis/detail/calls.h"

#include <map>

namespace mpitap::analysis {
namespace {

void findMessages(const Detail& detail, const Lane<MessageRecord>& lane,
                  std::span<CallOperation* const> ends) {
  if (ends.empty()) return;
  // A request may be here twice, where it starts and where it ends.
  absl::flat_hash_map<trace::OperationId, CallOperation*> firsts;
  firsts.reserve(ends.size());
  std::vector<std::pair<CallOperation*, const CallOperation*>> repeated;
  std::vector<Span> starts;
  starts.reserve(ends.size());
  for (CallOperation* const end : ends) {
    if (const auto [first, isNew] = firsts.try_emplace(end->record.id, end); !isNew)
      repeated.emplace_back(end, first->second);
    starts.push_back({end->record.started(), end->record.started()});
  }
  SpanSet spans(std::move(starts));
  lane.forEachNear(detail.store, spans, [&](const MessageRecord& message) {
    if (const auto found = firsts.find(message.operation); found != firsts.end())
      found->second->message = message;
  });
  for (const auto& [end, first] : repeated) end->message = first->message;
}

// Gives sends and receives their messages, many at a time.
class MessageJoin {
 public:
  void add(std::span<CallOperation> operations) {
    for (CallOperation& operation : operations) {
      if (operation.record.kind == OperationRecord::Kind::Send) sends_.push_back(&operation);
      if (operation.record.kind == OperationRecord::Kind::Receive) receives_.push_back(&operation);
    }
  }

  void finish(const trace::Job& job, const Detail& detail, LocationId location) const {
    const RankLanes& rank = detail.ranks[job.locations[location].rank];
    findMessages(detail, rank.sent, sends_);
    findMessages(detail, rank.received, receives_);
  }

 private:
  std::vector<CallOperation*> sends_;
  std::vector<CallOperation*> receives_;
};

void findCallsWaits(const Detail& detail, const ThreadLanes& lanes, std::vector<WholeCall>& calls) {
  std::vector<Span> ofCalls;
  ofCalls.reserve(calls.size());
  for (const WholeCall& call : calls) ofCalls.push_back(call.record.span());
  SpanSet spans(std::move(ofCalls));
  std::vector<SingleWait> waits;
  lanes.waits.forEachNear(detail.store, spans, [&](const SingleWait& wait) {
    if (spans.touches(wait.span())) waits.push_back(wait);
  });
  std::ranges::stable_sort(waits, {}, &SingleWait::end);
  for (WholeCall& call : calls) {
    for (auto wait = std::ranges::upper_bound(waits, call.record.enter, {}, &SingleWait::end);
         wait != waits.end() && wait->begin < call.record.leave; ++wait)
      call.waits.push_back(*wait);
  }
}

}  // namespace

std::vector<WholeCall> callsAt(const trace::Job& job, const Detail& detail, LocationId location,
                               const std::vector<Time>& instants, std::size_t mostOperations) {
  std::vector<Span> points;
  points.reserve(instants.size());
  for (const Time instant : instants) points.push_back({instant, instant});
  SpanSet spans(std::move(points));
  std::map<Time, bool> taken;
  for (const Time instant : instants) taken[instant] = false;
  std::vector<WholeCall> calls;
  // Inner calls come first. One that never returned goes on for ever.
  const auto take = [&](const CallRecord& call, std::span<const OperationRecord> operations) {
    if (!spans.touches(call.span())) return;
    const auto end = call.unfinished ? taken.upper_bound(call.leave) : taken.lower_bound(call.leave);
    bool wanted = false;
    for (auto instant = taken.lower_bound(call.enter); instant != end; ++instant)
      wanted |= !std::exchange(instant->second, true);
    if (!wanted) return;
    WholeCall& whole = calls.emplace_back(WholeCall{location, call});
    for (const OperationRecord& operation : operations.first(std::min(operations.size(), mostOperations)))
      whole.operations.emplace_back(operation);
    whole.operationsLeftOut = operations.size() - whole.operations.size();
  };
  const ThreadLanes& lanes = detail.threads[location];
  const std::vector<Chunk>& chunks = lanes.calls.calls().chunks();
  for (std::size_t index = 0; index < chunks.size(); ++index) {
    if (spans.touches(chunks[index].span)) lanes.calls.forEachIn(detail.store, index, take);
  }
  MessageJoin join;
  for (WholeCall& call : calls) join.add(call.operations);
  join.finish(job, detail, location);
  findCallsWaits(detail, lanes, calls);
  return calls;
}

void forEachCall(const trace::Job& job, const Detail& detail, LocationId location,
                 const std::function<void(const CallRecord&, std::span<const CallOperation>)>& visit) {
  // Each join goes through the index of all messages, so a longer lane has larger batches.
  constexpr std::size_t kMostBatches = 2048;
  const CallLane& lane = detail.threads[location].calls;
  const std::size_t chunks = lane.calls().chunks().size();
  const std::size_t chunksAtOnce = std::clamp<std::size_t>(chunks / kMostBatches, 8, 128);
  std::vector<CallRecord> calls;
  std::vector<CallOperation> operations;
  for (std::size_t index = 0; index < chunks; ++index) {
    lane.forEachIn(detail.store, index, [&](const CallRecord& call, std::span<const OperationRecord> own) {
      calls.push_back(call);
      for (const OperationRecord& operation : own) operations.emplace_back(operation);
    });
    if ((index + 1) % chunksAtOnce != 0 && index + 1 != chunks) continue;
    MessageJoin join;
    join.add(operations);
    join.finish(job, detail, location);
    std::span<const CallOperation> left = operations;
    for (const CallRecord& call : calls) {
      visit(call, left.first(call.operations));
      left = left.subspan(call.operations);
    }
    calls.clear();
    operations.clear();
  }
}

void forEachLongCall(const Detail& detail, LocationId location, std::span<const Time> leastByPath,
                     const std::function<void(const WholeCall&)>& visit) {
  constexpr std::size_t kCallsAtOnce = 4 << 10;
  std::vector<WholeCall> calls;
  const std::vector<Chunk>& chunks = detail.threads[location].calls.calls().chunks();
  for (const Chunk& chunk : chunks) {
    Lane<CallRecord>::forEachIn(detail.store, chunk, [&](const CallRecord& call) {
      if (call.span().length() >= leastByPath[call.path]) calls.push_back({location, call});
    });
    if (calls.size() < kCallsAtOnce && &chunk != &chunks.back()) continue;
    findCallsWaits(detail, detail.threads[location], calls);
    for (const WholeCall& call : calls) visit(call);
    calls.clear();
  }
}

}  // namespace mpitap::analysis
