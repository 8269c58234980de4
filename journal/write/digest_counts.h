// How many operations each channel has had, and the like; see Skipped.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "journal/format/live_state.h"
#include "support/in_job/hashing.h"

namespace mpitap::journal {

struct Channel {
  SkippedKind kind;
  Envelope envelope;

  bool operator==(const Channel&) const = default;
  bool hasWildcard() const { return (envelope.peer | envelope.tag) < 0; }
  bool isOfMessages() const { return kind != SkippedKind::Collectives && kind < SkippedKind::Series; }
  // Of a receive, once this has arrived.
  Channel resolvedBy(const Received& arrival) const {
    return {kind,
            {envelope.communicator, envelope.peer == kAny ? arrival.source : envelope.peer,
             envelope.tag == kAny ? arrival.tag : envelope.tag}};
  }

  struct Hash {
    std::size_t operator()(const Channel& channel) const noexcept {
      const Envelope& envelope = channel.envelope;
      const std::uint64_t key =
          std::uint64_t{envelope.communicator} << 46 ^ static_cast<std::uint64_t>(envelope.peer) << 26 ^
          static_cast<std::uint64_t>(envelope.tag) << 4 ^ static_cast<unsigned>(channel.kind);
      return support::slotOf(key, 64);
    }
  };
};

// It has two forms. The whole one has every channel. The brief one has the first few, and the sums of the
// others for each peer: that does not tell the order of later messages, but still serves a stuck job.
class DigestCounts {
 public:
  struct Limits {
    std::size_t channels;  // past this, there is only the brief form
    std::size_t brief;     // channels in that
    std::size_t peers;
  };
  struct Count {
    enum Form : std::uint8_t { Whole = 1, Brief = 2 };

    Channel channel;
    std::uint32_t ofPeer;  // the place of the sum that stands for it in the brief form, or 0
    std::uint8_t forms;
    std::uint64_t value;
    OperationId after;  // the operations before this one cannot take their places behind the counted ones
  };

  explicit DigestCounts(Limits limits) : limits_(limits) { clear(); }

  // It is valid until the next call.
  Count& of(const Channel& channel) {
    const std::uint32_t place = slots_[slotOf(channel)];
    return place != 0 ? counts_[place] : addChannel(channel);
  }
  void add(Count& count, std::uint64_t change) {
    count.value += change;
    if (count.ofPeer != 0) counts_[count.ofPeer].value += change;
  }
  // With zeros if there is none.
  Count find(const Channel& channel) const {
    const std::uint32_t place = slots_[slotOf(channel)];
    return place != 0 ? counts_[place] : Count{};
  }
  std::span<const Count> all() const { return std::span(counts_).subspan(1); }
  bool isWhole() const { return !onlyBrief_; }
  std::uint32_t briefOverflows() const { return briefOverflows_; }

  void clear();
  // Returns whether it had messages.
  bool forget(ObjectId object);

  // Calls visit(channel, value) for each, and tells what those lack.
  DigestLacks forEach(bool brief, const auto& visit) const {
    if (!brief && !onlyBrief_) {
      for (const Count& count : all()) {
        if ((count.forms & Count::Whole) != 0) visit(count.channel, count.value);
      }
      return {};
    }
    for (const std::uint32_t place : brief_) visit(counts_[place].channel, counts_[place].value);
    return {.overflows = briefOverflows_, .order = briefOverflows_ != 0};
  }

 private:
  std::size_t slotOf(const Channel& channel) const {
    std::size_t slot = Channel::Hash()(channel) >> shift_;
    while (slots_[slot] != 0 && counts_[slots_[slot]].channel != channel)
      slot = (slot + 1) & (slots_.size() - 1);
    return slot;
  }
  Count& addChannel(Channel channel);
  std::uint32_t sumFor(const Channel& channel);
  std::uint32_t insert(const Count& count);
  void fillSlots(std::size_t slots);

  Limits limits_;
  std::vector<Count> counts_;         // the first takes what nothing has room for
  std::vector<std::uint32_t> slots_;  // a hash table of places in those
  int shift_ = 0;                     // leaves the high bits of a hash, which are the good ones
  std::vector<std::uint32_t> brief_;
  std::size_t sums_ = 0;
  std::uint32_t briefOverflows_ = 0;
  bool onlyBrief_ = false;
};

}  // namespace mpitap::journal
