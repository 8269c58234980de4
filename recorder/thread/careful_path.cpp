// Enters and leaves the calls that keep a Frame: those that are nested, folded or excluded.
#include <algorithm>
#include <cstring>

#include "recorder/state.h"
#include "recorder/thread/recorder.h"
#include "recorder/thread/slow_path.h"

namespace mpitap::recorder {

using journal::LivePosition;
using journal::Unrecorded;

namespace {

constexpr std::uint32_t kUntimedPolls = 30;  // a prime period, so that a loop's own rhythm is not sampled

}  // namespace

void Recorder::enter(const Function& function, SiteId site, CallKind kind) {
  if (depth_ > 0) {
    writer_.publish();  // takes back the outer call's awaited requests
    frames_[depth_ - 1].mayFold = false;
    unfold();
  }
  catchUp();
  if (kind == CallKind::AlwaysRecorded && counted_.hasWriter() && depth_ == countedFromDepth_)
    recordUntilNextCall();

  Frame& frame = frames_[depth_];
  frame.site = site;
  frame.mayFold = false;
  if (function.excluded) return enterExcluded(function, frame);
  std::ranges::copy(readCounters(), frame.counters.begin());
  // Only a fold tells a digest that a poll was unsuccessful.
  if (kind == CallKind::Poll && depth_ == 0 && (state().settings().foldPolls || counted_.hasWriter())) {
    Fold* const fold = findFold(site);
    if (fold != nullptr && joinFold(*fold)) return;
    if (fold != nullptr || openFolds_ == kMaxFolds) openFolds_ = 0;
    frame.mayFold = true;
  } else {
    openFolds_ = 0;
  }
  ++depth_;
  frame.entered = collectors::Clock::now();
  writeEnter(frame);
}

// It has no records, so the tail shows it to a stuck job's report. A callback's leaves the call around it
// shown.
void Recorder::enterExcluded(const Function& function, Frame& frame) {
  frame.total = knownTotalOf(frame.site, Unrecorded::Excluded);
  if (frame.total == nullptr && mustNotAllocate(function)) {
    droppedLocalCalls = true;
    frame.total = &lostTotal_;
  }
  if (frame.total == nullptr) frame.total = &totalOf(frame.site, Unrecorded::Excluded);
  ++frame.total->calls;
  frame.entered = collectors::Clock::now();
  if (++depth_ > 1) return;
  LivePosition& position = store_.countingState().excluded;
  if (position.latest == 0 || position.site != frame.site)
    std::memcpy(position.function.data(), function.name,
                std::min(std::strlen(function.name) + 1, position.function.size()));
  position.site = frame.site;
  position.since = position.latest = frame.entered;
  position.state = LivePosition::InCall;
}

std::span<const std::int64_t> Recorder::countersAtEnter(const Frame& frame) const {
  return {frame.counters.data(), counters_ ? counters_->names().size() : 0};
}

void Recorder::writeEnter(const Frame& frame) {
  if (counters_) writer_.counters(countersAtEnter(frame));
  writer_.enter(frame.site, frame.entered);
}

void Recorder::leaveFold() {
  Frame& frame = frames_[depth_ - 1];
  frame.site = frame.fold->site;
  frame.mayFold = false;
  --std::exchange(frame.fold, nullptr)->record->calls;
  openFolds_ = 0;
  writeEnter(frame);
  writer_.publish();
}

void Recorder::leaveSlowPath(bool unsuccessful) {
  Frame& frame = frames_[depth_ - 1];
  const Ticks now = std::max(collectors::Clock::now(), frame.entered);
  unsuccessful = unsuccessful && now - frame.entered <= kMaxFoldSpan;
  if (frame.total != nullptr) {
    std::exchange(frame.total, nullptr)->time += now - frame.entered;
    if (depth_ == 1) store_.countingState().excluded.state = LivePosition::AsRecorded;
  } else if (unsuccessful && frame.fold != nullptr) {
    leaveFolded(frame, now);
  } else if (unsuccessful && frame.mayFold) {
    startFold(frame, now);
  } else {
    unfold();
    openFolds_ = 0;
    if (counters_) writer_.counters(readCounters());
    writer_.leave(now);
  }
  writer_.publish();
  frame.expected.reset();
  if (--depth_ != 0 && counted_.hasWriter() && depth_ == countedFromDepth_) recordUntilNextCall();
  endWork();
}

void Recorder::leaveFolded(Frame& frame, Ticks now) {
  Fold& fold = *std::exchange(frame.fold, nullptr);
  const auto duration = static_cast<std::uint32_t>(now - frame.entered);
  fold.record->inMpi += duration;
  fold.record->span = static_cast<std::uint32_t>(now - fold.start);
  fold.record->addCounters(countersAtEnter(frame), readCounters());
  fold.estimate = duration;
  if (duration >= tightLoop()) timePollsAfter(duration, now);
  fold.untimed = now >= timePollsUntil_ && !counters_ ? kUntimedPolls : 0;
}

void Recorder::startFold(const Frame& frame, Ticks now) {
  const auto before = countersAtEnter(frame);
  journal::OpenFold* const record =
      writer_.fold(static_cast<std::uint32_t>(now - frame.entered), before.size());
  record->addCounters(before, readCounters());
  folds_[openFolds_++] = {record, frame.entered, frame.site, 0, 0};
}

std::byte* Recorder::growScratch(std::size_t bytes) {
  std::vector<std::byte>& buffer = frames_[depth_ - 1].scratch;
  slowPath([&] {
    buffer = {};
    buffer.resize(bytes + bytes / 4);
  });
  return bytes <= buffer.size() ? buffer.data() : nullptr;
}

}  // namespace mpitap::recorder
