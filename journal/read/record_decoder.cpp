#include "journal/read/record_decoder.h"

namespace mpitap::journal {

// A braced list is evaluated from left to right, which is the order of the fields in a record.

void RecordDecoder::takeCollective() {
  const std::uint64_t head = number();
  collective_ = {.id = at_.nextOperation++,
                 .communicator = small(),
                 .root = smallSigned(),
                 .block = number(),
                 .sent = number(),
                 .received = number(),
                 .kind = upTo(CollectiveKind::FreeCommunicator, head >> 2),
                 .request = (head & 1) != 0,
                 .inPlace = (head & 2) != 0};
  if (reduces(collective_.kind)) collective_.reduction = reduction_;
  hasCollective_ = true;
}

PeerCounts RecordDecoder::takePeerCounts() {
  const std::uint64_t head = number();
  return {(head & 1) != 0, static_cast<std::uint32_t>(head >> 1), small(), number()};
}

RmaOperation RecordDecoder::takeRmaOperation() {
  const std::uint64_t head = number();
  return {.id = at_.nextOperation++,
          .window = small(),
          .target = static_cast<std::int32_t>(number()),
          .sent = number(),
          .received = number(),
          .kind = upTo(RmaKind::CompareAndSwap, head >> 1),
          .request = (head & 1) != 0};
}

WindowSync RecordDecoder::takeWindowSync() {
  const SyncKind kind = upTo(SyncKind::Free, number());
  return {small(), smallSigned(), small(), kind};
}

FileAccess RecordDecoder::takeFileAccess() {
  const std::uint64_t head = number();
  return {.id = at_.nextOperation++,
          .file = small(),
          .offset = unzigzag(number()),
          .bytes = number(),
          .kind = upTo(AccessKind::Close, head >> 2),
          .collective = (head & 2) != 0,
          .request = (head & 1) != 0};
}

Unended RecordDecoder::takeUnended() {
  Unended operation{number(), envelope(), number(), small(), static_cast<std::uint8_t>(number())};
  const std::uint64_t head = number();
  operation.kind = upTo(Unended::WindowSync, head >> 2);
  operation.request = (head & 2) != 0;
  operation.numbered = (head & 1) != 0;
  return operation;
}

// Returns false if the ids would run into another thread's.
bool RecordDecoder::skipOperations() {
  const std::uint64_t count = number();
  if (threadOf(count) != 0 || threadOf(at_.nextOperation + count + kBlockSize) != threadOf(at_.nextOperation))
    return false;
  at_.nextOperation += count;
  return true;
}

}  // namespace mpitap::journal
