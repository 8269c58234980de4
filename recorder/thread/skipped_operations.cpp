#include "recorder/thread/skipped_operations.h"

#include "recorder/thread/slow_path.h"

namespace mpitap::recorder {

using journal::LiveOperation;
using journal::SkippedKind;

SkippedOperation* SkippedOperations::allocateAnother() {
  if (freeOthers_ != nullptr) return std::exchange(freeOthers_, freeOthers_->nextFree);
  SkippedOperation* made = nullptr;
  slowPath([&] {
    made = &operations_.emplace_back(SkippedOperation{.home = live_.home(operations_.size()), .owner = this});
  });
  return made;
}

ChannelCounts::Channel* SkippedOperations::addChannel(SkippedKind kind, journal::Envelope envelope,
                                                      const LiveOperation& what) {
  const auto [shown, shownForPeer] = live_.countsOf(what);
  return channels_.add({envelope, kind, true, 0, shown, shownForPeer});
}

// A count that has been written stands.
void SkippedOperations::takeBack(const SkippedOperation& operation) {
  const bool unwritten = operation.paused && operation.writings == writings_;
  const LiveOperation& what = operation.what;
  if (what.kind == LiveOperation::Send) {
    count(SkippedKind::Sends, {operation.communicator, what.peer, what.tag}, operation, -1, unwritten);
  } else if (unwritten) {
    count(SkippedKind::Collectives, {operation.communicator}, operation, -1, true);
  }
}

void SkippedOperations::writeCounts(journal::EventWriter& writer, const MarkTime& markTime) {
  if (channels_.hasUnwritten()) markTime();
  channels_.write(writer);
  ++writings_;
}

void SkippedOperations::writeAll(journal::EventWriter& writer, const MarkTime& markTime) {
  for (SkippedOperation& operation : operations_) {
    if (operation.what.kind != LiveOperation::Receive || !operation.paused || operation.posted) continue;
    markTime();
    operation.posted = writer.unrecordedPost(
        {operation.communicator, operation.what.peer, operation.what.tag}, journal::Mode::Standard);
  }
  writeCounts(writer, markTime);
}

}  // namespace mpitap::recorder
