#include "analysis/waits/stalls.h"

#include <algorithm>

namespace mpitap::analysis {
namespace {

// A call sees only so many of a peer's latest absences, which bounds what must be kept.
constexpr std::size_t kAbsencesSeen = 4;
constexpr std::size_t kMostPeers = 16;  // of a collective, or of the accesses to a window

Time timeFor(std::uint64_t bytes, Time pace) {
  return static_cast<Time>(std::min(bytes, std::uint64_t{1} << 50)) * pace;
}

bool completesAccesses(trace::SyncKind kind) {
  using enum trace::SyncKind;
  return kind == Complete || kind == Unlock || kind == Flush || kind == FlushLocal;
}

}  // namespace

Stalls::Stalls(trace::Slices& slices, GraphWriter& graph, RareDependencies& dependencies)
    : slices_(slices),
      graph_(graph),
      dependencies_(dependencies),
      questions_(slices.group),
      absences_(slices.size()) {}

void Stalls::start(const trace::OtherOperation& row, const trace::RmaOperation& operation) {
  Accesses& accesses = accesses_[{row.location, operation.window}];
  accesses.bytes += operation.sent + operation.received;
  if (accesses.targets.size() < kMostPeers && std::ranges::count(accesses.targets, operation.target) == 0)
    accesses.targets.push_back(operation.target);
}

void Stalls::end(const trace::OtherOperation& row, const trace::WindowSync& sync) {
  const auto found = accesses_.find({row.location, sync.window});
  if (found == accesses_.end()) return;
  Accesses& accesses = found->second;
  if (sync.kind == trace::SyncKind::Free) return accesses_.erase(found);
  if (!completesAccesses(sync.kind) && sync.kind != trace::SyncKind::Fence) return;
  if (sync.kind == trace::SyncKind::FlushLocal) return;  // the target may have yet to see them
  std::erase_if(accesses.targets,
                [&](Rank target) { return sync.localTarget == trace::kAny || target == targetOf(sync); });
  if (accesses.targets.empty()) accesses.bytes = 0;
}

Rank Stalls::targetOf(const trace::WindowSync& sync) const {
  const trace::Job& job = slices_.job;
  return job.groups[job.communicators[job.windows[sync.window].communicator].group][sync.localTarget];
}

void Stalls::addQuestion(Rank peer, bool oneSided, Time sendStarted, std::uint64_t bytes) {
  if (peer >= 0 && slices_.job.hasJournal(peer))
    ofCall_.push_back({.peer = peer, .oneSided = oneSided, .sendStarted = sendStarted, .bytes = bytes});
}

// Both return the bytes.
std::uint64_t Stalls::askAbout(const trace::CollectivePart& part) {
  const trace::Communicator& on = slices_.job.communicators[part.collective.communicator];
  const trace::Group& members = slices_.job.groups[on.group];
  if (part.request && !on.otherGroup && members.size() <= kMostPeers) {
    for (const Rank member : members) addQuestion(member, false);
  }
  return part.collective.sent + part.collective.received;
}

std::uint64_t Stalls::askAbout(const trace::OtherOperation& row) {
  if (const auto* const access = std::get_if<trace::RmaOperation>(&row.what)) {
    addQuestion(access->target, true);
    return access->sent + access->received;
  }
  const auto* const sync = std::get_if<trace::WindowSync>(&row.what);
  if (sync == nullptr) return row.moved;
  if (sync->localTarget != trace::kAny) addQuestion(targetOf(*sync), true);
  const auto found = accesses_.find({row.location, sync->window});
  if (found == accesses_.end() || !completesAccesses(sync->kind)) return 0;
  if (sync->localTarget == trace::kAny) {
    for (const Rank target : found->second.targets) addQuestion(target, true);
  }
  return found->second.bytes;
}

bool Stalls::ask(const trace::RankTables& tables, const trace::Call& call, Time since) {
  using trace::Entry;
  ofCall_.clear();
  std::uint64_t bytes = 0;
  for (const Entry entry : tables.entriesOf(call)) {
    if (entry.kind() == Entry::kSendEnds) {
      const trace::MessageEnd& send = tables.sends[entry.row()];
      const bool needsReceiver = send.mode == trace::Mode::Synchronous ||
                                 (send.bytes > kAlwaysSent && send.mode != trace::Mode::Buffered);
      if (needsReceiver && send.state == trace::State::Completed)
        addQuestion(send.peer, false, send.started, send.bytes);
      bytes += send.bytes;
    } else if (entry.kind() == Entry::kReceiveEnds) {
      const trace::MessageEnd& receive = tables.receives[entry.row()];
      if (receive.bytes > kAlwaysDelivered) addQuestion(receive.peer, false);
      bytes += receive.bytes;
    } else if (entry.kind() == Entry::kCollectiveEnds) {
      bytes += askAbout(tables.collectives[entry.row()]);
    } else if (entry.kind() == Entry::kOtherEnds) {
      bytes += askAbout(tables.others[entry.row()]);
    }
  }
  std::erase_if(ofCall_, [&](const Question& question) { return question.peer == tables.rank; });
  for (Question& question : ofCall_) {
    question.call = CallRow::of(tables, call);
    question.span = {since, call.leave};
    question.callsBytes = bytes;
    questions_.to(slices_.workerOf(question.peer)) = question;
  }
  return !ofCall_.empty();
}

// Bytes may also move while their peer is absent, so a stall must be longer than they can explain. Those of a
// send that the receiver has had no chance to see explain nothing.
void Stalls::answer(const Question& question) {
  const std::vector<Absence>& all = absences_[slices_.indexOf(question.peer)];
  auto absence =
      std::ranges::lower_bound(all, question.span.end, {}, [](const Absence& one) { return one.end.time; });
  for (std::size_t seen = 0; seen < kAbsencesSeen && absence != all.begin(); ++seen) {
    if ((--absence)->end.time - question.span.begin < kLeastStall) return;
    const bool unseen = question.sendStarted != kForever && absence->since <= question.sendStarted;
    if (!unseen && !question.oneSided && !absence->hasOpenOperations) continue;
    const std::uint64_t moving =
        question.callsBytes - (unseen && absence->hasOpenOperations ? question.bytes : 0);
    dependencies_.tell({question.call, WaitKind::NoProgress, Prerequisite::of(absence->end), absence->since,
                        kLeastStall + timeFor(moving, kFairPace), timeFor(question.callsBytes, kPoorPace)});
  }
}

void Stalls::answer() {
  questions_.exchange();
  questions_.forEach([this](const Question& question) { answer(question); });
  for (std::vector<Absence>& absences : absences_) {
    if (absences.size() > kAbsencesSeen) absences.erase(absences.begin(), absences.end() - kAbsencesSeen);
    for (const Absence& absence : absences) keepIfOld(graph_, slices_, absence.end);
  }
}

}  // namespace mpitap::analysis
