// How many sends, receives and collectives a thread has skipped on each channel.
#pragma once

#include <cstdint>
#include <vector>

#include "journal/write/event_writer.h"
#include "support/in_job/hashing.h"

namespace mpitap::recorder {

class ChannelCounts {
 public:
  struct Channel {
    journal::Envelope envelope;
    journal::SkippedKind kind;
    bool used;
    std::uint64_t unwritten;
    // The LiveState's counts of its messages, and of all with its peer.
    std::uint64_t* shown;
    std::uint64_t* shownForPeer;
  };

  ChannelCounts() : channels_(kLeastSlots), mask_(kLeastSlots - 1) {}

  // Null unless it has been added.
  [[gnu::always_inline]] Channel* find(journal::SkippedKind kind, journal::Envelope envelope) {
    Channel& channel = slotOf(kind, envelope);
    return channel.used ? &channel : nullptr;
  }
  // Null if there is no memory for it.
  Channel* add(const Channel& channel);

  // A program that never reuses a tag must not fill the memory.
  bool isFull() const { return used_ >= kMostChannels; }
  bool hasUnwritten() const;
  // Empties the table.
  void write(journal::EventWriter& writer);

 private:
  static constexpr std::size_t kLeastSlots = 64;
  static constexpr std::size_t kMostChannels = 16'000;

  [[gnu::always_inline]] Channel& slotOf(journal::SkippedKind kind, journal::Envelope envelope) {
    const std::uint64_t key = std::uint64_t{envelope.communicator} << 44 ^
                              static_cast<std::uint64_t>(envelope.peer) << 24 ^
                              static_cast<std::uint64_t>(envelope.tag) << 2 ^ static_cast<unsigned>(kind);
    for (std::size_t index = support::slotOf(key, 24);; ++index) {
      Channel& channel = channels_[index & mask_];
      if ((channel.envelope == envelope && channel.kind == kind) || !channel.used) [[likely]]
        return channel;
    }
  }

  std::vector<Channel> channels_;
  std::size_t mask_;
  std::size_t used_ = 0;
};

}  // namespace mpitap::recorder
