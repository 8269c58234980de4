// How many operations each channel has had, and the like; see Skipped.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "journal/format/live_state.h"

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

  // The factors are the fractions of the golden ratio and of the roots of 2, 3 and 7. So the high bits of
  // consecutive tags, peers or communicators are spread evenly.
  struct Hash {
    std::uint32_t operator()(const Channel& channel) const noexcept {
      const auto [communicator, peer, tag] = channel.envelope;
      return static_cast<std::uint32_t>(tag) * 0x9e3779b9U + static_cast<std::uint32_t>(peer) * 0x6a09e667U +
             communicator * 0xbb67ae85U + static_cast<std::uint32_t>(channel.kind) * 0xa54ff53bU;
    }
  };
};

// A hash table of entries that have a `channel`. They keep their places, which count from 1.
template <class Entry>
class ChannelTable {
 public:
  ChannelTable() { clear(); }

  // 0 if there is none.
  [[gnu::always_inline]] std::uint32_t placeOf(const Channel& channel) const {
    return slots_[slotOf(channel)];
  }
  // The one at 0 belongs to no channel, and may be written to.
  Entry& operator[](std::uint32_t place) { return entries_[place]; }
  const Entry& operator[](std::uint32_t place) const { return entries_[place]; }
  std::span<const Entry> all() const { return std::span(entries_).subspan(1); }

  [[gnu::noinline]] std::uint32_t insert(const Entry& entry) {
    entries_.push_back(entry);
    const auto place = static_cast<std::uint32_t>(entries_.size() - 1);
    if (slotsFor(place) > slots_.size()) fillSlots(slotsFor(place));
    return slots_[slotOf(entry.channel)] = place;
  }

  void reserve(std::size_t entries) { entries_.reserve(entries); }

  // The next calls may well have as many channels.
  void clear() {
    const std::size_t slots = slotsFor(entries_.size());
    entries_.assign(1, {});
    fillSlots(slots);
  }

 private:
  // Each collision is a mispredicted branch, so most slots stay empty.
  static std::size_t slotsFor(std::size_t entries) {
    return std::bit_ceil(3 * std::max<std::size_t>(entries, 64));
  }
  [[gnu::always_inline]] std::size_t slotOf(const Channel& channel) const {
    std::size_t slot = Channel::Hash()(channel) >> shift_;
    while (slots_[slot] != 0 && entries_[slots_[slot]].channel != channel) [[unlikely]] {
        slot = (slot + 1) & (slots_.size() - 1);
      }
    return slot;
  }
  void fillSlots(std::size_t slots) {
    slots_.assign(slots, 0);
    shift_ = std::countl_zero(static_cast<std::uint32_t>(slots - 1));
    for (std::uint32_t place = 1; place < entries_.size(); ++place)
      slots_[slotOf(entries_[place].channel)] = place;
  }

  std::vector<Entry> entries_;
  std::vector<std::uint32_t> slots_;
  int shift_ = 0;  // leaves the high bits of a hash, which are the good ones
};

// It has two forms. The whole one has every channel. So has the brief one while they are few, and after that
// the sums of the messages for each peer: that does not tell the order of later ones, but still serves a
// stuck job.
class DigestCounts {
 public:
  struct Limits {
    bool keepsWhole;       // if not, there is only the brief form
    std::size_t channels;  // in that
    std::size_t sums;      // in their place
  };
  // Of the brief form. A sum has the tag kAny.
  struct Count {
    Channel channel;
    std::uint64_t value;
    OperationId after;  // the operations before this one cannot take their places behind the counted ones
  };

  explicit DigestCounts(Limits limits) : limits_(limits) {}

  // Raises the channel's `after` too. Returns its value from before, or that of what stands for it.
  [[gnu::always_inline]] std::uint64_t add(const Channel& channel, std::uint64_t change,
                                           OperationId after = 0) {
    if (const std::uint32_t place = brief_.placeOf(channel)) return addAt(place, change, after);
    if (onlyBrief_) {
      if (const std::uint32_t place = brief_.placeOf(sumOf(channel))) [[likely]]
        return addAt(place, change, after);
    } else if (const std::uint32_t place = further_.placeOf(rowOf(channel))) [[likely]] {
      return addInRow(place, channel, change);
    }
    const auto [communicator, peer, tag] = channel.envelope;
    return addNew(channel.kind, communicator, peer, tag, change, after);
  }
  void set(const Channel& channel, std::uint64_t value) { add(channel, value - add(channel, 0)); }
  // With zeros if there is none.
  Count find(const Channel& channel) const;
  std::span<const Count> brief() const { return brief_.all(); }
  // Whether the whole form should grow no more. It then takes 0.8 MB for consecutive tags, and 2.6 MB at
  // most.
  bool isLarge() const { return usedValues_ > 75'000 || further_.all().size() > 16'000; }
  bool isWhole() const { return !onlyBrief_; }
  std::uint32_t briefOverflows() const { return briefOverflows_; }

  void clear();
  // Returns whether it had messages.
  bool forget(ObjectId object);

  // Calls visit(channel, value) for each that is not 0, and tells what those lack.
  DigestLacks forEach(bool inBrief, const auto& visit) const {
    inBrief |= onlyBrief_;
    for (const Count& count : brief()) {
      if (count.value != 0 && (inBrief || !isSum(count.channel))) visit(count.channel, count.value);
    }
    if (inBrief) return {.overflows = briefOverflows_, .order = briefOverflows_ != 0};
    const std::uint64_t* value = values_.data();
    for (const Row& row : further_.all()) {
      Channel channel = row.channel;
      for (std::int32_t column = 0; column < kTagsInRow; ++column, ++value) {
        channel.envelope.tag = row.channel.envelope.tag * kTagsInRow + column;
        if (*value != 0) visit(channel, *value);
      }
    }
    return {};
  }

 private:
  static constexpr int kTagBits = 4;
  static constexpr std::int32_t kTagsInRow = 1 << kTagBits;

  // A program that has many tags nearly always counts them up, so neighbours share an entry.
  struct Row {
    Channel channel;    // see rowOf()
    std::uint32_t sum;  // the place of what stands for them in the brief form
  };

  static bool isSum(const Channel& channel) { return channel.envelope.tag == kAny && channel.isOfMessages(); }
  static Channel sumOf(const Channel& channel) {
    return {channel.kind, {channel.envelope.communicator, channel.envelope.peer, kAny}};
  }
  static Channel rowOf(const Channel& channel) {
    return {channel.kind,
            {channel.envelope.communicator, channel.envelope.peer, channel.envelope.tag >> kTagBits}};
  }
  static std::size_t valueOf(std::size_t row, const Channel& channel) {
    return (row - 1) * kTagsInRow + (channel.envelope.tag & (kTagsInRow - 1));
  }

  [[gnu::always_inline]] std::uint64_t addAt(std::uint32_t place, std::uint64_t change, OperationId after) {
    Count& count = brief_[place];
    count.after = std::max(count.after, after);
    return std::exchange(count.value, count.value + change);
  }
  [[gnu::always_inline]] std::uint64_t addInRow(std::uint32_t place, const Channel& channel,
                                                std::uint64_t change) {
    brief_[further_[place].sum].value += change;
    std::uint64_t& value = values_[valueOf(place, channel)];
    usedValues_ += value == 0 ? 1 : 0;
    return std::exchange(value, value + change);
  }
  // It takes the fields apart, so that its callers can keep them in registers.
  std::uint64_t addNew(SkippedKind kind, ObjectId communicator, std::int32_t peer, std::int32_t tag,
                       std::uint64_t change, OperationId after);
  std::uint64_t addWithoutPlace(const Channel& channel, std::uint64_t change, OperationId after);
  void sumByPeer();
  std::uint32_t sumFor(const Channel& channel);
  std::size_t placesTaken() const;
  std::uint32_t insert(const Count& count);
  std::vector<Count> takeOut(const std::function<bool(const Count&)>& isToGo);

  Limits limits_;
  ChannelTable<Count> brief_;
  ChannelTable<Row> further_;
  std::vector<std::uint64_t> values_;  // of those rows' tags. They lie apart, so that a search reads less
  std::size_t usedValues_ = 0;
  std::size_t objects_ = 0;  // the counts of the brief form that are not of messages
  std::uint32_t briefOverflows_ = 0;
  // No older object gets a new place in the brief form, where a count that began late would pass for whole.
  std::int64_t newestLeftOut_ = -1;
  bool onlyBrief_ = false;
};

}  // namespace mpitap::journal
