#include "analysis/sampled/routines.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/match.h>

#include "support/in_job/libraries.h"

namespace mpitap::analysis {
namespace {

static_assert(static_cast<int>(Activity::Unseen) == static_cast<int>(trace::ThreadState::Unseen));

bool isInSystemHeader(const trace::Frame& frame) {
  return frame.file.starts_with("/usr/include/") || absl::StrContains(frame.file, "/include/c++/") ||
         absl::StrContains(frame.file, "/lib/gcc/") || absl::StrContains(frame.file, "/lib/clang/");
}

}  // namespace

Time ActivityTimes::computing() const {
  const ActivityTimes& of = *this;
  return of[Activity::Running] + of[Activity::PageFaults] + of[Activity::SystemCalls] + of[Activity::Unseen];
}

Routines::Routines(const trace::SampledCode& code, const FrameFilter& filter) : code_(code) {
  absl::flat_hash_map<std::pair<std::string, std::string>, RoutineId> ids;
  for (const trace::Frame& frame : code.frames) {
    const auto id = ids.try_emplace(std::pair(frame.symbol, frame.module), ids.size()).first;
    frames_.push_back({id->second, filter.isSkipped(frame) || isInSystemHeader(frame),
                       support::isLanguageRuntime(frame.module) || frame.symbol == "_start",
                       support::isOpenMpRuntime(frame.module)});
  }
  stacks_.resize(code.stacks.size());
  for (StackId id = 1; id < code.stacks.size(); ++id) {
    const trace::Stack& stack = code.stacks[id];
    const FrameFacts& frame = frames_[stack.frame];
    StackFacts facts = stacks_[stack.caller];
    facts.whole &= stack.kind != trace::Stack::LostCallers;
    facts.worthNaming = false;
    if (stack.kind == trace::Stack::Code) {
      if (!frame.inRuntime) facts.inOpenMp = frame.inOpenMp;
      const bool hasOwn = facts.own != trace::kNoStack;
      // A user knows the C library by the functions that have names.
      const bool skips = frame.passedOver || (frame.inRuntime && frameOf(id).symbol.empty() &&
                                              frames_[code.stacks[stack.caller].frame].inRuntime);
      if (!hasOwn || !skips) facts.charged = id;
      if (!frame.inRuntime && !frame.inOpenMp && !(frame.passedOver && hasOwn)) facts.own = id;
      facts.worthNaming = !frame.inOpenMp && (facts.own != trace::kNoStack || !frame.inRuntime);
    }
    stacks_[id] = facts;
  }
}

Activity Routines::activityOf(const trace::Sample& sample) const {
  using trace::ThreadState;
  const bool blocked = sample.state == ThreadState::Asleep || sample.state == ThreadState::Blocked;
  if (sample.state == ThreadState::NoCore) return Activity::NoCore;
  if (endsInMpi(sample.stack)) return blocked ? Activity::MpiBlocked : Activity::MpiRunning;
  if (stacks_[sample.stack].inOpenMp) return blocked ? Activity::OpenMpAsleep : Activity::OpenMpSpinning;
  return static_cast<Activity>(sample.state);
}

StackId Routines::chargedIn(StackId stack, Activity activity) const {
  const StackFacts& facts = stacks_[stack];
  return activity == Activity::Running || facts.own == trace::kNoStack ? facts.charged : facts.own;
}

std::vector<trace::Frame> Routines::framesOf(StackId stack) const {
  std::vector<trace::Frame> frames;
  for (; stack != trace::kNoStack; stack = callerOf(stack)) {
    if (isWorthNaming(stack)) frames.push_back(frameOf(stack));
  }
  return frames;
}

}  // namespace mpitap::analysis
