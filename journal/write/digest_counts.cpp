#include "journal/write/digest_counts.h"

namespace mpitap::journal {

[[gnu::noinline]] std::uint64_t DigestCounts::addNew(SkippedKind kind, ObjectId communicator,
                                                     std::int32_t peer, std::int32_t tag,
                                                     std::uint64_t change, OperationId after) {
  const Channel channel{kind, {communicator, peer, tag}};
  constexpr std::size_t kKeptForObjects = 128;  // so that many tags do not crowd out the collectives
  if (!isSum(channel) && channels_ < limits_.brief + (channel.isOfMessages() ? 0 : kKeptForObjects)) {
    ++channels_;
    return addAt(brief_.insert({channel}), change, after);
  }
  if (!limits_.keepsWhole || isSum(channel)) {
    onlyBrief_ = true;
    return addAt(sumFor(channel), change, after);
  }
  values_.resize((rows() + 1) * kTagsInRow);
  return addInRow(further_.insert({rowOf(channel), sumFor(channel)}), channel, change);
}

std::uint32_t DigestCounts::sumFor(const Channel& channel) {
  if (!channel.isOfMessages()) return briefOverflows_ |= LiveState::kObjects, 0;
  briefOverflows_ |= LiveState::kChannels;
  if (const std::uint32_t known = brief_.placeOf(sumOf(channel)); known != 0) return known;
  if (brief().size() - channels_ >= limits_.peers) return briefOverflows_ |= LiveState::kPeers, 0;
  return brief_.insert({sumOf(channel)});
}

DigestCounts::Count DigestCounts::find(const Channel& channel) const {
  if (const std::uint32_t place = brief_.placeOf(channel); place != 0) return brief_[place];
  const std::uint32_t row = further_.placeOf(rowOf(channel));
  return {channel, row != 0 ? values_[valueOf(row, channel)] : 0, 0};
}

void DigestCounts::clear() {
  brief_.clear();
  further_.clear();
  values_.clear();
  channels_ = 0;
  briefOverflows_ = 0;
  onlyBrief_ = false;
}

// Objects are forgotten only where the brief form is all that there is.
bool DigestCounts::forget(ObjectId object) {
  const auto isOn = [&](const Count& count) { return count.channel.envelope.communicator == object; };
  if (std::ranges::none_of(brief(), isOn)) return false;
  const std::vector<Count> before(brief().begin(), brief().end());
  brief_.clear();
  further_.clear();
  values_.clear();
  channels_ = 0;
  onlyBrief_ |= briefOverflows_ != 0;
  bool hadMessages = false;
  for (const Count& count : before) {
    hadMessages |= isOn(count) && count.channel.isOfMessages();
    if (isOn(count)) continue;
    channels_ += isSum(count.channel) ? 0 : 1;
    brief_.insert(count);
  }
  return hadMessages;
}

}  // namespace mpitap::journal
