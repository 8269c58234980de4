// Enters and leaves the calls that keep a Frame: those that are nested, folded or only counted.
#include <algorithm>

#include "recorder/output/output.h"
#include "recorder/state.h"
#include "recorder/thread/recorder.h"
#include "recorder/thread/slow_path.h"

namespace mpitap::recorder {

using journal::Recording;
using journal::Unrecorded;

namespace {

constexpr std::uint32_t kUntimedPolls = 30;  // a prime period, so that a loop's own rhythm is not sampled

Unrecorded whyOnlyCounted(Recording recording) {
  if (recording == Recording::Full) return state().hasFailed() ? Unrecorded::Failed : Unrecorded::Full;
  return recording == Recording::Paused ? Unrecorded::Paused : Unrecorded::Early;
}

}  // namespace

void Recorder::enter(const Function& function, SiteId site, CallKind kind) {
  const bool excluded = function.excluded;
  if (depth_ > 0) {
    writer_.publish();  // takes back the outer call's awaited requests
    frames_[depth_ - 1].mayFold = false;
    if (frames_[depth_ - 1].fold != nullptr) record();
  }
  catchUp();

  Frame& frame = frames_[depth_];
  frame.site = site;
  frame.mayFold = false;
  std::ranges::copy(readCounters(), frame.counters.begin());
  const bool onlyCounts = recording_ != Recording::On || (!attached_ && store_.isBacklogFull());
  if (excluded || (onlyCounts && kind != CallKind::AlwaysRecorded)) {
    frame.total = totalOf(function, site, excluded ? Unrecorded::Excluded : whyOnlyCounted(recording_));
    ++frame.total->calls;
    if (countingAt_ != 0 && !excluded) rememberTotal(function, site, frame.total);
  } else if (kind == CallKind::Poll && depth_ == 0 && state().settings().foldPolls) {
    Fold* const fold = findFold(site);
    if (fold != nullptr && joinFold(*fold)) return;
    if (fold != nullptr || openFolds_ == kMaxFolds) openFolds_ = 0;
    frame.mayFold = true;
  } else {
    openFolds_ = 0;
  }
  ++depth_;
  frame.entered = collectors::Clock::now();
  if (frame.total == nullptr) writeEnter(frame);
  if (frame.total != nullptr || recording_ != Recording::On || depth_ > 1) show(frame, function, kind);
}

// A callback's local call leaves the call around it shown, with its operations.
void Recorder::show(Frame& frame, const Function& function, CallKind kind) {
  if (depth_ > 1 && function.local) return;
  if (frame.total == nullptr && recording_ == Recording::On) return live_.followEvents();
  frame.shownAs = function.name;
  live_.enter(frame.site, function.name, frame.entered, kind == CallKind::Poll);
}

void Recorder::stopShowing(Ticks now, bool unsuccessful) {
  const Frame* const outer = depth_ > 1 ? &frames_[depth_ - 2] : nullptr;
  if (outer != nullptr && outer->shownAs != nullptr) {
    live_.enter(outer->site, outer->shownAs, outer->entered, false);
  } else if (outer != nullptr || recording_ == Recording::On) {
    live_.followEvents();
  } else {
    live_.leave(now, unsuccessful);
  }
}

std::span<const std::int64_t> Recorder::countersAtEnter(const Frame& frame) const {
  return {frame.counters.data(), counters_ ? counters_->names().size() : 0};
}

void Recorder::writeEnter(const Frame& frame) {
  if (counters_) writer_.counters(countersAtEnter(frame));
  writer_.enter(frame.site, frame.entered);
}

void Recorder::record() {
  Frame& frame = frames_[depth_ - 1];
  if (frame.fold != nullptr) {
    frame.site = frame.fold->site;
    frame.mayFold = false;
    --std::exchange(frame.fold, nullptr)->record->calls;
  } else if (frame.total != nullptr) {
    --std::exchange(frame.total, nullptr)->calls;
  } else {
    return;
  }
  openFolds_ = 0;
  writeEnter(frame);
  writer_.publish();
}

void Recorder::recordFromNow() {
  Frame& frame = frames_[depth_ - 1];
  if (frame.total == nullptr) return record(), markTime();
  const Ticks now = std::max(collectors::Clock::now(), frame.entered);
  frame.total->time += now - std::exchange(frame.entered, now);
  record();
}

void Recorder::leaveSlowPath(bool unsuccessful) {
  Frame& frame = frames_[depth_ - 1];
  const Ticks now = std::max(collectors::Clock::now(), frame.entered);
  unsuccessful = unsuccessful && now - frame.entered <= kMaxFoldSpan;
  if (frame.total != nullptr) {
    std::exchange(frame.total, nullptr)->time += now - frame.entered;
  } else if (unsuccessful && frame.fold != nullptr) {
    leaveFolded(frame, now);
  } else if (unsuccessful && frame.mayFold) {
    startFold(frame, now);
  } else {
    record();
    openFolds_ = 0;
    if (counters_) writer_.counters(readCounters());
    writer_.leave(now);
  }
  writer_.publish();
  if (std::exchange(frame.shownAs, nullptr) != nullptr) stopShowing(now, unsuccessful);
  frame.expected.reset();
  --depth_;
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

journal::Total* Recorder::totalOf(const Function& function, SiteId site, Unrecorded reason) {
  const std::uint64_t key = std::uint64_t{site} << 8 | static_cast<unsigned>(reason);
  if (const auto found = totals_.find(key); found != totals_.end()) [[likely]]
    return found->second;
  journal::Total* total = &lostTotal_;
  if (mustNotAllocate(function)) {
    droppedLocalCalls = true;
    return total;
  }
  slowPath([&] {
    if (journal::Total* const added = store_.addTotal(site, reason)) total = added;
    if (total == &lostTotal_) output().lose("no room to count the calls from further call sites");
    totals_[key] = total;
  });
  return total;
}

void Recorder::rememberTotal(const Function& function, SiteId site, journal::Total* total) {
  if (total == &lostTotal_ || (site >= totalsBySite_.capacity() && mustNotAllocate(function))) return;
  if (site >= totalsBySite_.size()) slowPath([&] { totalsBySite_.resize(site + 1); });
  if (site < totalsBySite_.size()) totalsBySite_[site] = total;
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
