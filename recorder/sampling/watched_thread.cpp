#include "recorder/sampling/watched_thread.h"

#include <algorithm>

#include "collectors/sampling/perf_source.h"
#include "collectors/sampling/system_calls.h"
#include "collectors/sampling/timer_source.h"
#include "recorder/sampling/calling_threads.h"

namespace mpitap::recorder {
namespace {

constexpr Nanoseconds kShortLife = 100 * kMillisecond;
constexpr Nanoseconds kEarlyPeriod = kMillisecond / 2;
// Less between two looks is a thread that only wakes now and then, as MPI's own do.
constexpr Nanoseconds kWorthASource = kMillisecond / 2;
constexpr Nanoseconds kBetweenChoices = 200 * kMillisecond;
// How long time may wait for a snapshot or poll that tells where it was spent.
constexpr Nanoseconds kLongestDebt = 200 * kMillisecond;
// A thread with fewer faults than one in this much CPU time spends next to none in them.
constexpr Nanoseconds kRareFaults = 2 * kMillisecond;
// A sampler that a snapshot wakes has read it within this time.
constexpr Nanoseconds kPromptAnswer = kMillisecond;

}  // namespace

WatchedThread::WatchedThread(Watch& watch, int tid, Kind kind, Nanoseconds now)
    : watch_(watch),
      status_(tid),
      hidden_(watch, status_),
      kind_(kind),
      foundAt_(now),
      lookedAt_(now),
      blockedOwedSince_(now) {
  if (kind == Kind::New) return;
  cpuAtFaults_ = cpu_ = status_.cpuTime().value_or(0);
  queued_ = status_.queuedTime().value_or(0);
  work_ = status_.kernelWork();
  majorFaults_ = work_.majorFaults;
  hidden_.forgetThePast();
  if (kind != Kind::StartedMpi) {
    if (const auto blockage = status_.blockage()) hidden_.noteStackPointer(blockage->registers.stack());
    return;
  }
  hidden_.noteStackPointer(watch.stackOfMpiThread);
  index();
  if (!status_.queuedTime())
    watch_.log.remark("this kernel does not tell how long threads wait for a core, so that time is missing");
  chooseSource(watch_.period, now);
}

std::uint32_t WatchedThread::index() {
  if (!index_) index_ = watch_.log.addThread(tid(), status_.name(), kind_ == Kind::StartedMpi);
  return *index_;
}

void WatchedThread::catchEarly() {
  chooseSource(std::min(kEarlyPeriod, watch_.period), 0);
  isEarly_ = true;
}

// The kernel's snapshots are safest. A timer's are for where it refuses them, or hides much time from them.
void WatchedThread::chooseSource(Nanoseconds period, Nanoseconds now) {
  const bool muchUnseen =
      std::exchange(unseen_, 0) * watch_.period * 20 > now - nextChoice_ + kBetweenChoices;
  nextChoice_ = now + kBetweenChoices;
  if (!counts_ && !watch_.counters.empty()) counts_.emplace(watch_, tid(), kind_ == Kind::StartedMpi);
  if (std::exchange(usesTimer_, false) || !source_) {
    source_ = collectors::openPerfSource(tid(), period);
    beforeSource_ = source_ ? owedCpu_ : 0;
  }
  if (source_ && (source_->seesKernel() || !muchUnseen)) return;
  const auto signalGetsThrough = [&] { return !status_.blocksSignal(collectors::kTimerSignal); };
  auto timer =
      signalGetsThrough() && watch_.allowTimers() ? collectors::openTimerSource(tid(), period) : nullptr;
  if (!timer || !signalGetsThrough()) return;
  source_ = std::move(timer);
  usesTimer_ = true;
  hidden_.closeFaultSource();
}

// For a call whose descriptor has been closed since, or whose number is not known.
void WatchedThread::guessFile(Sighting& seen, std::uint64_t descriptor) {
  const collectors::OpenFiles::Guess file = watch_.openFiles.likeliest(status_, seen.time);
  const auto& [lastNumber, last] = lastDescriptor_;
  if (descriptor == lastNumber && last.state == ThreadState::FileIo &&
      seen.time - last.time < kLongestGuess) {
    seen.file = last.file;
  } else if (file.isActive || (!file.path.empty() && descriptor == collectors::SystemCall::kUnknown)) {
    seen.file = watch_.log.fileId(file.path);
  } else {
    return;
  }
  seen.state = ThreadState::FileIo;
}

// The sampler may ask well after a snapshot, when the program has given the number to another file. So a late
// answer counts only if all prompt ones were the same.
bool WatchedThread::hadFileThen(std::uint64_t descriptor, const Sighting& seen, bool blocked) {
  const Nanoseconds delay = blocked ? 0 : collectors::monotonicTime() - seen.time;
  auto known = filesByDescriptor_.find(descriptor);
  if (delay <= kPromptAnswer) {
    known = filesByDescriptor_.try_emplace(descriptor, seen.file).first;
    if (known->second != seen.file) known->second = 0;
  }
  return delay <= watch_.period || (known != filesByDescriptor_.end() && known->second == seen.file);
}

void WatchedThread::markCall(Sighting& seen, const collectors::SystemCall& call, bool blocked) {
  const collectors::Activity activity = collectors::activityOf(call, status_, blocked);
  seen.state = activity.state;
  seen.file = watch_.log.fileId(activity.file);
  const collectors::Subject subject = collectors::subjectOf(call.number);
  if (subject == collectors::Subject::Descriptor && seen.file != 0 &&
      !hadFileThen(call.arguments[0], seen, blocked))
    seen.file = 0;
  if (activity.descriptorIsLost && !seen.inMpi) guessFile(seen, call.arguments[0]);
  if (activity.address != 0) watch_.markFault(seen, activity.address, seen.time);
  if (subject == collectors::Subject::Descriptor && !activity.descriptorIsLost)
    lastDescriptor_ = {call.arguments[0], seen};
  if (!blocked && subject == collectors::Subject::Descriptor) watch_.promptUntil = seen.time + kAlertFor;
  const bool isKnown = !activity.descriptorIsLost || seen.state == ThreadState::FileIo;
  if (isKnown && (!blocked || subject == collectors::Subject::Descriptor)) hidden_.noteCall(seen, subject);
}

void WatchedThread::takeSnapshot(const collectors::Snapshot& snapshot) {
  const bool hasBlocked = watch_.stacks.readsScripts() && status_.blockage();
  const TakenStack stack = watch_.stacks.ofSnapshot(tid(), snapshot, hasBlocked);
  Sighting seen{snapshot.time, ThreadState::Running, stack.id, 0, 1, stack.inMpi};
  if (stack.exceedsCopy) watch_.promptUntil = snapshot.time + kAlertFor;
  if (stack.call) {
    markCall(seen, *stack.call, false);
    if (seen.state == ThreadState::FileIo) lastBlocked_ = seen;
    unexplainedKernelTime_ -= watch_.period;
  } else if (const auto address =
                 snapshot.surelyInProgram ? std::nullopt : snapshot.registers.faultAddress()) {
    possibleFaults_.push_back({fresh_.size(), *address, snapshot.surelyInKernel});
  }
  if (2 * (snapshot.time - std::exchange(snapshotAt_, snapshot.time)) > 3 * watch_.period)
    missedAt_ = snapshot.time - watch_.period;
  hidden_.noteStackPointer(snapshot.registers.stack());
  hidden_.noteSnapshot(seen);
  fresh_.push_back(seen);
}

void WatchedThread::collect() {
  if (!source_) return;
  bool hasRead = !counts_;
  source_->drain([&](const collectors::Snapshot& snapshot) {
    if (!std::exchange(hasRead, true)) counts_->read();
    takeSnapshot(snapshot);
  });
}

void WatchedThread::confirmPageFaults(Nanoseconds now) {
  std::vector<PossibleFault> possible = std::exchange(possibleFaults_, {});
  if (possible.empty()) return;
  const collectors::KernelWork before = std::exchange(work_, status_.kernelWork());
  const auto faults = static_cast<Nanoseconds>(work_.faults - before.faults);
  const Nanoseconds bound = Nanoseconds{collectors::kSnapshotsHeld} * watch_.period;
  unexplainedKernelTime_ = std::clamp(unexplainedKernelTime_ + work_.time - before.time, -bound, bound);
  if (faults * kRareFaults <= cpu_ - std::exchange(cpuAtFaults_, cpu_)) return;
  // Where nothing but the thread's time in the kernel tells of faults, the likeliest are at the edge of a
  // page.
  std::ranges::stable_sort(possible, {}, [](const PossibleFault& fault) {
    return std::min(fault.address % 4096, 4096 - fault.address % 4096);
  });
  for (const PossibleFault& fault : possible) {
    const bool isSure = collectors::processor::kShowsRetry || fault.surelyInKernel;
    if (!isSure && 2 * unexplainedKernelTime_ < watch_.period) continue;
    unexplainedKernelTime_ -= watch_.period;
    watch_.markFault(fresh_[fault.place], fault.address, now);
    lastFault_ = fresh_[fault.place];
  }
}

std::uint32_t WatchedThread::takePeriods(Nanoseconds& owed) const {
  const Nanoseconds periods = std::max<Nanoseconds>(owed + watch_.period / 2, 0) / watch_.period;
  owed -= periods * watch_.period;
  return static_cast<std::uint32_t>(periods);
}

// One sample for each snapshot, unless the clock tells of many more or fewer.
void WatchedThread::payForSnapshots(Nanoseconds now) {
  const Nanoseconds period = watch_.period;
  confirmPageFaults(now);
  // A source that has filled up has lost snapshots of any kind.
  const bool standForAll = seesKernel() || fresh_.size() >= collectors::kSnapshotsHeld;
  const Nanoseconds rest = owedCpu_ - std::ssize(fresh_) * period;
  const Nanoseconds earlier = std::clamp<Nanoseconds>(rest, 0, std::max<Nanoseconds>(beforeSource_, 0));
  std::size_t count = fresh_.size() + earlier / period;
  if (rest < -period || (rest >= 2 * period && standForAll)) {
    count = takePeriods(owedCpu_);
  } else {
    owedCpu_ -= static_cast<Nanoseconds>(count) * period;
  }
  for (std::size_t place = 0; place < fresh_.size(); ++place) {
    Sighting seen = fresh_[place];
    const auto before = [&](std::size_t end) { return (end * count + fresh_.size() / 2) / fresh_.size(); };
    seen.count = static_cast<std::uint32_t>(before(place + 1) - before(place));
    if (seen.count != 0) paid_.push_back(seen);
  }
  latest_ = std::exchange(fresh_, {});
  beforeSource_ = 0;
}

void WatchedThread::payRunning(Nanoseconds now) {
  const Nanoseconds period = watch_.period;
  if (!fresh_.empty()) payForSnapshots(now);
  // Each period that has passed without its snapshot is hidden time. A source that sees everything is only
  // late.
  const bool mayStillCome = seesKernel() || nextChoice_ == 0;
  const Nanoseconds least = mayStillCome         ? std::max(kLongestDebt, 2 * period)
                            : hidden_.callsMpi() ? period + period / 4
                                                 : 4 * period;
  const Nanoseconds owed = owedCpu_ - (seesKernel() ? 0 : beforeSource_);
  const bool isKernelTime = source_ && !seesKernel();
  // A file may be open for only a moment, so the evidence cannot wait until the time is found missing.
  if (owed >= least || (now < hidesUntil_ && !seesKernel())) hidden_.gatherEvidence(isKernelTime);
  if (owed < least) return;
  const auto periods = static_cast<std::uint32_t>(owed / period);
  owedCpu_ -= periods * period;
  unseen_ += periods;
  if (now - snapshotAt_ > period) missedAt_ = now - (now - snapshotAt_) % period;
  hidden_.explain(periods, isKernelTime, std::max(missedAt_, lookedAt_), paid_);
  // Now and then a snapshot falls into an interrupt, which is no reason to look more often.
  const bool isFrequent = periods > 1 || now - hiddenAt_ < 20 * period;
  if (isFrequent && hidden_.callsMpi()) {
    // Otherwise the looks would come mostly when the thread yields its core, which MPI does.
    if (hidesUntil_ == 0) collectors::preemptWhenWoken();
    hidesUntil_ = now + kAlertFor;
  }
  watch_.pollUntil = std::max(watch_.pollUntil, hidesUntil_);
  hiddenAt_ = now;
}

// A thread loses its core wherever it runs.
void WatchedThread::payQueued(Nanoseconds now) {
  if (latest_.empty() && source_ && owedQueued_ < kLongestDebt) return;
  const std::size_t count = takePeriods(owedQueued_);
  const std::size_t places = std::max<std::size_t>(std::min(count, latest_.size()), 1);
  for (std::size_t place = 0; place < places && count != 0; ++place) {
    const Sighting near =
        latest_.empty() ? Sighting{} : latest_[(2 * place + 1) * latest_.size() / (2 * places)];
    paid_.push_back({near.time > lookedAt_ ? near.time : now, ThreadState::NoCore, near.stack, 0,
                     static_cast<std::uint32_t>((place + 1) * count / places - place * count / places)});
  }
}

void WatchedThread::pollBlocked(Nanoseconds now) {
  blocked_.reset();
  const auto blockage = owedBlocked_ >= watch_.period / 2 ? status_.blockage() : std::nullopt;
  if (!blockage) return;
  Sighting seen{now, ThreadState::PageFault, watch_.stacks.ofBlockedThread(tid(), blockage->registers)};
  seen.inMpi = isInMpiCall(tid()).value_or(false);
  // A thread that has moved meanwhile may have changed its stack, unless it is back at the same place.
  const auto again = status_.cpuTime() == cpu_ ? blockage : status_.blockage();
  if (!again || again->registers.values != blockage->registers.values) return;
  if (blockage->call) {
    markCall(seen, *blockage->call, true);
  } else {
    markBlockedFault(seen);
  }
  hidden_.noteStackPointer(blockage->registers.stack());
  lastBlocked_ = blocked_ = seen;
}

// The fault's address is not known. It is most likely in the file of the last one that was seen, and a major
// fault is I/O in any case.
void WatchedThread::markBlockedFault(Sighting& seen) {
  const std::uint64_t major = status_.kernelWork().majorFaults;
  const bool hasWaited = std::exchange(majorFaults_, major) != major;
  const Sighting& last = hidden_.lastFault().time > lastFault_.time ? hidden_.lastFault() : lastFault_;
  const bool wasInFile = last.state == ThreadState::FileIo && seen.time - last.time < kLongestGuess;
  if (!hasWaited && !wasInFile) return;
  seen.state = ThreadState::FileIo;
  seen.file = wasInFile ? last.file : watch_.log.fileId(watch_.mappedFiles.largest(seen.time));
}

// Short blocks escape the polls, above all on the sampler's own core. They are most likely where the thread
// last blocked, or in the file I/O that it was seen running in.
Sighting WatchedThread::guessBlockage(Nanoseconds now) const {
  const bool recent = lastBlocked_ && now - lastBlocked_->time < kLongestGuess;
  Sighting guess = recent ? *lastBlocked_ : Sighting{now, ThreadState::Blocked};
  guess.time = now;
  return guess;
}

void WatchedThread::payBlocked(Nanoseconds now) {
  if (blocked_) {
    blocked_->time = now;
    blocked_->count = takePeriods(owedBlocked_);
    if (blocked_->count != 0) paid_.push_back(*blocked_);
  }
  if (owedBlocked_ < watch_.period) {
    blockedOwedSince_ = now;
    return;
  }
  // A thread that never blocked lost the time to a hypervisor, or is still queued.
  const std::uint64_t switches = status_.voluntarySwitches();
  if (std::exchange(switches_, switches) == switches && blockedOwedSince_ == lookedAt_) {
    owedBlocked_ = 0;
    blockedOwedSince_ = now;
  } else if (now - blockedOwedSince_ > kLongestDebt) {
    const std::uint32_t periods = takePeriods(owedBlocked_);
    if (!status_.isZombie()) paid_.emplace_back(guessBlockage(now)).count = periods;
    blockedOwedSince_ = now;
  } else if (source_) {
    watch_.pollUntil = now + kAlertFor;
  }
}

std::optional<Nanoseconds> WatchedThread::look(Nanoseconds now) {
  const auto cpu = status_.cpuTime();
  if (!cpu || *cpu < cpu_) return std::nullopt;
  const Nanoseconds ran = *cpu - std::exchange(cpu_, *cpu);
  owedCpu_ += ran;
  if (counts_ && ran != 0 && fresh_.empty()) counts_->read();  // for time that gives no snapshots
  const Nanoseconds queued = ran == 0 ? queued_ : status_.queuedTime().value_or(queued_);
  const Nanoseconds waited = queued - std::exchange(queued_, queued);
  owedQueued_ += waited;
  owedBlocked_ = std::max(owedBlocked_ + now - lookedAt_ - ran - waited, -watch_.period);
  if (ran != 0 || !blocked_) pollBlocked(now);
  if (ran != 0 && blocked_ && source_) watch_.pollUntil = now + kAlertFor;

  if (now > foundAt_ && std::exchange(isEarly_, false) && source_) source_->setPeriod(watch_.period);
  if (now > foundAt_ && now >= nextChoice_ && (source_ ? unseen_ != 0 : ran >= kWorthASource))
    chooseSource(watch_.period, now);
  hidden_.noteLook(now, ran, blocked_.has_value());
  payRunning(now);
  payQueued(now);
  payBlocked(now);
  lookedAt_ = now;
  if (index_ || now - foundAt_ >= kShortLife) logPaid(now);
  return ran;
}

// Hidden time is found a little late. While there is any, the newest samples wait, so that all come in order.
void WatchedThread::logPaid(Nanoseconds now) {
  std::ranges::stable_sort(paid_, {}, &Sighting::time);
  const Nanoseconds until = now < hidesUntil_ ? now - std::min(3 * watch_.period, kShortLife) : now;
  const auto end = until == now ? paid_.end() : std::ranges::upper_bound(paid_, until, {}, &Sighting::time);
  for (const Sighting& seen : std::span(paid_.begin(), end)) log(index(), seen);
  paid_.erase(paid_.begin(), end);
}

void WatchedThread::log(std::uint32_t thread, const Sighting& seen) {
  watch_.log.add(thread, seen, counts_ ? counts_->takeFor(seen) : journal::SampleCounts());
}

WatchedThread::Remains WatchedThread::leave(bool ended) {
  confirmPageFaults(lookedAt_);
  if (!ended) {
    // What is left is too little for a stack of its own, or came before the first.
    Sighting last = latest_.empty() ? Sighting{} : latest_.back();
    last.time = lookedAt_;
    last.count = takePeriods(owedCpu_);
    if (last.count != 0) paid_.push_back(last);
  }
  for (const Sighting& seen : paid_) log(ended && !index_ ? journal::kShortLivedThreads : index(), seen);
  if (index_) watch_.log.endThread(*index_);
  Remains remains{owedCpu_, fresh_.empty() ? latest_ : fresh_, index_.has_value()};
  if (remains.wasLongLived && !remains.sightings.empty()) {
    const Sighting last = remains.sightings.back();
    const auto unpaid = static_cast<std::size_t>(std::max<Nanoseconds>(owedCpu_, 0) / watch_.period);
    remains.sightings.resize(fresh_.size() + unpaid + 1, last);  // it ran on after its last snapshot
  }
  return remains;
}

}  // namespace mpitap::recorder
