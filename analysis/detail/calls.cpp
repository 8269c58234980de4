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

void makeWhole(const trace::Job& job, const Detail& detail, LocationId location, std::size_t mostOperations,
               std::vector<WholeCall>& calls) {
  const RankLanes& rank = detail.ranks[job.locations[location].rank];
  findOperations(detail, detail.threads[location], mostOperations, calls);
  findMessages(detail, rank.sent, OperationRecord::Kind::Send, calls);
  findMessages(detail, rank.received, OperationRecord::Kind::Receive, calls);
  findCallsWaits(detail, detail.threads[location], calls);
}

// Hands on the calls that are `wanted`, some thousands at a time.
void forEachBatch(const Detail& detail, LocationId location, const auto& wanted, const auto& take) {
  constexpr std::size_t kCallsAtOnce = 16 << 10;
  std::vector<WholeCall> calls;
  const std::vector<Chunk>& chunks = detail.threads[location].calls.chunks();
  for (const Chunk& chunk : chunks) {
    Lane<CallRecord>::forEachIn(detail.store, chunk, [&](const CallRecord& call) {
      if (wanted(call)) calls.push_back({location, call});
    });
    if (calls.size() < kCallsAtOnce && &chunk != &chunks.back()) continue;
    take(calls);
    calls.clear();
  }
}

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
  makeWhole(job, detail, location, mostOperations, calls);
  return calls;
}

void forEachWholeCall(const trace::Job& job, const Detail& detail, LocationId location,
                      const std::function<void(const WholeCall&)>& visit) {
  const auto any = [](const CallRecord&) { return true; };
  forEachBatch(detail, location, any, [&](std::vector<WholeCall>& calls) {
    makeWhole(job, detail, location, SIZE_MAX, calls);
    for (const WholeCall& call : calls) visit(call);
  });
}

void forEachCallWithWaits(const Detail& detail, LocationId location,
                          const std::function<bool(const CallRecord&)>& wanted,
                          const std::function<void(const WholeCall&)>& visit) {
  forEachBatch(detail, location, wanted, [&](std::vector<WholeCall>& calls) {
    findCallsWaits(detail, detail.threads[location], calls);
    for (const WholeCall& call : calls) visit(call);
  });
}

}  // namespace mpitap::analysis
