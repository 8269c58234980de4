#include "journal/write/event_writer.h"

#include <cstring>
#include <new>

namespace mpitap::journal {
namespace {

// The largest that one reserve() has to cover is a list of awaited requests.
constexpr std::size_t kReserve = kMaxAwaited * (2 + kMaxVarint) + kMaxVarint;
static_assert(kReserve > 2 + sizeof(OpenFold) + (kMaxCounters + 1) * kMaxVarint);
static_assert(kReserve > 8 + (2 + 1 + 7) * kMaxVarint, "a Sequence, an operator and their record");
constexpr std::size_t kSlack = 2 * kReserve;

unsigned withFlags(auto kind, auto... flags) {
  auto head = static_cast<unsigned>(kind);
  ((head = head << 1 | (flags ? 1U : 0U)), ...);
  return head;
}

}  // namespace

void OpenFold::addCounters(std::span<const std::int64_t> before, std::span<const std::int64_t> after) {
  auto* sums = reinterpret_cast<std::byte*>(this + 1);
  const std::size_t count = std::min<std::size_t>(counters, before.size());  // the tail may be overwritten
  for (std::size_t i = 0; i < count; ++i, sums += sizeof(std::uint64_t)) {
    std::uint64_t sum = 0;
    std::memcpy(&sum, sums, sizeof sum);
    sum += static_cast<std::uint64_t>(after[i]) - static_cast<std::uint64_t>(before[i]);
    std::memcpy(sums, &sum, sizeof sum);
  }
}

EventWriter::EventWriter(BlockSource& blocks, std::uint32_t thread, BlockFull blockFull)
    : nextOperation_(firstOperationOf(thread)), blocks_(&blocks), blockFull_(std::move(blockFull)) {
  nextBlock();
}

EventWriter::EventWriter(BlockSource& blocks, const BlockHeader& first)
    : time_(first.time), nextOperation_(first.nextOperation), blocks_(&blocks) {
  nextBlock();
}

void EventWriter::nextBlock() {
  if (records_ != nullptr) publish();
  BlockHeader& block = blocks_->nextBlock(time_, nextOperation_, static_cast<std::uint16_t>(openCalls_));
  cursor_ = records_ = reinterpret_cast<std::uint8_t*>(&block + 1);
  limit_ = records_ + blocks_->room() - sizeof block - kReserve - kSlack;
  last_ = {};
  last_.collective.head = ~0U;
}

bool EventWriter::useSlack() {
  std::uint8_t* const last = records_ + blocks_->room() - sizeof(BlockHeader) - kReserve;
  if (cursor_ > last) return false;
  limit_ = cursor_ + std::min<std::size_t>(last - cursor_, kSlack);
  return true;
}

void EventWriter::skipTo(OperationId id) {
  if (id <= nextOperation_) return;
  reserve();
  putSized(tag::kNextOperation, id - nextOperation_);
  nextOperation_ = id;
}

void EventWriter::divertTo(BlockSource& blocks) {
  blocks_ = &blocks;
  records_ = nullptr;
  openCalls_ = 0;
  nextBlock();
}

OperationId EventWriter::returnTo(const EventWriter& before) {
  const OperationId reached = nextOperation_;
  *this = before;
  return reached;
}

void EventWriter::onBlockFull() {
  if (blockFull_) {
    blockFull_();
  } else {
    nextBlock();
  }
}

void EventWriter::put(std::uint8_t recordTag, auto... fields) {
  std::uint8_t* out = cursor_;
  *out++ = recordTag;
  ((out = putVarint(out, static_cast<std::uint64_t>(fields))), ...);
  cursor_ = out;
}

void EventWriter::putSized(tag::Rare kind, auto... fields) {
  static_assert(sizeof...(fields) * kMaxVarint < 0x80, "the size must fit one byte");
  std::uint8_t* const size = cursor_ + 2;
  put(tag::kRare, kind, 0, fields...);
  putSmallVarint(size, static_cast<std::uint64_t>(cursor_ - size - 1));
}

void EventWriter::putLastCollective() {
  const LastCollective& last = last_.collective;
  if (const std::uint32_t reduction = last.head >> kOperatorShift;
      reduction != 0 && reduction != last_.reduction)
    putSized(tag::kOperator, last_.reduction = reduction);
  put(tag::kCollective, last.head % (1U << kOperatorShift), last.communicator, zigzag(last.root), last.block,
      last.sent, last.received);
}

OpenFold* EventWriter::fold(std::uint32_t duration, std::size_t counters) {
  std::uint8_t* const out = reserve();
  --openCalls_;
  *out = tag::kFold;
  auto* const fold = new (out + 1) OpenFold{1, duration, duration, static_cast<std::uint8_t>(counters)};
  cursor_ = std::fill_n(out + 1 + sizeof(OpenFold), counters * sizeof(std::uint64_t), 0);
  return fold;
}

void EventWriter::counters(std::span<const std::int64_t> values) {
  reserve();
  put(tag::kCounters, values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto previous = static_cast<std::uint64_t>(std::exchange(last_.counters[i], values[i]));
    cursor_ = putVarint(cursor_, zigzag(static_cast<std::int64_t>(values[i] - previous)));
  }
}

OperationId EventWriter::write(const RmaOperation& event) {
  reserve();
  put(tag::kRmaOperation, withFlags(event.kind, event.request), event.window,
      static_cast<std::uint32_t>(event.target), event.sent, event.received);
  return nextOperation_++;
}

OperationId EventWriter::write(const FileAccess& event) {
  reserve();
  put(tag::kFileAccess, withFlags(event.kind, event.collective, event.request), event.file,
      zigzag(event.offset), event.bytes);
  return nextOperation_++;
}

void EventWriter::write(const Probe& event) {
  reserve();
  put(tag::kProbe, event.envelope.communicator, zigzag(event.envelope.peer), zigzag(event.envelope.tag));
}

void EventWriter::write(const Received& event) {
  std::uint8_t* out = reserve();
  *out = tag::kReceived;
  out = putSmallVarint(putOperation(out + 1, event.id), zigzag(event.source));
  cursor_ = putVarint(putSmallVarint(out, zigzag(event.tag)), event.bytes);
  last_.receivedBytes = event.bytes;
}

void EventWriter::write(const Finished& event) {
  std::uint8_t* out = reserve();
  *out = tag::kFinished;
  out = putSmallVarint(putOperation(out + 1, event.id), static_cast<unsigned>(event.outcome));
  cursor_ = putSmallVarint(out, event.bytes);
}

void EventWriter::write(const PeerCounts& event) {
  reserve();
  put(tag::kPeerCounts, withFlags(event.first, event.sending), event.peers, event.bytes);
}

void EventWriter::write(const Created& event) {
  reserve();
  put(tag::kRare, tag::kCreated, event.object);
}

void EventWriter::write(const WindowSync& event) {
  reserve();
  put(tag::kWindowSync, event.kind, event.window, zigzag(event.target), event.group);
}

void EventWriter::write(const PhaseMark& event) {
  reserve();
  put(tag::kRare, tag::kPhaseMark, advanceTo(event.time), event.phase);
}

void EventWriter::write(const RecordingState& event) {
  reserve();
  put(tag::kRare, tag::kRecordingState, advanceTo(event.time), event.recording);
}

// Each checkpoint of a digest has hundreds of these.
void EventWriter::write(const Skipped& event) {
  std::uint8_t* out = reserve();
  *out = tag::kRare;
  out = putSmallVarint(putSmallVarint(out + 1, tag::kSkipped), static_cast<unsigned>(event.kind));
  out = putVarint(putSmallVarint(out, event.envelope.communicator), zigzag(event.envelope.peer));
  cursor_ = putVarint(putVarint(out, zigzag(event.envelope.tag)), event.count);
}

void EventWriter::write(const Unended& event) {
  reserve();
  putSized(tag::kUnended, event.id, event.envelope.communicator, zigzag(event.envelope.peer),
           zigzag(event.envelope.tag), event.number, event.series, event.detail,
           withFlags(event.kind, event.request, event.numbered));
}

void EventWriter::write(const LateObject& event) {
  reserve();
  putSized(tag::kLateObject, event.id, event.identity, event.communicator, event.group, event.remoteGroup);
}

void EventWriter::write(const Sequence& event) {
  reserve();
  putSized(tag::kSequence, event.series, event.ordinal);
  limit_ = std::max(limit_, cursor_);
}

}  // namespace mpitap::journal
