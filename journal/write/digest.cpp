#include "journal/write/digest.h"

#include <algorithm>

namespace mpitap::journal {

namespace {

constexpr std::size_t kUnlimited = ~std::size_t{0};
constexpr std::size_t kMostLate = 128;  // so that they fit a checkpoint

// Whether the start alone does not tell the operation's place on a channel.
bool decidesOrder(const Received& ending) { return ending.source != kAsPosted || ending.tag != kAsPosted; }
bool decidesOrder(const Finished& ending) {
  return ending.outcome == Outcome::Cancelled || ending.outcome == Outcome::Failed;
}

Channel channelOf(const Send& send) {
  return {send.mode == Mode::Partitioned ? SkippedKind::NumberedSends : SkippedKind::DroppedSends,
          send.envelope};
}
Channel channelOf(const Post& post) {
  return {post.mode == Mode::Partitioned ? SkippedKind::NumberedReceives : SkippedKind::DroppedReceives,
          post.envelope};
}
Channel seriesOf(ObjectId object, std::uint32_t series) {
  return {SkippedKind::Series, {object, 0, static_cast<std::int32_t>(series)}};
}

// Where a window's synchronisation is counted as it begins, if it is.
std::optional<Channel> channelOf(const Unended& sync) {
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
  return {
      Unrecorded::Full, true, std::clamp<std::uint64_t>(room / 256, 128, 4096), {false, channels, channels}};
}

// The brief counts must fit a checkpoint. Where recording never resumes, no others are needed.
Digest::Rules Digest::Rules::forCounted(Unrecorded reason) {
  constexpr std::size_t kChannels = 400;
  constexpr std::size_t kPeers = 200;
  constexpr std::size_t kMostOpen = 1 << 16;
  constexpr std::size_t kLateWritten = 4096;
  if (reason == Unrecorded::Full) return {reason, false, kMostOpen, {false, kChannels, kPeers}, kLateWritten};
  if (reason == Unrecorded::Failed) return {reason, false, kMostOpen, {false, kChannels, kPeers}};
  return {reason, false, kUnlimited, {true, kChannels, kPeers}};
}

Digest::Rules Digest::Rules::forIndex() { return {Unrecorded::Full, true, kUnlimited, {true, 0, 0}}; }

// Takes each record. The usual ones come in whole outermost calls, and have no Sequence.
template <bool IsUsual>
struct Digest::Reader {
  Digest& digest;

  static bool wantsMore() { return true; }

  [[gnu::always_inline]] OpenCall& call() const { return IsUsual ? digest.calls_[1] : *digest.call_; }
  [[gnu::always_inline]] bool isInCall() const { return IsUsual || digest.isInCall(); }
  [[gnu::always_inline]] Total& total() const { return *call().total; }
  [[gnu::always_inline]] std::optional<Sequence> takeSequence() const {
    return IsUsual ? std::nullopt : std::exchange(digest.sequence_, std::nullopt);
  }

  // The recorder nests calls less deep than there is room for.
  [[gnu::always_inline]] void operator()(const Enter& enter) const {
    if (enter.site >= digest.sites_) [[unlikely]]
      digest.makeRoomForTotal(enter.site);
    if (IsUsual) {
      digest.call_ = &digest.calls_[1];
    } else {
      const bool isNested = digest.isInCall();
      if (digest.call_ != &digest.calls_.back()) ++digest.call_;
      call().mustVisit = isNested;
    }
    call().span.serial = ++digest.serial_;
    call().span.enter = digest.time_ = enter.time;
    call().span.site = enter.site;
    call().total = &digest.totals_[enter.site];
    call().firstOperation = digest.nextOperation_;
  }
  [[gnu::always_inline]] void leave(Ticks time, std::uint64_t calls, Ticks inMpi) const {
    digest.time_ = time;
    digest.position_.site = call().span.site;
    if (!call().mustVisit || digest.visit(time)) [[likely]]
      digest.countCalls(call(), calls).time += inMpi;
    digest.call_ = &call() - 1;
    if (IsUsual || !digest.isInCall()) digest.endedCalls_ = digest.serial_;
  }
  [[gnu::always_inline]] void operator()(const Leave& end) const {
    if (!isInCall()) return;
    leave(end.time, 1, end.time - call().span.enter);
    digest.position_.latest = end.time;
    digest.position_.polls = 0;
  }
  void operator()(const CountedFold& fold) const {
    if (!digest.isInCall()) return;
    LivePosition& position = digest.position_;
    if (position.polls == 0) position.since = digest.time_;
    position.latest = std::max(position.latest, digest.time_ + fold.span);
    position.polls += fold.calls;
    leave(digest.time_, fold.calls, fold.inMpi);
  }

  [[gnu::always_inline]] void operator()(const Send& send) const {
    total().bytes += send.bytes;
    begin(send, channelOf(send), takeSequence());
  }
  [[gnu::always_inline]] void operator()(const Post& post) const {
    begin(post, channelOf(post), takeSequence());
  }
  [[gnu::always_inline]] void operator()(const Collective& collective) const {
    total().bytes += collective.sent + collective.received;
    begin(collective);
    if (collective.kind == CollectiveKind::FreeCommunicator) digest.noteFreed(collective.communicator);
  }
  [[gnu::always_inline]] void begin(const Collective& start) const {
    const std::optional<Sequence> sequence = takeSequence();
    if (!sequence) return begin(start, {SkippedKind::Collectives, {start.communicator}}, sequence);
    const Channel series = seriesOf(start.communicator, sequence->series);
    digest.counts_.set(series, sequence->ordinal);
    begin(start, series, sequence);
  }
  template <class Start>
  [[gnu::always_inline]] void begin(const Start& start, const Channel& channel,
                                    std::optional<Sequence> sequence) const {
    Operation& operation = digest.open(start, channel);
    digest.nextOperation_ = start.id + 1;
    if (start.request && digest.rules_.wereRecorded && !sequence && (IsUsual || digest.depth() == 1)) {
      operation.keepable = call().mustVisit = true;
      operation.span = {call().span.serial, call().span.enter, call().span.enter, call().span.site};
      if constexpr (std::is_same_v<Start, Collective>) operation.collective = start;
    }
    if constexpr (!std::is_same_v<Start, Post>) {
      const std::uint64_t before = digest.counts_.add(channel, 1, start.request ? 0 : start.id);
      if constexpr (std::is_same_v<Start, Collective>) operation.number = before;
    }
  }
  void operator()(const PeerCounts&) const {
    if (Operation* const collective = digest.find(digest.nextOperation_ - 1)) collective->keepable = false;
  }
  void operator()(const RmaOperation& transfer) const {
    total().bytes += transfer.sent + transfer.received;
    digest.nextOperation_ = transfer.id + 1;
  }
  void operator()(const FileAccess& access) const {
    total().bytes += access.bytes;
    if (digest.sequence_) {
      begin(Collective{
          .id = access.id, .communicator = access.file, .root = kNobody, .request = access.request});
    }
    digest.nextOperation_ = access.id + 1;
    if (access.kind == AccessKind::Close) digest.noteFreed(access.file);
  }
  void operator()(const Sequence& sequence) const { digest.sequence_ = sequence; }
  void operator()(const WindowSync& sync) const { digest.synchronise(sync); }
  void operator()(const Probe& probe) const {
    digest.reopen({.id = kSynchronisation, .envelope = probe.envelope, .kind = Unended::Probe});
  }
  void operator()(const Awaited& awaited) const { digest.awaited_.push_back(awaited.id); }

  template <class End>
  [[gnu::always_inline]] void end(const End& ending) const {
    Operation& operation = digest.recent_[ending.id % digest.recent_.size()];
    if (operation.id != ending.id) [[unlikely]]
      return digest.endOther(End(ending));
    if (std::is_same_v<End, Received> && isInCall()) total().bytes += ending.bytes;
    take(ending, operation);
    operation.close();
  }
  [[gnu::always_inline]] void operator()(const Received& received) const { end(received); }
  [[gnu::always_inline]] void operator()(const Finished& finished) const { end(finished); }

  [[gnu::always_inline]] void take(const Received& received, const Operation& operation) const {
    countReceive(operation.channel.resolvedBy(received), operation.id);
  }
  [[gnu::always_inline]] void take(const Finished& finished, const Operation& operation) const {
    const bool isReceive = operation.isReceive();
    if (decidesOrder(finished)) {
      if (!isReceive) digest.takeBack(operation.channel);
    } else if (isReceive) {
      countReceive(operation.channel, operation.id);
    } else if (digest.rules_.wereRecorded) {
      digest.counts_.add(operation.channel, 0, operation.id);
    }
  }
  // With a wildcard, it was freed before it matched.
  [[gnu::always_inline]] void countReceive(const Channel& channel, OperationId id) const {
    if (!channel.hasWildcard()) digest.counts_.add(channel, 1, id);
  }

  void operator()(const Skipped& skipped) const {
    const Channel channel{skipped.kind, skipped.envelope};
    const bool replaces = skipped.kind == SkippedKind::Series || skipped.kind == SkippedKind::Lock;
    if (replaces) digest.counts_.set(channel, 0);
    digest.counts_.add(channel, skipped.count, digest.nextOperation_);
  }
  void operator()(const Unended& unended) const { digest.reopen(unended); }
  void operator()(const LateObject& object) const { digest.describe(object); }
  void operator()(const NextOperation& next) const {
    // A call that is open has begun nothing, and its leave must not look through all that are left out.
    for (OpenCall& call : digest.calls_) call.firstOperation = next.id;
    digest.nextOperation_ = next.id;
  }
  void operator()(const PhaseMark& phase) const { digest.mark(phase); }
  void operator()(const RecordingState& state) const {
    digest.time_ = state.time;
    digest.recording_ = state.recording;
  }
  void operator()(const auto&) const {}
};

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

// The job waits for these two, so all but the rare cases are inlined.
[[gnu::noinline]] bool Digest::addUsualCalls(RecordDecoder& decoder) {
  Reader<true> reader{*this};
  return decoder.decodeUsualCalls(reader);
}

[[gnu::noinline]] bool Digest::addRecord(RecordDecoder& decoder, CounterArray& counters) {
  Reader<false> reader{*this};
  return decoder.decode(reader, counters);
}

void Digest::add(const Block& block) {
  constexpr SiteId kMostSites = 1 << 20;  // the tail may have been overwritten
  RecordDecoder decoder(block, kMostSites);
  CounterArray counters{};
  nextOperation_ = block.header().nextOperation;
  awaited_.clear();
  bool wellFormed = true;
  while (wellFormed && !decoder.atEnd())
    wellFormed = (isInCall() || addUsualCalls(decoder)) && (decoder.atEnd() || addRecord(decoder, counters));
  if (!wellFormed) addLacks({.overflows = LiveState::kPeers | LiveState::kObjects, .order = true});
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
  add(block);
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
  constexpr std::size_t kMostRows = 16'000;
  // Writing makes Unended of the open requests, so it only helps against their endings if fewer are open.
  const std::size_t mostEndings = 2 * (recent_.size() + longOpen_.size());
  return kept_.size() > kMostKept || unendedsEndings_.size() > mostEndings || late_.size() > kMostLate ||
         counts_.rows() > kMostRows;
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

// Field by field: a copy of the whole would read back in large pieces what has just been written in small
// ones.
template <class Start>
[[gnu::always_inline]] inline Digest::Operation& Digest::open(const Start& start, const Channel& channel) {
  Operation& operation = recent_[start.id % recent_.size()];
  if (isOpen(operation)) [[unlikely]]
    setAside(operation);
  operation.id = start.id;
  operation.lastCall = start.request ? ~std::uint64_t{0} : serial_;
  operation.channel.kind = channel.kind;
  operation.channel.envelope.communicator = channel.envelope.communicator;
  operation.channel.envelope.peer = channel.envelope.peer;
  operation.channel.envelope.tag = channel.envelope.tag;
  if constexpr (requires { start.mode; }) operation.detail = static_cast<std::uint8_t>(start.mode);
  if constexpr (requires { start.bytes; }) operation.number = start.bytes;
  if constexpr (requires { start.root; }) {
    operation.detail = static_cast<std::uint8_t>(start.kind);
    operation.root = start.root;
  }
  operation.request = start.request;
  operation.span.serial = serial_;
  operation.keepable = false;
  return operation;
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
    counts_.set(*channelOf(what), sequence->ordinal);
  }
  if (const std::optional<Channel> channel = channelOf(what)) counts_.add(*channel, 1);
  reopen(what);
  if (sync.kind == SyncKind::Free) noteFreed(sync.window);
}

[[gnu::noinline]] void Digest::endBlocked(bool happened) {
  for (; !blocked_.empty() && blocked_.back().depth >= depth(); blocked_.pop_back()) {
    const Unended& what = blocked_.back().what;
    const auto kind = static_cast<SyncKind>(what.detail);
    if (const std::optional<Channel> channel = channelOf(what); channel && !happened) takeBack(*channel);
    if (happened && what.kind == Unended::WindowSync && kind >= SyncKind::LockShared &&
        kind <= SyncKind::Unlock)
      counts_.set({SkippedKind::Lock, what.envelope}, what.detail);
  }
}

[[gnu::always_inline]] inline Total& Digest::countCalls(const OpenCall& call, std::uint64_t calls) {
  Total& total = *call.total;
  if (total.calls == 0) [[unlikely]]
    noteCalled(call.span.site);
  total.calls += calls;
  return total;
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
