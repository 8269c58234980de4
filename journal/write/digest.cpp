#include "journal/write/digest.h"

#include <algorithm>

#include "journal/write/digest_reader.h"

namespace mpitap::journal {

namespace {

constexpr std::size_t kUnlimited = ~std::size_t{0};
constexpr std::size_t kMostLate = 128;  // so that they fit a checkpoint

// Where a window's synchronisation is counted as it begins, if it is.
std::optional<Channel> channelOfSync(const Unended& sync) {
  if (sync.kind == Unended::Collective) return seriesOf(sync.envelope.communicator, 0);
  const auto kind = static_cast<SyncKind>(sync.detail);
  if (sync.kind != Unended::WindowSync || kind < SyncKind::Post || kind > SyncKind::Complete)
    return std::nullopt;
  return Channel{SkippedKind::Epochs,
                 {sync.envelope.communicator, static_cast<std::int32_t>(sync.number), sync.detail}};
}

}  // namespace

Digest::Rules Digest::Rules::forSegments(std::uint64_t room) {
  const std::size_t channels = std::clamp<std::uint64_t>(room / 32, 512, 1 << 17);
  return {Unrecorded::Full,
          true,
          std::clamp<std::uint64_t>(room / 256, 128, 4096),
          {false, channels, 2 * channels}};
}

// The brief counts must fit a checkpoint. Where recording never resumes, no others are needed.
Digest::Rules Digest::Rules::forCounted(Unrecorded reason) {
  constexpr std::size_t kChannels = 400;
  constexpr std::size_t kPeers = 600;
  constexpr std::size_t kMostOpen = 1 << 16;
  constexpr std::size_t kLateWritten = 4096;
  if (reason == Unrecorded::Full) return {reason, false, kMostOpen, {false, kChannels, kPeers}, kLateWritten};
  if (reason == Unrecorded::Failed) return {reason, false, kMostOpen, {false, kChannels, kPeers}};
  return {reason, false, kUnlimited, {true, kChannels, kPeers}};
}

Digest::Rules Digest::Rules::forIndex() { return {Unrecorded::Full, true, kUnlimited, {true, 0, 0}}; }

Digest::Digest(const BlockHeader& first, Recording recording, const Rules& rules, SharedEndings* shared)
    : rules_(rules),
      shared_(shared),
      first_(first),
      firstCounted_(first.nextOperation),
      recording_(recording),
      time_(first.time),
      nextOperation_(first.nextOperation),
      counts_(rules.counts) {
  makeRoomForTotal(0);
}

void Digest::add(const Block& block) {
  const auto nobody = [](const auto& /*record*/) {};
  add(block, nobody);
}

void Digest::add(const std::vector<Ending>& endings) {
  for (const Ending& ending : endings) {
    std::visit(
        [&](const auto& one) {
          if (one.id < first_.nextOperation) return unendedsEndings_.push_back(ending);
          if (Operation* const operation = find(one.id)) end(one, *operation);
        },
        ending);
  }
}

void Digest::addLacks(const DigestLacks& lacks) {
  lacks_ = {lacks_.overflows | lacks.overflows, lacks_.requests || lacks.requests,
            lacks_.order || lacks.order};
}

void Digest::resume(const CountingState::Checkpoint& checkpoint, const Block& block) {
  isResumed_ = true;
  const Recording recording = recording_;
  auto noteCount = [this]<class Record>(const Record& record) {
    if constexpr (std::is_same_v<Record, Skipped>) inCheckpoint_.push_back({record.kind, record.envelope});
  };
  add(block, noteCount);
  recording_ = recording;
  firstCounted_ = checkpoint.firstCounted;
  position_ = checkpoint.position;
  addLacks(checkpoint.lacks);
  evicted_ |= checkpoint.lacks.requests;
}

void Digest::goOnAfterWriting() {
  first_.nextOperation = nextOperation_;
  counts_.clear();
  for (Operation& operation : recent_) operation.close();
  longOpen_.clear();
  kept_.clear();
  unendedsEndings_.clear();
  if (late_.size() > kMostLate) lateWritten_ += late_.size();
  late_.clear();
}

// What is kept must fit a checkpoint. And a program that never reuses a tag must not fill the memory.
bool Digest::isCrowded() const {
  constexpr std::size_t kMostKept = 128;
  // Writing makes Unended of the open requests, so it only helps against their endings if fewer are open.
  const std::size_t mostEndings = 2 * (recent_.size() + longOpen_.size());
  return kept_.size() > kMostKept || unendedsEndings_.size() > mostEndings || late_.size() > kMostLate ||
         counts_.isLarge();
}

void Digest::countOpenCalls() {
  for (const OpenCall& call : openCalls()) countCalls(call, 1);
}

std::vector<Skipped> Digest::takeCounts() {
  std::vector<Skipped> taken;
  counts_.forEach(false, [&](const Channel& channel, std::uint64_t count) {
    taken.push_back({channel.envelope, count, channel.kind});
  });
  counts_.clear();
  return taken;
}

std::vector<Skipped> Digest::wholeCountsOfObjects() const {
  std::vector<Skipped> whole;
  if ((lacks_.overflows & LiveState::kCallsLost) != 0) return whole;
  // What the checkpoint left out may have found room since, for a part of its count.
  const bool leftOut = (lacks_.overflows & LiveState::kCountsLeftOut) != 0;
  for (const auto& [channel, value, after] : counts_.brief()) {
    if (!channel.isOfMessages() && (!leftOut || std::ranges::count(inCheckpoint_, channel) != 0))
      whole.push_back({channel.envelope, value, channel.kind});
  }
  return whole;
}

std::vector<Unended> Digest::openReceives() const {
  std::vector<Unended> receives;
  const auto add = [&](const Operation& operation) {
    if (isOpen(operation) && operation.channel.kind == SkippedKind::DroppedReceives)
      receives.push_back({.id = operation.id,
                          .envelope = operation.channel.envelope,
                          .kind = Unended::Receive,
                          .request = true});
  };
  std::ranges::for_each(recent_, add);
  for (const auto& [id, operation] : longOpen_) add(operation);
  std::ranges::sort(receives, {}, &Unended::id);
  return receives;
}

std::vector<std::uint32_t> Digest::openPhases() const {
  std::vector<std::uint32_t> phases;
  phases.reserve(phases_.size());
  for (const Kept& kept : phases_) phases.push_back(std::get<PhaseMark>(kept.record).phase);
  return phases;
}

LivePosition Digest::position() const {
  LivePosition position = position_;
  if (position.latest != 0) position.state = LivePosition::AfterCall;
  if (position.polls == 0) position.since = position.latest;
  if (!isInCall()) return position;
  const CallSpan& call = call_->span;
  if (call.site != position.site) position.polls = 0;
  if (position.polls == 0) position.since = call.enter;
  return {LivePosition::InCall, call.site, position.since, std::max(position.latest, call.enter),
          position.polls};
}

Digest::Operation* Digest::find(OperationId id) {
  if (Operation& recent = recent_[id % recent_.size()]; recent.id == id) return &recent;
  const auto found = longOpen_.find(id);
  return found != longOpen_.end() ? &found->second : nullptr;
}

void Digest::forget(Operation& operation) {
  const OperationId id = operation.id;
  &operation == &recent_[id % recent_.size()] ? operation.close() : void(longOpen_.erase(id));
}

// It has been counted, unless it is a receive.
[[gnu::noinline]] void Digest::reopen(const Unended& unended) {
  const auto [id, envelope, number, series, detail, kind, request, numbered] = unended;
  if (id == kSynchronisation || id == EventWriter::kNoOperation) {
    if (isInCall()) blocked_.push_back({depth(), unended});
    call_->mustVisit = true;
    return;
  }
  Operation* operation = nullptr;
  if (kind == Unended::Send) {
    const Send send{id, envelope, number, static_cast<Mode>(detail), request};
    operation = &open(send, channelOf(send));
  } else if (kind == Unended::Receive) {
    const Post post{id, envelope, static_cast<Mode>(detail), request, false};
    operation = &open(post, channelOf(post));
  } else {
    const Collective start{.id = id,
                           .communicator = envelope.communicator,
                           .root = envelope.peer,
                           .kind = static_cast<CollectiveKind>(detail),
                           .request = request};
    operation = &open(start, numbered ? seriesOf(start.communicator, series)
                                      : Channel{SkippedKind::Collectives, {start.communicator}});
    operation->number = numbered ? number : counts_.add(operation->channel, 0) - 1 - number;
  }
  if (!request && isInCall()) call_->firstOperation = id;
}

// Without room, the oldest is taken to have ended. Another thread may indeed have ended it.
[[gnu::noinline]] void Digest::setAside(Operation& operation) {
  longOpen_.emplace(operation.id, operation);
  if (!operation.request) calls_[1].mustVisit = true;
  if (longOpen_.size() <= rules_.mostOpen) return;
  Operation& oldest = longOpen_.begin()->second;
  addLacks({.overflows = LiveState::kPeers, .order = oldest.channel.hasWildcard()});
  evicted_ = true;
  end(Finished{oldest.id, Outcome::Completed, 0}, oldest);
}

void Digest::end(const Ending& ending, Operation& operation) {
  std::visit([&](const auto& one) { Reader<false>{*this}.take(one, operation); }, ending);
  forget(operation);
}

// Of an operation that is not among the recent ones.
[[gnu::noinline]] void Digest::endOther(const Ending& ending) {
  const OperationId id = std::visit([](const auto& one) { return one.id; }, ending);
  const auto* const received = std::get_if<Received>(&ending);
  if (id == kSynchronisation && received == nullptr) return endBlocked(false);
  if (threadOf(id) != threadOf(first_.nextOperation) || id < first_.nextOperation)
    return endEarlier(ending, id);
  if (received != nullptr && isInCall()) total().bytes += received->bytes;
  if (Operation* const operation = find(id)) return end(ending, *operation);
  if (evicted_)
    addLacks({.overflows = LiveState::kPeers,
              .order = received == nullptr && decidesOrder(std::get<Finished>(ending))});
}

// Of an operation from before these blocks, or of another thread's.
[[gnu::noinline]] void Digest::endEarlier(const Ending& ending, OperationId id) {
  using Start = SharedEndings::Start;
  const std::uint32_t thread = threadOf(first_.nextOperation);
  const bool own = threadOf(id) == thread;
  const auto countBytes = [&] {
    if (const auto* const received = std::get_if<Received>(&ending)) total().bytes += received->bytes;
  };
  if (rules_.wereRecorded && (!own || kept_.size() + unendedsEndings_.size() >= rules_.mostOpen)) {
    if (isInCall()) countBytes();
    // The request will seem to be open.
    return addLacks({.overflows = LiveState::kPeers,
                     .order = std::visit([](const auto& one) { return decidesOrder(one); }, ending)});
  }
  if (!isInCall()) return unendedsEndings_.push_back(ending);
  Start start = own && id >= firstCounted_ ? Start::Written : Start::Recorded;
  if (start == Start::Recorded && shared_ != nullptr) start = shared_->offer(ending, thread);
  if (start == Start::Recorded) {
    OpenCall& outermost = calls_[1];
    outermost.mustVisit = true;
    outermost.span.leave = outermost.span.enter;
    return std::visit([&](const auto& one) { kept_.push_back({outermost.span, one}); }, ending);
  }
  if (start == Start::Written) unendedsEndings_.push_back(ending);
  countBytes();
}

// Among recorded calls, its count may be in an earlier digest, and then stands.
[[gnu::noinline]] void Digest::takeBack(const Channel& channel) {
  if (counts_.add(channel, 0) != 0) counts_.add(channel, ~std::uint64_t{0});
}

[[gnu::noinline]] void Digest::synchronise(const WindowSync& sync) {
  Unended what{
      kSynchronisation,   {sync.window, sync.target}, sync.group, 0, static_cast<std::uint8_t>(sync.kind),
      Unended::WindowSync};
  if (const std::optional<Sequence> sequence = std::exchange(sequence_, std::nullopt)) {
    what = {
        kSynchronisation, {sync.window, kNobody}, sequence->ordinal, 0, 0, Unended::Collective, false, true};
    counts_.set(*channelOfSync(what), sequence->ordinal);
  }
  if (const std::optional<Channel> channel = channelOfSync(what)) counts_.add(*channel, 1);
  reopen(what);
  if (sync.kind == SyncKind::Free) noteFreed(sync.window);
}

[[gnu::noinline]] void Digest::endBlocked(bool happened) {
  for (; !blocked_.empty() && blocked_.back().depth >= depth(); blocked_.pop_back()) {
    const Unended& what = blocked_.back().what;
    const auto kind = static_cast<SyncKind>(what.detail);
    if (const std::optional<Channel> channel = channelOfSync(what); channel && !happened) takeBack(*channel);
    if (happened && what.kind == Unended::WindowSync && kind >= SyncKind::LockShared &&
        kind <= SyncKind::Unlock)
      counts_.set({SkippedKind::Lock, what.envelope}, what.detail);
  }
}

[[gnu::noinline]] void Digest::noteCalled(SiteId site) { calledSites_.push_back(site); }

[[gnu::noinline]] void Digest::makeRoomForTotal(SiteId site) {
  totals_.resize(site + 1);
  sites_ = site + 1;
  for (OpenCall& call : calls_) call.total = &totals_[call.span.site];
}

// A request's call may be kept. A blocking operation ends here if its call is nested, or if it has been set
// aside.
void Digest::endOperations(const OpenCall& call, Ticks time) {
  constexpr OperationId kMostInCall = 1 << 24;  // the tail may have been overwritten
  if (nextOperation_ - call.firstOperation > kMostInCall) return;
  for (OperationId id = call.firstOperation; id < nextOperation_; ++id) {
    Operation* const operation = find(id);
    if (operation == nullptr) continue;
    operation->span.leave = time;
    if (!operation->request) forget(*operation);
  }
}

// Returns whether the call is kept.
bool Digest::endKept(const OpenCall& call, Ticks time) {
  auto kept = kept_.rbegin();
  for (; kept != kept_.rend() && kept->span.serial == call.span.serial; ++kept) kept->span.leave = time;
  return kept != kept_.rbegin();
}

// Returns whether the call is to be counted. Among recorded calls, only writing decides which are kept.
[[gnu::noinline]] bool Digest::visit(Ticks time) {
  OpenCall& call = *call_;
  call.mustVisit = false;
  if (!blocked_.empty()) endBlocked(true);
  endOperations(call, time);
  if (!endKept(call, time) || rules_.wereRecorded) return true;
  if (total().bytes != 0) countCalls(call, 0);  // it has also ended counted receives
  return false;
}

[[gnu::noinline]] void Digest::mark(const PhaseMark& phase) {
  const Kept kept{{++serial_, phase.time, phase.time, 0}, phase};
  time_ = phase.time;
  if (!rules_.wereRecorded) return kept_.push_back(kept);
  if (phase.phase != 0) {
    phases_.size() < rules_.mostOpen ? phases_.push_back(kept) : void(++phasesTooDeep_);
  } else if (phasesTooDeep_ != 0) {
    --phasesTooDeep_;
  } else if (!phases_.empty()) {
    phases_.pop_back();
  } else if (kept_.size() < rules_.mostOpen) {
    kept_.push_back(kept);
  }
}

// Without room, it forgets the oldest that has been freed. If all are in use, it isCrowded(), so that they go
// to the journal. Once that has had its share of them, it forgets the oldest.
[[gnu::noinline]] void Digest::describe(const LateObject& object) {
  late_.push_back({object, false});
  // A reader has room for one more block's, and a checkpoint does not tell it which have been freed.
  if (late_.size() <= kMostLate || isResumed_) return;
  auto oldest = std::ranges::find(late_, true, &Late::freed);
  if (oldest == late_.end() && lateWritten_ < rules_.mostLateWritten) return;
  if (oldest == late_.end()) oldest = late_.begin();
  const bool sumsByPeer = (counts_.briefOverflows() & LiveState::kChannels) != 0;
  const bool hadMessages = counts_.forget(oldest->object.id);
  lacks_.overflows |= LiveState::kObjects;
  if (hadMessages && (!oldest->freed || sumsByPeer)) lacks_.overflows |= LiveState::kPeers;
  late_.erase(oldest);
}

[[gnu::noinline]] void Digest::noteFreed(ObjectId object) {
  for (Late& late : late_) late.freed |= late.object.id == object;
}

}  // namespace mpitap::journal
