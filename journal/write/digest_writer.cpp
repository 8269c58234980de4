// Writes a Digest as the records of a pause: a mark, the counts, the calls that are kept, and a mark.
#include <algorithm>
#include <new>
#include <tuple>

#include "journal/format/live_state.h"
#include "journal/write/digest.h"

namespace mpitap::journal {

class Digest::Writer final : BlockSource {
 public:
  explicit Writer(const Digest& digest)
      : digest_(digest),
        counts_(digest.counts_),
        totals_(digest.totals_),
        kept_(digest.endings_),
        events_(*this, threadOf(digest.first_.nextOperation)) {
    counts_.lately = {};
  }

  Written write() {
    sortOutOpenOperations();
    kept_.insert(kept_.end(), digest_.phases_.begin(), digest_.phases_.end());
    std::ranges::stable_sort(kept_, {}, [](const Kept& kept) { return kept.occasion.serial; });

    events_.skipTo(digest_.first_.nextOperation);
    events_.write(
        RecordingState{digest_.first_.time, counts_.orderLost ? Recording::Full : Recording::Dropped});
    writeCounts();
    for (std::size_t i = 0; i < kept_.size(); ++i) writeKept(i);
    events_.write(RecordingState{digest_.time_, digest_.recording_});
    events_.nextBlock();

    for (SiteId site = 0; site < totals_.size(); ++site) {
      const Total& total = totals_[site];
      if (total.calls != 0)
        written_.totals.push_back({site, Unrecorded::Full, total.calls, total.time, total.bytes});
    }
    written_.overflows = counts_.overflows;
    written_.orderLost = counts_.orderLost;
    return std::move(written_);
  }

 private:
  BlockHeader& nextBlock(Ticks time, OperationId nextOperation, std::uint16_t openCalls) override {
    const auto& sealed = *reinterpret_cast<const BlockHeader*>(open_.data());
    if (sealed.size != 0)
      written_.blocks.insert(written_.blocks.end(), open_.data(),
                             open_.data() + paddedBlockSize(sealed.size));
    return *new (open_.data()) BlockHeader{0, kBlockMagic, digest_.first_.sequence, time, nextOperation,
                                           0, openCalls,   BlockKind::Digest,       0};
  }

  // Whether an operation that began later has been counted on a channel that this one may be on.
  bool isOvertaken(OperationId id, const Channel& channel) {
    const Envelope& envelope = channel.envelope;
    if ((envelope.peer | envelope.tag) >= 0) {
      const auto found = counts_.byChannel.find(channel);
      return found != counts_.byChannel.end() && id < found->second.after;
    }
    const auto [entry, isNew] = afterByWildcard_.try_emplace(channel);
    if (!isNew) return id < entry->second;
    for (const auto& [other, count] : counts_.byChannel) {
      const bool fits = other.kind == channel.kind && other.envelope.communicator == envelope.communicator &&
                        (envelope.peer == kAny || envelope.peer == other.envelope.peer) &&
                        (envelope.tag == kAny || envelope.tag == other.envelope.tag);
      if (fits) entry->second = std::max(entry->second, count.after);
    }
    return id < entry->second;
  }

  // Those that are kept take their places behind the counts. So the others are counted first, the latest
  // first.
  void sortOutOpenOperations() {
    std::vector<const Operation*> open;
    for (const auto& [id, operation] : digest_.longOpen_) open.push_back(&operation);
    for (const Operation& operation : digest_.recent_) {
      if (operation.id != EventWriter::kNoOperation) open.push_back(&operation);
    }
    std::ranges::sort(open, std::greater{}, &Operation::id);
    const std::size_t first = kept_.size();
    for (const Operation* const operation : open) sortOut(*operation);
    std::reverse(kept_.begin() + static_cast<std::ptrdiff_t>(first), kept_.end());
  }

  void sortOut(const Operation& operation) {
    const Channel& channel = operation.channel;
    const auto* const post = std::get_if<Post>(&operation.start);
    if (operation.wasPaused || (operation.keepable && !isOvertaken(operation.id, channel)))
      return std::visit(
          [&](const auto& start) {
            kept_.push_back({operation.occasion, start});
          },
          operation.start);
    written_.hasUnlisted = true;
    if (operation.numbered || (channel.envelope.peer | channel.envelope.tag) >= 0) {
      if (!operation.keepable) afterByWildcard_.clear();
      return count(counts_, operation, channel);
    }
    // Its ending will tell its channel.
    kept_.push_back({operation.occasion, Post{operation.id, post->envelope, post->mode, true, true}});
    counts_.overflows |= LiveState::kPeers;
  }

  void writeCounts() {
    for (const auto& [channel, count] : counts_.byChannel) {
      const SkippedKind dropped = channel.kind == SkippedKind::Sends      ? SkippedKind::DroppedSends
                                  : channel.kind == SkippedKind::Receives ? SkippedKind::DroppedReceives
                                                                          : channel.kind;
      if (count.dropped != 0) events_.write(Skipped{channel.envelope, count.dropped, dropped});
      if (count.paused != 0 && channel.envelope.tag != kAny)
        events_.write(Skipped{channel.envelope, count.paused, channel.kind});
    }
  }

  static bool needsCall(const KeptRecord& record) {
    const auto* const post = std::get_if<Post>(&record);
    return post != nullptr ? !post->unrecorded : !std::holds_alternative<PhaseMark>(record);
  }

  // A call that is kept leaves the totals.
  void writeKept(std::size_t index) {
    const auto& [occasion, record] = kept_[index];
    if (events_.openCalls() == 0 && needsCall(record) && occasion.site < totals_.size()) {
      events_.enter(occasion.site, occasion.enter);
      total_ = &totals_[occasion.site];
      --total_->calls;
      total_->time -= occasion.leave - occasion.enter;
    }
    if (events_.openCalls() != 0 || !needsCall(record))
      std::visit([this](const auto& one) { put(one); }, record);
    const bool more = index + 1 < kept_.size() && kept_[index + 1].occasion.serial == occasion.serial;
    if (events_.openCalls() != 0 && !more) events_.leave(occasion.leave);
  }

  void put(const Send& send) {
    events_.skipTo(send.id);
    events_.send(send.envelope, send.bytes, send.mode, true);
    total_->bytes -= send.bytes;
  }
  void put(const Post& post) {
    events_.skipTo(post.id);
    post.unrecorded ? events_.unrecordedPost(post.envelope, post.mode)
                    : events_.post(post.envelope, post.mode, true);
  }
  void put(const Collective& collective) {
    events_.skipTo(collective.id);
    events_.write(collective);
    total_->bytes -= collective.sent + collective.received;
  }
  void put(const auto& record) { events_.write(record); }

  const Digest& digest_;
  Counts counts_;
  std::unordered_map<Channel, OperationId, ChannelHash> afterByWildcard_;
  std::vector<Total> totals_;
  Total* total_ = nullptr;  // of the open call
  std::vector<Kept> kept_;
  Written written_;
  std::vector<std::byte> open_ = std::vector<std::byte>(kBlockSize);
  EventWriter events_;
};

Digest::Written Digest::write() const { return Writer(*this).write(); }

}  // namespace mpitap::journal
