#include "journal/write/digest_counts.h"

namespace mpitap::journal {

namespace {

// Enough for consecutive tags until isLarge(). Growing would take twice the memory for a moment.
constexpr std::size_t kUsualRows = 5000;
constexpr std::size_t kKeptForObjects = 128;  // so that many tags do not crowd out the collectives

}  // namespace

[[gnu::noinline]] std::uint64_t DigestCounts::addNew(SkippedKind kind, ObjectId communicator,
                                                     std::int32_t peer, std::int32_t tag,
                                                     std::uint64_t change, OperationId after) {
  const Channel channel{kind, {communicator, peer, tag}};
  const bool isSummed = (briefOverflows_ & LiveState::kChannels) != 0;
  const bool hasRoom = placesTaken() < limits_.channels;
  if (channel.isOfMessages() ? hasRoom && !isSummed && !isSum(channel)
                             : (hasRoom || objects_ < kKeptForObjects) && communicator > newestLeftOut_)
    return addAt(insert({channel}), change, after);
  if (channel.isOfMessages() && !isSummed) sumByPeer();
  return addWithoutPlace(channel, change, after);
}

std::uint64_t DigestCounts::addWithoutPlace(const Channel& channel, std::uint64_t change, OperationId after) {
  const std::uint32_t sum = sumFor(channel);
  onlyBrief_ |= !limits_.keepsWhole || isSum(channel);
  if (onlyBrief_) return addAt(sum, change, after);
  std::uint32_t row = further_.placeOf(rowOf(channel));
  if (row == 0) {
    further_.reserve(kUsualRows);
    values_.reserve(kUsualRows * kTagsInRow);
    values_.resize((further_.all().size() + 1) * kTagsInRow);
    row = further_.insert({rowOf(channel), sum});
  }
  return addInRow(row, channel, change);
}

// Once some channels lack their counts, those of the others are of no use to a reader of the brief form.
void DigestCounts::sumByPeer() {
  const std::vector<Count> messages =
      takeOut([](const Count& count) { return count.channel.isOfMessages(); });
  briefOverflows_ |= LiveState::kChannels;
  for (const Count& count : messages) addWithoutPlace(count.channel, count.value, count.after);
}

std::uint32_t DigestCounts::sumFor(const Channel& channel) {
  if (!channel.isOfMessages()) {
    briefOverflows_ |= LiveState::kObjects | LiveState::kCountsLeftOut;
    newestLeftOut_ = std::max<std::int64_t>(newestLeftOut_, channel.envelope.communicator);
    return 0;
  }
  if (const std::uint32_t known = brief_.placeOf(sumOf(channel)); known != 0) return known;
  if (placesTaken() >= limits_.sums) return briefOverflows_ |= LiveState::kPeers, 0;
  return insert({sumOf(channel)});
}

std::size_t DigestCounts::placesTaken() const { return brief().size() - std::min(objects_, kKeptForObjects); }

std::uint32_t DigestCounts::insert(const Count& count) {
  objects_ += count.channel.isOfMessages() ? 0 : 1;
  return brief_.insert(count);
}

// The others get new places, so no row may have a sum yet.
std::vector<DigestCounts::Count> DigestCounts::takeOut(const std::function<bool(const Count&)>& isToGo) {
  const std::vector<Count> before(brief().begin(), brief().end());
  std::vector<Count> gone;
  brief_.clear();
  objects_ = 0;
  for (const Count& count : before) isToGo(count) ? gone.push_back(count) : void(insert(count));
  return gone;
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
  usedValues_ = 0;
  objects_ = 0;
  briefOverflows_ = 0;
  newestLeftOut_ = -1;
  onlyBrief_ = false;
}

// Objects are forgotten only where the brief form is all that there is.
bool DigestCounts::forget(ObjectId object) {
  const auto isOn = [&](const Count& count) { return count.channel.envelope.communicator == object; };
  if (std::ranges::none_of(brief(), isOn)) return false;
  further_.clear();
  values_.clear();
  usedValues_ = 0;
  onlyBrief_ |= briefOverflows_ != 0;
  return std::ranges::any_of(takeOut(isOn), [](const Count& count) { return count.channel.isOfMessages(); });
}

}  // namespace mpitap::journal
