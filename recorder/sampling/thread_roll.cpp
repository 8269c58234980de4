#include "recorder/sampling/thread_roll.h"

#include <algorithm>
#include <utility>

#include "recorder/quiet_thread.h"

namespace mpitap::recorder {
namespace {

// A source takes a tenth of a millisecond to open, so few threads get one before they have run for a while.
constexpr Nanoseconds kEarlyCatchEvery = 40 * kMillisecond;
constexpr Nanoseconds kEarlyCatchesAtOnce = 8;
constexpr std::size_t kStacksOfEnded = 32;

}  // namespace

ThreadRoll::ThreadRoll(Watch& watch, int mpiThread) : watch_(watch) {
  const Nanoseconds now = collectors::monotonicTime();
  accounted_ = programsCpuTime();
  for (const int tid : process_.threads()) {
    if (!isQuietThread(tid) && tid != mpiThread)
      threads_.try_emplace(tid, watch_, tid, WatchedThread::Kind::Earlier, now);
  }
  threads_.try_emplace(mpiThread, watch_, mpiThread, WatchedThread::Kind::StartedMpi, now);
}

Nanoseconds ThreadRoll::programsCpuTime() {
  Nanoseconds own = 0;
  for (const int tid : quietThreads()) own += collectors::readClock(collectors::cpuClockOf(tid)).value_or(0);
  return collectors::readClock(CLOCK_PROCESS_CPUTIME_ID).value_or(0) - own;
}

void ThreadRoll::collect() {
  for (auto& [tid, thread] : threads_) thread.collect();
}

void ThreadRoll::look(Nanoseconds now) {
  const Nanoseconds used =
      programsCpuTime();  // first, so that no living thread's time is taken for another's
  for (auto entry = threads_.begin(); entry != threads_.end();) {
    if (const auto ran = entry->second.look(now)) {
      accounted_ += *ran;
      ++entry;
      continue;
    }
    entry->second.collect();
    const WatchedThread::Remains remains = entry->second.leave(true);
    accounted_ -= remains.cpu;
    if (remains.wasLongLived) {
      ofLongLived_.insert(ofLongLived_.end(), remains.sightings.begin(), remains.sightings.end());
    } else {
      ofEnded_.insert(ofEnded_.end(), remains.sightings.begin(), remains.sightings.end());
    }
    entry = threads_.erase(entry);
  }
  if (process_.threadCount() != threads_.size() + quietThreads().size()) findNew(now);
  owed_ = used - accounted_;
  payForEnded(now, false);
}

void ThreadRoll::findNew(Nanoseconds now) {
  for (const int tid : process_.threads()) {
    if (isQuietThread(tid)) continue;
    const auto [entry, isNew] = threads_.try_emplace(tid, watch_, tid, WatchedThread::Kind::New, now);
    if (!isNew) continue;
    watch_.pollUntil = std::max(watch_.pollUntil, now + 100 * kMillisecond);
    earlyCatchesPaidAt_ = std::max(earlyCatchesPaidAt_, now - kEarlyCatchesAtOnce * kEarlyCatchEvery);
    if (earlyCatchesPaidAt_ < now) {
      earlyCatchesPaidAt_ += kEarlyCatchEvery;
      entry->second.catchEarly();
    }
    accounted_ += entry->second.look(now).value_or(0);
  }
}

void ThreadRoll::payPeriod(Sighting seen, Nanoseconds now) {
  seen.time = now;
  watch_.log.add(journal::kShortLivedThreads, seen);
  accounted_ += watch_.period;
  owed_ -= watch_.period;
}

void ThreadRoll::payForEnded(Nanoseconds now, bool last) {
  for (const Sighting& seen : std::exchange(ofLongLived_, {})) {
    if (owed_ >= watch_.period / 2) payPeriod(seen, now);
  }
  while (!ofEnded_.empty() &&
         (ofEnded_.size() > kStacksOfEnded || ofEnded_.front().time < now - kLongestGuess))
    ofEnded_.pop_front();
  if (owed_ < watch_.period) {
    owedSince_ = now;
    return;
  }
  watch_.pollUntil = std::max(watch_.pollUntil, now + kAlertFor);
  if (ofEnded_.empty() && now - owedSince_ < kAlertFor && !last) return;
  while (owed_ >= watch_.period)
    payPeriod(ofEnded_.empty() ? Sighting{} : ofEnded_[turn_++ % ofEnded_.size()], now);
  owedSince_ = now;
}

void ThreadRoll::finish() {
  payForEnded(collectors::monotonicTime(), true);
  for (auto& [tid, thread] : threads_) thread.leave(false);
}

std::uint32_t ThreadRoll::indexOf(int tid) {
  const auto found = threads_.find(tid);
  return found == threads_.end() ? journal::kShortLivedThreads : found->second.index();
}

std::vector<int> ThreadRoll::descriptors() const {
  std::vector<int> all;
  for (const auto& [tid, thread] : threads_) {
    if (const int descriptor = thread.descriptor(); descriptor >= 0) all.push_back(descriptor);
  }
  return all;
}

journal::Usage ThreadRoll::usage() const {
  std::vector<int> tids;
  tids.reserve(threads_.size());
  for (const auto& [tid, thread] : threads_) tids.push_back(tid);
  return process_.usage(tids);
}

}  // namespace mpitap::recorder
