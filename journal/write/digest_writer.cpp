// Writes a Digest as records: the counts, then what is kept or still open in the order in which it happened.
#include <algorithm>
#include <unordered_map>

#include "journal/write/digest.h"
#include "journal/write/memory_blocks.h"

namespace mpitap::journal {

class Digest::Writer {
 public:
  // With `mostOpen`, it writes a checkpoint. The calls that it keeps leave `totals`, if there are any.
  Writer(const Digest& digest, EventWriter& events, std::optional<std::size_t> mostOpen,
         std::vector<Total>* totals = nullptr)
      : digest_(digest),
        events_(events),
        mostOpen_(mostOpen),
        totals_(totals),
        lacks_(digest.lacks_),
        kept_(digest.kept_) {}

  DigestLacks write() {
    sortOutOpenOperations();
    kept_.insert(kept_.end(), digest_.phases_.begin(), digest_.phases_.end());
    std::ranges::stable_sort(kept_, {}, [](const Kept& kept) { return kept.span.serial; });

    for (const Late& late : digest_.late_) events_.write(late.object);
    writeCounts();
    for (std::size_t i = 0; i < kept_.size(); ++i) writeKept(i);
    writeEndingsOfUnended();
    writeOpenCalls();
    return lacks_;
  }

 private:
  // What the open operations that have been sorted out add to a channel's count.
  struct Later {
    std::uint64_t kept;
    OperationId after;
  };

  // Whether an operation that began later has been counted on a channel that this one may be on.
  bool isOvertaken(OperationId id, const Channel& channel) {
    if (!channel.hasWildcard())
      return id < std::max(later_[channel].after, digest_.counts_.find(channel).after);
    const auto [entry, isNew] = later_.try_emplace(channel);
    if (!isNew) return id < entry->second.after;
    const Envelope& envelope = channel.envelope;
    for (const DigestCounts::Count& count : digest_.counts_.brief()) {
      const Channel& other = count.channel;
      const bool fits = other.kind == channel.kind && other.envelope.communicator == envelope.communicator &&
                        (envelope.peer == kAny || envelope.peer == other.envelope.peer) &&
                        (envelope.tag == kAny || envelope.tag == other.envelope.tag);
      if (fits) entry->second.after = std::max(entry->second.after, count.after);
    }
    return id < entry->second.after;
  }

  // Those that are kept take their places behind the counts. So the latest are decided first.
  void sortOutOpenOperations() {
    const std::size_t most = mostOpen_.value_or(~std::size_t{0});
    std::vector<const Operation*> open;
    for (const Operation& operation : digest_.recent_) {
      if (digest_.isOpen(operation)) open.push_back(&operation);
    }
    const std::size_t all = open.size() + digest_.longOpen_.size();
    for (auto older = digest_.longOpen_.rbegin(); older != digest_.longOpen_.rend() && open.size() < most;
         ++older)
      open.push_back(&older->second);
    std::ranges::sort(open, std::greater{}, &Operation::id);
    if (all > most) {
      open.resize(most);
      lacks_.requests = lacks_.order = true;
    }
    const std::size_t first = kept_.size();
    for (const Operation* const operation : open) sortOut(*operation);
    std::reverse(kept_.begin() + static_cast<std::ptrdiff_t>(first), kept_.end());
  }

  void sortOut(const Operation& operation) {
    const bool isCounted = !operation.isReceive();
    // It could not be taken out of a sum for its peer.
    const bool mayBeSummed = isCounted && !digest_.counts_.isWhole();
    if (operation.keepable && !mayBeSummed && !isOvertaken(operation.id, operation.channel)) {
      if (isCounted) ++later_[operation.channel].kept;
      return kept_.push_back({operation.span, startOf(operation)});
    }
    if (digest_.rules_.wereRecorded && isCounted) {
      OperationId& after = later_[operation.channel].after;
      after = std::max(after, operation.id);
    }
    const Unended unended = unendedOf(operation);
    if (operation.request) {
      kept_.push_back({operation.span, unended});
    } else {
      blocking_.push_back(unended);
    }
  }

  static KeptRecord startOf(const Operation& operation) {
    const auto mode = static_cast<Mode>(operation.detail);
    if (operation.isReceive()) return Post{operation.id, operation.channel.envelope, mode, true, false};
    if (!operation.channel.isOfMessages()) return operation.collective;
    return Send{operation.id, operation.channel.envelope, operation.number, mode, true};
  }

  Unended unendedOf(const Operation& operation) const {
    const Channel& channel = operation.channel;
    Unended unended{.id = operation.id,
                    .envelope = channel.envelope,
                    .number = operation.isReceive() ? 0 : operation.number,
                    .detail = operation.detail,
                    .kind = operation.isReceive() ? Unended::Receive : Unended::Send,
                    .request = operation.request,
                    .numbered = channel.kind >= SkippedKind::NumberedSends};
    if (channel.isOfMessages()) return unended;
    unended.kind = Unended::Collective;
    unended.envelope = {channel.envelope.communicator, operation.root};
    unended.series = static_cast<std::uint32_t>(channel.envelope.tag);
    const std::uint64_t counted = digest_.counts_.find(channel).value - keptOn(channel);
    if (!unended.numbered) unended.number = counted - std::min(counted, operation.number + 1);
    return unended;
  }

  std::uint64_t keptOn(const Channel& channel) const {
    const auto found = later_.empty() ? later_.end() : later_.find(channel);
    return found != later_.end() ? found->second.kept : 0;
  }

  void writeCounts() {
    const DigestLacks lacks =
        digest_.counts_.forEach(mostOpen_.has_value(), [this](const Channel& channel, std::uint64_t count) {
          count -= std::min(count, keptOn(channel));
          if (count != 0) events_.write(Skipped{channel.envelope, count, channel.kind});
        });
    lacks_.overflows |= lacks.overflows;
    lacks_.order |= lacks.order;
  }

  void writeKept(std::size_t index) {
    const auto& [span, record] = kept_[index];
    if (!inCall_ && !std::holds_alternative<Unended>(record) && !std::holds_alternative<PhaseMark>(record)) {
      events_.enter(span.site, span.enter);
      inCall_ = true;
      total_ = totals_ != nullptr && span.site < totals_->size() ? &(*totals_)[span.site] : &noTotal_;
      --total_->calls;
      total_->time -= span.leave - span.enter;
    }
    std::visit([this](const auto& one) { put(one); }, record);
    const bool more = index + 1 < kept_.size() && kept_[index + 1].span.serial == span.serial;
    if (!more && std::exchange(inCall_, false)) events_.leave(span.leave);
  }

  // Readers merge the threads by time, and these must come after their starts in other threads.
  void writeEndingsOfUnended() {
    const std::size_t most = mostOpen_ ? *mostOpen_ + 1 : SIZE_MAX;  // one more shows that some are left out
    const std::span own = digest_.unendedsEndings_;
    std::vector<Ending> endings;
    std::ranges::copy(own.first(std::min(own.size(), most)), std::back_inserter(endings));
    if (digest_.shared_ != nullptr)
      std::ranges::copy(digest_.shared_->offeredBy(threadOf(digest_.first_.nextOperation), most),
                        std::back_inserter(endings));
    if (mostOpen_ && endings.size() > *mostOpen_) {
      endings.resize(*mostOpen_);
      lacks_ = {lacks_.overflows | LiveState::kPeers, true, true};
    }
    if (endings.empty()) return;
    events_.write(RecordingState{digest_.time_, digest_.recordingInside()});
    for (const Ending& ending : endings) std::visit([this](const auto& one) { put(one); }, ending);
  }

  // Only a checkpoint needs the calls themselves, as the next block goes on inside them.
  void writeOpenCalls() {
    const std::span<const OpenCall> calls = digest_.openCalls();
    if (mostOpen_) events_.skipTo(digest_.nextOperation_);
    for (std::size_t depth = 1; depth <= calls.size(); ++depth) {
      const OpenCall& call = calls[depth - 1];
      if (mostOpen_) events_.enter(call.span.site, call.span.enter);
      if (!mostOpen_ && depth != calls.size()) continue;
      for (const Unended& operation : blocking_) {
        if (operation.id >= call.firstOperation &&
            (depth == calls.size() || operation.id < calls[depth].firstOperation))
          events_.write(operation);
      }
      for (const Blocked& blocked : digest_.blocked_) {
        if (blocked.depth == depth) events_.write(blocked.what);
      }
    }
  }

  void put(const Send& send) {
    events_.skipTo(send.id);
    events_.send(send.envelope, send.bytes, send.mode, true);
    total_->bytes -= send.bytes;
  }
  void put(const Post& post) {
    events_.skipTo(post.id);
    events_.post(post.envelope, post.mode, true);
  }
  void put(const Collective& collective) {
    events_.skipTo(collective.id);
    events_.write(collective);
    total_->bytes -= collective.sent + collective.received;
  }
  void put(const auto& record) { events_.write(record); }

  const Digest& digest_;
  EventWriter& events_;
  std::optional<std::size_t> mostOpen_;
  std::vector<Total>* totals_;
  DigestLacks lacks_;
  std::vector<Kept> kept_;
  std::vector<Unended> blocking_;  // the latest first
  std::unordered_map<Channel, Later, Channel::Hash> later_;
  bool inCall_ = false;
  Total noTotal_{};
  Total* total_ = &noTotal_;  // of the open call
};

Recording Digest::recordingInside() const {
  if (lacks_.order || !counts_.isWhole()) return Recording::Full;
  return rules_.wereRecorded ? Recording::Dropped : recording_;
}

DigestLacks Digest::write(EventWriter& events) const {
  if (recordingInside() != recording_) events.write(RecordingState{first_.time, recordingInside()});
  return Writer(*this, events, std::nullopt).write();
}

DigestLacks Digest::writeCheckpoint(EventWriter& events, std::size_t mostOpen) const {
  return Writer(*this, events, mostOpen).write();
}

Digest::Written Digest::writeForSegment() const {
  MemoryBlocks blocks(BlockKind::Digest, first_.sequence);
  EventWriter events(blocks, first_);
  std::vector<Total> totals = totals_;
  events.write(RecordingState{first_.time, recordingInside()});
  Written written{.lacks = Writer(*this, events, std::nullopt, &totals).write()};
  events.write(RecordingState{time_, recording_});
  events.nextBlock();
  written.blocks.assign(blocks.sealed().begin(), blocks.sealed().end());
  for (SiteId site = 0; site < totals.size(); ++site) {
    const Total& total = totals[site];
    if (total.calls != 0)
      written.totals.push_back({site, rules_.reason, total.calls, total.time, total.bytes});
  }
  return written;
}

}  // namespace mpitap::journal
