#include "analysis/detail/page_collector.h"

#include <bit>

#include "analysis/detail/calls.h"
#include "analysis/detail/sample_blocks.h"

namespace mpitap::analysis {

using trace::Call;

PageCollector::PageCollector(const Scope& scope, Detail& detail, trace::Slices& slices)
    : scope_(scope),
      detail_(detail),
      slices_(slices),
      longestCalls_(scope.job.sites.size()),
      longestTransfers_(scope.job.sites.size()),
      shown_(scope.window.clip({scope.start, kForever})) {
  for (const trace::Location& location : scope.job.locations)
    threads_.push_back({location.rank, scope.includes(location.rank)});
  for (Rank rank = 0; scope.options.phase && rank < scope.job.ranks(); ++rank)
    gates_.emplace_back(PhaseGate(scope, rank), Visits());
}

Instance PageCollector::counted(Instance instance) const {
  instance.span = shown_.clip(instance.span);
  if (scope_.options.phase) {
    const std::vector<Span>& visits = gates_[threads_[instance.location].rank].second.spans;
    const auto later = std::ranges::lower_bound(visits, instance.span.end, {}, &Span::begin);
    instance.span = later == visits.begin() ? Span{} : std::prev(later)->clip(instance.span);
  }
  instance.instant = instance.span.clamp(instance.instant);
  return instance;
}

[[gnu::always_inline]] inline void PageCollector::offer(const Subject& subject, const Instance& instance) {
  if (!worst_.mayBeWorst(subject, instance.span.length())) return;
  if (const Instance part = counted(instance); part.span.length() > 0) worst_.offer(subject, part);
}

void PageCollector::addBlock(LocationId location, Layer layer, Span span, std::uint64_t what,
                             std::uint64_t calls) {
  span = shown_.clip(span);
  detail_.threads[location][layer].add(detail_.store, {span.begin, span.end, 0, calls, what});
}

// Nobody knows when a further thread began or ended.
void PageCollector::addAbsence(LocationId location, Span span) {
  if (location == scope_.mainThread(scope_.job.locations[location].rank)) return;
  addBlock(location, Layer::Pauses, {span.begin, std::min(span.end, threads_[location].pausedSince)}, 1);
}

void PageCollector::addCall(const trace::RankTables& tables, const Call& lastRow, Time entered,
                            std::span<const OperationRecord> operations) {
  const Span span{entered, lastRow.leave};
  for (const OperationRecord& operation : operations) {
    if (operation.kind == OperationRecord::Kind::FileAccess)
      offer(Subject::file(scope_.job.files[operation.object].path), Instance::of(lastRow.location, span));
  }
  threads_[lastRow.location].lastLeave =
      lastRow.has(Call::kUnfinished) ? kForever : std::max(lastRow.leave, tables.foldOf(lastRow).loopEnd);
  Instance& longest = longestCalls_[lastRow.site];
  if (span.length() < longest.span.length() || !touch(span, scope_.window)) return;
  if (const Instance instance = counted(Instance::of(lastRow.location, span)); instance.isWorseThan(longest))
    longest = instance;
}

// A rank may call MPI_Init after another has returned from it.
void PageCollector::addFirstCall(const Call& call) {
  if (scope_.sites.ofPath(call.site).role != model::Role::Start)
    return addAbsence(call.location, {0, call.enter});
  addBlock(call.location, Layer::Pauses, {0, call.enter}, 0);
}

void PageCollector::addMark(const Call& mark) {
  Thread& thread = threads_[mark.location];
  if (mark.has(Call::kRecording)) {
    const bool records = static_cast<trace::Recording>(mark.site) == trace::Recording::On;
    if (records) addBlock(mark.location, Layer::Pauses, {thread.pausedSince, mark.enter}, 0);
    thread.pausedSince = records ? kForever : std::min(thread.pausedSince, mark.enter);
  }
  if (gates_.empty() || !mark.has(Call::kPhaseBegins | Call::kPhaseEnds)) return;
  auto& [gate, visits] = gates_[thread.rank];
  if (!gate.take(mark)) return;
  if (gate.isOpen()) return visits.spans.push_back({mark.enter, kForever});
  visits.spans.back().end = mark.enter;
}

void PageCollector::addVisit(LocationId location, std::uint32_t phase, Span span) {
  offer(Subject::phase(phase), Instance::of(location, span, Instance::Kind::Visit, phase));
}

[[gnu::always_inline]] inline void PageCollector::offerMessage(const trace::MatchedMessage& message) {
  const LocationId from = message.send.location;
  const LocationId to = message.receiver;
  const Time sent = message.send.time;
  // Clocks may put the arrival at the send.
  const Span flight{std::min(sent, message.received - 1), std::max(sent + 1, message.received)};
  const Instance instance = threads_[to].isIncluded ? Instance{flight, message.received - 1, to, from}
                                                    : Instance{flight, sent, from, to};
  if (!threads_[instance.location].isIncluded) return;
  offer(Subject::pair(threads_[from].rank, threads_[to].rank), instance);
  offer(Subject::size(std::bit_width(message.bytes)), instance);
}

void PageCollector::offerWaits(std::span<const SingleWait> waits) {
  for (const SingleWait& wait : waits) {
    const Instance instance{wait.span(), wait.begin, wait.location, wait.cause};
    offer(Subject::wait(wait.kind, wait.site, scope_.sites.of(wait.causePath)), instance);
    offer(Subject::waitFor(threads_[wait.cause].rank, wait.site), instance);
  }
}

void PageCollector::addMatches(const trace::MatchOutcomes& outcomes, std::span<const SingleWait> waits) {
  offerWaits(waits);
  for (const trace::MatchedMessage& message : outcomes.messages) offerMessage(message);
}

void PageCollector::endFirstPass(Span run, std::span<const SingleWait> waits) {
  offerWaits(waits);
  shown_ = run;
  for (const Rank rank : slices_.ranks()) {
    for (const LocationId location : scope_.job.processes[rank].locations) {
      const Thread& thread = threads_[location];
      addBlock(location, Layer::Pauses, {thread.pausedSince, run.end}, 0);
      if (thread.pausedSince == kForever) addAbsence(location, {thread.lastLeave, run.end});
      detail_.threads[location][Layer::Pauses].close(detail_.store, mergingOf(Layer::Pauses));
      detail_.threads[location].knownUntil = std::min(thread.pausedSince, run.end);
    }
  }
}

void PageCollector::addPiece(LocationId location, const Piece& piece, std::uint64_t calls) {
  if (threads_[location].isIncluded) addBlock(location, Layer::Calls, piece.span, piece.site, calls);
}

void PageCollector::addCriticalPath(LocationId location, Span segment) {
  if (threads_[location].isIncluded) addBlock(location, Layer::CriticalPath, segment, 0, 1);
}

void PageCollector::addPass(LocationId location, const Pass& pass, Time onPath) {
  if (!threads_[location].isIncluded || !pass.counts) return;
  const Instance whole = Instance::ofPass(location, pass.span, pass.from, pass.to);
  offer(Subject::region(pass.from, pass.to), whole);
  offer(Subject::rank(threads_[location].rank), whole);
  if (onPath > 0)
    offer(Subject::regionOnPath(pass.from, pass.to),
          Instance::ofPass(location, {pass.span.end - onPath, pass.span.end}, pass.from, pass.to));
}

// A call waits first, so its transfer is its last part.
void PageCollector::offerTransfers(LocationId location) {
  forEachLongCall(detail_, location, longestTransfers_, [&](const WholeCall& call) {
    Span transfer = call.record.span();
    for (const SingleWait& wait : call.waits) transfer.begin += call.record.span().overlap(wait.span());
    if (call.record.unfinished || transfer.length() <= 0) return;
    const Instance instance = counted(Instance::of(location, transfer));
    Time& longest = longestTransfers_[call.record.path];
    longest = std::max(longest, instance.span.length());
    offer(Subject::transfer(scope_.sites.of(call.record.path)), instance);
  });
}

void PageCollector::endRank(Rank rank, Time recordedUntil, const trace::SampledCode& code,
                            const Routines& routines) {
  Time& knownUntil = detail_.threads[scope_.mainThread(rank)].knownUntil;
  knownUntil = std::min(knownUntil, recordedUntil);
  if (scope_.includes(rank))
    addSampleBlocks(scope_, code, routines, rank, shown_, detail_,
                    [this](const Subject& subject, const Instance& instance) { offer(subject, instance); });
  for (const LocationId location : scope_.job.processes[rank].locations) {
    offerTransfers(location);
    ThreadLanes& lanes = detail_.threads[location];
    // Only now, so that the first pass need not have one more lane open for each thread.
    lanes.waits.forEach(detail_.store, [&](const SingleWait& wait) {
      lanes[Layer::Waits].add(
          detail_.store, {wait.begin, wait.end, wait.outsideMpi, 1, static_cast<std::uint64_t>(wait.kind)});
    });
    for (const Layer layer :
         {Layer::Calls, Layer::Waits, Layer::CriticalPath, Layer::Samples, Layer::OtherSamples})
      lanes[layer].close(detail_.store, mergingOf(layer));
  }
}

// The longest calls were chosen before the run's end was known. They are cut there only after the choice
// among the workers, or the choice would depend on how the ranks are shared out.
void PageCollector::finish() {
  const auto parts = support::gather(slices_.group, std::move(longestCalls_));
  worst_.gather(slices_.group);
  if (!slices_.group.leads()) return;
  for (trace::SiteId path = 0; path < scope_.job.sites.size(); ++path) {
    Instance longest;
    for (const std::vector<Instance>& part : parts) {
      if (part[path].isWorseThan(longest)) longest = part[path];
    }
    longest.span = shown_.clip(longest.span);
    if (longest.span.length() == 0) continue;
    for (const Subject& subject :
         {Subject::site(scope_.sites.of(path)), Subject::callPath(scope_.sites.callPathOf(path)),
          Subject::function(scope_.job.functionOf(path))})
      worst_.offer(subject, longest);
  }
  detail_.worst = std::move(worst_);
}

}  // namespace mpitap::analysis
