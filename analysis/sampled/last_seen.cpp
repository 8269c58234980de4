#include "analysis/sampled/last_seen.h"

#include <algorithm>

namespace mpitap::analysis {
namespace {

constexpr Time kHandlersTime =
    200'000'000;  // within which a sample may be of a fault's handler, whatever its stack
constexpr Time kLately = 1'000'000'000;
constexpr Time kJustBefore = 300'000'000;

}  // namespace

bool LastSeenTracker::isInsideFault(StackId stack) const {
  if (!routines_.isWhole(stack)) return true;
  while (stack > fault_->stack) stack = routines_.callerOf(stack);
  return stack == fault_->stack;
}

void LastSeenTracker::add(const trace::Usage& usage) {
  lastSign_ = std::max(lastSign_, usage.time);
  memoryBefore_ = std::exchange(memory_, usage.memoryBytes);
  std::erase_if(faultsByRoutine_,
                [&](const auto& entry) { return entry.second.latest < usage.time - kLately; });
  for (auto& [routine, faults] : faultsByRoutine_) faults.time /= 2;
}

void LastSeenTracker::add(const trace::Sample& sample) {
  lastSign_ = std::max(lastSign_, sample.time);
  if (sample.stack == trace::kNoStack || sample.state == trace::ThreadState::NoCore) return;
  if (fault_ && sample.thread == fault_->thread && sample.time > fault_->time + kHandlersTime &&
      !routines_.endsInMpi(sample.stack) && !isInsideFault(sample.stack))
    fault_.reset();

  if (const StackId stack = routines_.chargedIn(sample.stack);
      stack != trace::kNoStack && sample.state == trace::ThreadState::PageFault) {
    PageFaults& faults = faultsByRoutine_[routines_.routineOf(stack)];
    faults = {faults.time + sample.length, sample.time, stack};
  }
  if (isWorker(sample)) lastWorked_ = std::max(lastWorked_, sample.time);
  path_.clear();
  for (StackId stack = sample.stack; stack != trace::kNoStack; stack = routines_.callerOf(stack)) {
    if (routines_.isWorthNaming(stack)) path_.push_back(routines_.routineOf(stack));
  }
  Trail& trail = trails_[sample.thread];
  trail.last = sample;
  const auto [kept, differing] =
      std::mismatch(trail.since.begin(), trail.since.end(), path_.rbegin(), path_.rend(),
                    [](const auto& known, RoutineId id) { return known.first == id; });
  trail.since.erase(kept, trail.since.end());
  std::for_each(differing, path_.rend(),
                [&](RoutineId id) { trail.since.emplace_back(id, sample.time - sample.length); });
}

// A handler that prints a fault then raises it again, or aborts.
void LastSeenTracker::add(const trace::Fault& fault) {
  if (fault.signal == 0) return fault_.reset();
  const bool follows = fault_ && (fault.thread == fault_->thread ? isInsideFault(fault.stack)
                                                                 : fault.time < fault_->time + kHandlersTime);
  if (follows) return;
  fault_ = fault;
  // The very last sample does not tell, as it may be of the handler, or of time that was only guessed at.
  workedUntilFault_ = lastWorked_ > fault.time - kJustBefore;
}

bool LastSeenTracker::isWorker(const trace::Sample& sample) const {
  return !isMain(sample.thread) && isWork(routines_.activityOf(sample));
}

trace::Frame LastSeenTracker::routineWithMostFaults() const {
  const auto most = std::ranges::max_element(faultsByRoutine_, {}, [](const auto& entry) {
    return std::pair(entry.second.time, entry.second.latest);
  });
  return most != faultsByRoutine_.end() ? routines_.frameOf(most->second.stack) : trace::Frame();
}

SeenThread LastSeenTracker::describe(std::uint32_t thread, const Trail& trail) const {
  SeenThread seen{samples_.threads.at(thread).name, trail.last.time,
                  routines_.activityOf(trail.last), routines_.endsInMpi(trail.last.stack),
                  std::string(trail.last.file),     routines_.framesOf(trail.last.stack)};
  std::for_each(trail.since.rbegin(), trail.since.rend(),
                [&](const auto& entry) { seen.since.push_back(entry.second); });
  return seen;
}

LastSeen LastSeenTracker::finish() const {
  LastSeen seen{rank_};
  for (const auto& [thread, trail] : trails_) {
    if (isMain(thread)) {
      seen.main = describe(thread, trail);
    } else if (isWorker(trail.last) && trail.last.time > seen.worker.time) {
      seen.worker = describe(thread, trail);
    }
  }
  if (seen.worker.time < seen.main.time - kLately) seen.worker = {};
  if (!samples_.mayEndEarly) seen.end = {lastSign_, memoryBefore_, memory_, routineWithMostFaults()};
  if (!fault_) return seen;
  seen.signal = fault_->signal;
  const trace::SampledThread& thread = samples_.threads.at(fault_->thread);
  seen.workedUntilFault = workedUntilFault_;
  seen.faultedElsewhere = !isMain(fault_->thread);
  seen.faulted = {isMain(fault_->thread) ? "" : thread.name, fault_->time};
  seen.faulted.stack = routines_.framesOf(fault_->stack);
  seen.faulted.outOfStack = fault_->outOfStack;
  return seen;
}

}  // namespace mpitap::analysis
