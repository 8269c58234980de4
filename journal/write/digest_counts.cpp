#include "journal/write/digest_counts.h"

#include <algorithm>
#include <bit>

namespace mpitap::journal {
namespace {

constexpr std::size_t kSlotsForEach = 4;  // at least, so that a search for a new channel is short

}  // namespace

[[gnu::noinline]] DigestCounts::Count& DigestCounts::addChannel(Channel channel) {
  constexpr std::size_t kKeptForObjects = 128;  // so that many tags do not crowd out the collectives
  const bool isSum = channel.isOfMessages() && channel.envelope.tag == kAny;
  if (!isSum && brief_.size() - sums_ < limits_.brief + (channel.isOfMessages() ? 0 : kKeptForObjects))
    return counts_[insert({.channel = channel, .forms = Count::Whole | Count::Brief})];
  const std::uint32_t sum = sumFor(channel);
  if (!isSum && counts_.size() - sums_ <= limits_.channels)
    return counts_[insert({.channel = channel, .ofPeer = sum, .forms = Count::Whole})];
  onlyBrief_ = true;
  return counts_[sum];
}

std::uint32_t DigestCounts::sumFor(const Channel& channel) {
  if (!channel.isOfMessages()) return briefOverflows_ |= LiveState::kObjects, 0;
  briefOverflows_ |= LiveState::kChannels;
  const Channel peer{channel.kind, {channel.envelope.communicator, channel.envelope.peer, kAny}};
  if (const std::uint32_t known = slots_[slotOf(peer)]; known != 0) return known;
  if (sums_ >= limits_.peers) return briefOverflows_ |= LiveState::kPeers, 0;
  ++sums_;
  return insert({.channel = peer, .forms = Count::Brief});
}

std::uint32_t DigestCounts::insert(const Count& count) {
  if (kSlotsForEach * counts_.size() > slots_.size()) fillSlots(2 * slots_.size());
  const auto place = static_cast<std::uint32_t>(counts_.size());
  counts_.push_back(count);
  if ((count.forms & Count::Brief) != 0) brief_.push_back(place);
  return slots_[slotOf(count.channel)] = place;
}

void DigestCounts::fillSlots(std::size_t slots) {
  slots_.assign(slots, 0);
  shift_ = std::countl_zero(slots - 1);
  for (std::uint32_t place = 1; place < counts_.size(); ++place)
    slots_[slotOf(counts_[place].channel)] = place;
}

// The next calls may well have as many channels.
void DigestCounts::clear() {
  const std::size_t slots = std::bit_floor(kSlotsForEach * std::max<std::size_t>(counts_.size(), 64));
  counts_.assign(1, {});
  fillSlots(slots);
  brief_.clear();
  sums_ = 0;
  briefOverflows_ = 0;
  onlyBrief_ = false;
}

// Objects are forgotten only where the brief form is all that there is.
bool DigestCounts::forget(ObjectId object) {
  const auto isOn = [&](const Count& count) { return count.channel.envelope.communicator == object; };
  if (std::ranges::none_of(all(), isOn)) return false;
  const std::vector<Count> before(all().begin(), all().end());
  counts_.resize(1);
  fillSlots(slots_.size());
  brief_.clear();
  sums_ = 0;
  onlyBrief_ |= briefOverflows_ != 0;
  bool hadMessages = false;
  for (const Count& count : before) {
    hadMessages |= isOn(count) && count.channel.isOfMessages();
    if (isOn(count) || (count.forms & Count::Brief) == 0) continue;
    sums_ += count.forms == Count::Brief ? 1 : 0;
    insert(count);
  }
  return hadMessages;
}

}  // namespace mpitap::journal
