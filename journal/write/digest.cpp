#include "journal/write/digest.h"

#include <algorithm>

#include "journal/format/live_state.h"
#include "support/in_job/hashing.h"

namespace mpitap::journal {

namespace {

// Whether the start alone does not tell the operation's place on a channel.
bool decidesOrder(const Received& ending) { return ending.source != kAsPosted || ending.tag != kAsPosted; }
bool decidesOrder(const Finished& ending) {
  return ending.outcome == Outcome::Cancelled || ending.outcome == Outcome::Failed;
}

}  // namespace

// Takes each record.
struct Digest::Reader {
  Digest& digest;

  static bool wantsMore() { return true; }

  void operator()(const Enter& enter) const {
    digest.calls_.push_back({{++digest.serial_, enter.time, enter.time, enter.site}, digest.nextOperation_});
    digest.time_ = enter.time;
  }
  void operator()(const Leave& leave) const {
    if (!digest.calls_.empty()) digest.leave(leave.time, 1, leave.time - digest.calls_.back().occasion.enter);
  }
  void operator()(const CountedFold& fold) const {
    if (!digest.calls_.empty()) digest.leave(digest.time_, fold.calls, fold.inMpi);
  }

  void operator()(const Send& send) const {
    digest.total().bytes += send.bytes;
    if (send.mode == Mode::Partitioned) digest.counts_.overflows |= LiveState::kPeers;
    digest.begin(send);
  }
  void operator()(const Post& post) const {
    if (post.mode == Mode::Partitioned) digest.counts_.overflows |= LiveState::kPeers;
    digest.begin(post);
  }
  void operator()(const Collective& collective) const {
    digest.total().bytes += collective.sent + collective.received;
    digest.begin(collective);
  }
  void operator()(const PeerCounts&) const {
    if (Operation* const collective = digest.find(digest.nextOperation_ - 1)) collective->keepable = false;
  }
  void operator()(const RmaOperation& transfer) const {
    passOver(transfer.id, transfer.sent + transfer.received);
  }
  void operator()(const FileAccess& access) const { passOver(access.id, access.bytes); }
  void operator()(const Sequence&) const {
    digest.numbered_ = true;
    digest.counts_.overflows |= LiveState::kNumbered;
  }
  void operator()(const WindowSync&) const {
    digest.numbered_ = false;
    digest.counts_.overflows |= LiveState::kNumbered;
  }

  void operator()(const Received& received) const {
    Operation* const operation = digest.end(received);
    if (received.id >= digest.first_.nextOperation) digest.total().bytes += received.bytes;
    if (operation == nullptr) return;
    Channel channel = operation->channel;
    if (channel.envelope.peer == kAny) channel.envelope.peer = received.source;
    if (channel.envelope.tag == kAny) channel.envelope.tag = received.tag;
    count(digest.counts_, *operation, channel);
    digest.forget(*operation);
  }
  void operator()(const Finished& finished) const {
    if (finished.id == kSynchronisation) return;
    const bool happened = finished.outcome == Outcome::Completed || finished.outcome == Outcome::Freed;
    Operation* const operation = digest.end(finished);
    if (operation == nullptr) return void(digest.counts_.orderLost |= !happened && digest.evicted_);
    if (happened) count(digest.counts_, *operation, operation->channel);
    digest.forget(*operation);
  }

  void operator()(const Skipped& skipped) const {
    if (Count* const count = digest.counts_.of({skipped.kind, skipped.envelope})) {
      count->paused += skipped.count;
      count->after = digest.nextOperation_;
    }
  }
  void operator()(const PhaseMark& phase) const { digest.mark(phase); }
  void operator()(const RecordingState& state) const {
    digest.time_ = state.time;
    digest.recording_ = state.recording;
  }
  void operator()(const auto&) const {}

  void passOver(OperationId id, std::uint64_t bytes) const {
    digest.total().bytes += bytes;
    digest.nextOperation_ = id + 1;
    digest.numbered_ = false;
  }
};

Digest::Digest(const BlockHeader& first, Recording recording, std::uint64_t room)
    : first_(first),
      mostKept_(std::clamp<std::uint64_t>(room / 256, 128, 4096)),
      recording_(recording),
      time_(first.time),
      nextOperation_(first.nextOperation),
      counts_{.most = std::clamp<std::uint64_t>(room / 32, 512, 1 << 17)} {}

// The job waits for this, so all but the rare cases are inlined.
[[gnu::flatten]] void Digest::add(const Block& block) {
  constexpr SiteId kMostSites = 1 << 20;  // the tail may have been overwritten
  RecordDecoder decoder(block, kMostSites);
  CounterArray counters{};
  Reader reader{*this};
  bool wellFormed = true;
  while (wellFormed && !decoder.atEnd())
    wellFormed = decoder.decodeUsualCalls(reader) && (decoder.atEnd() || decoder.decode(reader, counters));
  counts_.orderLost |= !wellFormed;
}

std::size_t Digest::ChannelHash::operator()(const Channel& channel) const noexcept {
  const Envelope& envelope = channel.envelope;
  return support::mixed(
      std::uint64_t{envelope.communicator} << 8 | static_cast<unsigned>(channel.kind),
      static_cast<std::uint64_t>(envelope.peer) << 32 ^ static_cast<std::uint32_t>(envelope.tag));
}

// Without room for more channels the order is lost, but a stuck job still needs the counts by peer.
[[gnu::noinline]] Digest::Count* Digest::Counts::findOrAdd(Channel channel) {
  if (const auto known = byChannel.find(channel); known != byChannel.end()) return &known->second;
  if (byChannel.size() < most) return &byChannel[channel];
  orderLost = true;
  overflows |= LiveState::kChannels;
  if (channel.kind != SkippedKind::Collectives) channel.envelope.tag = kAny;
  if (byChannel.size() < 2 * most || byChannel.contains(channel)) return &byChannel[channel];
  overflows |= LiveState::kPeers | LiveState::kObjects;
  return nullptr;
}

Digest::Count* Digest::Counts::of(const Channel& channel) {
  auto& [known, count] = lately[ChannelHash()(channel) % lately.size()];
  if (count == nullptr || known != channel) [[unlikely]] {
    known = channel;
    count = findOrAdd(channel);
  }
  return count;
}

void Digest::count(Counts& counts, const Operation& operation, const Channel& channel) {
  if (operation.numbered || (channel.envelope.peer | channel.envelope.tag) < 0) return;
  Count* const count = counts.of(channel);
  if (count == nullptr) return;
  ++(operation.wasPaused ? count->paused : count->dropped);
  count->after = std::max(count->after, operation.id);
}

Digest::Operation* Digest::find(OperationId id) {
  Operation& recent = recent_[id % recent_.size()];
  return recent.id == id ? &recent : findLongOpen(id);
}

[[gnu::noinline]] Digest::Operation* Digest::findLongOpen(OperationId id) {
  const auto found = longOpen_.find(id);
  return found != longOpen_.end() ? &found->second : nullptr;
}

void Digest::forget(Operation& operation) {
  const OperationId id = std::exchange(operation.id, EventWriter::kNoOperation);
  if (&operation != &recent_[id % recent_.size()]) forgetLongOpen(id);
}

[[gnu::noinline]] void Digest::forgetLongOpen(OperationId id) { longOpen_.erase(id); }

void Digest::begin(const auto& start) {
  Operation& operation = recent_[start.id % recent_.size()];
  if (operation.id != EventWriter::kNoOperation) [[unlikely]]
    setAside(operation);
  operation.id = start.id;
  operation.start = start;
  operation.channel = channelOf(start);
  operation.wasPaused = false;
  if constexpr (requires { start.unrecorded; }) operation.wasPaused = start.unrecorded;
  operation.occasion = calls_.empty() ? Occasion{++serial_, time_, time_, 0} : calls_.front().occasion;
  operation.request = start.request;
  operation.numbered = std::exchange(numbered_, false);
  operation.keepable = !operation.numbered && calls_.size() <= 1;
  nextOperation_ = start.id + 1;
}

// Without room, the oldest is taken to have ended. Another thread may indeed have ended it.
[[gnu::noinline]] void Digest::setAside(Operation& operation) {
  longOpen_.emplace(operation.id, operation);
  if (longOpen_.size() <= mostKept_) return;
  const Operation& oldest = longOpen_.begin()->second;
  const Channel channel = oldest.channel;
  count(counts_, oldest, channel);
  counts_.orderLost |= (channel.envelope.peer | channel.envelope.tag) < 0;
  counts_.overflows |= LiveState::kPeers;
  evicted_ = true;
  longOpen_.erase(longOpen_.begin());
}

// Returns the operation, if it began in these blocks and is still known.
Digest::Operation* Digest::end(const auto& ending) {
  const bool own = threadOf(ending.id) == threadOf(first_.nextOperation);
  if (own && ending.id >= first_.nextOperation) [[likely]]
    return find(ending.id);
  if (own && !calls_.empty() && endings_.size() < mostKept_) {
    endings_.push_back({calls_.front().occasion, ending});
  } else {
    counts_.overflows |= LiveState::kPeers;  // the request will seem to be open
    counts_.orderLost |= decidesOrder(ending);
  }
  return nullptr;
}

Total& Digest::total() {
  const SiteId site = calls_.empty() ? 0 : calls_.back().occasion.site;
  if (site >= totals_.size()) [[unlikely]]
    totals_.resize(site + 1);
  return totals_[site];
}

void Digest::leave(Ticks time, std::uint64_t calls, Ticks inMpi) {
  Total& own = total();
  own.calls += calls;
  own.time += inMpi;
  const OpenCall call = calls_.back();
  calls_.pop_back();
  time_ = time;
  for (OperationId id = call.firstOperation; id < nextOperation_; ++id) {
    Operation* const operation = find(id);
    if (operation == nullptr) continue;
    operation->occasion.leave = time;
    if (operation->request) continue;
    count(counts_, *operation, operation->channel);
    forget(*operation);
  }
  for (auto kept = endings_.rbegin();
       kept != endings_.rend() && kept->occasion.serial == call.occasion.serial; ++kept)
    kept->occasion.leave = time;
}

[[gnu::noinline]] void Digest::mark(const PhaseMark& phase) {
  const Kept kept{{++serial_, phase.time, phase.time, 0}, phase};
  time_ = phase.time;
  if (phase.phase != 0) {
    phases_.size() < mostKept_ ? phases_.push_back(kept) : void(++phasesTooDeep_);
  } else if (phasesTooDeep_ != 0) {
    --phasesTooDeep_;
  } else if (!phases_.empty()) {
    phases_.pop_back();
  } else if (endings_.size() < mostKept_) {
    endings_.push_back(kept);
  }
}

}  // namespace mpitap::journal
