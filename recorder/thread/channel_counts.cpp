#include "recorder/thread/channel_counts.h"

#include <algorithm>
#include <utility>

#include "recorder/thread/slow_path.h"

namespace mpitap::recorder {

ChannelCounts::Channel* ChannelCounts::add(const Channel& channel) {
  if (2 * used_ > mask_) {
    slowPath([this] {
      const std::vector<Channel> old = std::exchange(channels_, std::vector<Channel>(2 * channels_.size()));
      mask_ = channels_.size() - 1;
      for (const Channel& known : old) {
        if (known.used) slotOf(known.kind, known.envelope) = known;
      }
    });
    if (2 * used_ > mask_) return nullptr;
  }
  ++used_;
  return &(slotOf(channel.kind, channel.envelope) = channel);
}

bool ChannelCounts::hasUnwritten() const {
  return used_ != 0 && std::ranges::any_of(channels_, [](const Channel& one) { return one.unwritten != 0; });
}

void ChannelCounts::write(journal::EventWriter& writer) {
  if (std::exchange(used_, 0) == 0) return;
  for (Channel& channel : channels_) {
    if (channel.unwritten != 0)
      writer.write(journal::Skipped{channel.envelope, channel.unwritten, channel.kind});
    channel = {};
  }
  // The next pause may be short, and must not have to look through all of this.
  channels_.resize(kLeastSlots);
  mask_ = kLeastSlots - 1;
}

}  // namespace mpitap::recorder
