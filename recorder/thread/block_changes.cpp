// Changes a thread's block when it is full, and its segment when the allowance is used up.
#include <algorithm>

#include "recorder/output/output.h"
#include "recorder/state.h"
#include "recorder/thread/recorder.h"
#include "recorder/thread/slow_path.h"

namespace mpitap::recorder {

using journal::Recording;

// A change of block allocates, and this call may be a signal handler's. So it is left to the next call, which
// takes the careful path and can ask.
void Recorder::onBlockFull() {
  if (std::exchange(wantsBlock_, true) || !writer_.useSlack()) return changeBlock();
  usualAt_ = caughtUpAt_ = 0;
}

void Recorder::changeBlock() {
  wantsBlock_ = false;
  openFolds_ = 0;
  slowPath([&] {
    writer_.nextBlock();
    if (!counted_.hasWriter()) return limitBlock();
    if (mustWriteDigest()) usualAt_ = caughtUpAt_ = 0;
  });
}

// A segment begins between calls, so the next one is sent down the careful path.
void Recorder::limitBlock() {
  if (const auto error = store_.failure()) return output().cannotWrite(error);
  if (recording_ == Recording::Full || state().settings().maxSize == 0) return;
  Allowance& allowance = output().allowance();
  const auto* const segments = store_.segments();
  const std::uint64_t room = segments != nullptr ? segments->room() : allowance.spend(store_.sealedBytes());
  wantsSegment_ = room <= (segments != nullptr ? std::min(allowance.leastRoom(), allowance.segment() / 8)
                                               : allowance.leastRoom());
  if (!wantsSegment_) return writer_.limitBlockTo(room);
  usualAt_ = caughtUpAt_ = 0;
}

// Without a descriptor to spare, it tries again after the next block.
void Recorder::beginSegment() {
  wantsBlock_ = wantsSegment_ = false;
  openFolds_ = 0;
  slowPath([&] {
    if (!std::exchange(sharesSegments_, true)) output().allowance().addThreadWithSegments();
    if (writer_.bytesInBlock() != 0) writer_.nextBlock();
    if (!store_.beginSegment(output().allowance().segment(), recording_) && !store_.failure()) return;
    if (store_.segments() != nullptr && store_.segments()->hasDropped()) output().tellOfDropping();
    limitBlock();
  });
}

}  // namespace mpitap::recorder
