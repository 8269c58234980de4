#include "recorder/sampling/hidden_time.h"

#include <algorithm>
#include <cmath>

#include "collectors/sampling/perf_source.h"
#include "recorder/sampling/calling_threads.h"

namespace mpitap::recorder {
namespace {

using collectors::Subject;

// Usual costs in nanoseconds. They only weigh the suspects against each other, and bound what each is given.
constexpr double kCostOfFault = 1000;
constexpr double kCostOfFaultInFile = 4000;  // it maps the pages around it too
constexpr double kCostOfPage = 250;          // that comes or goes; a fault on a huge page brings 512
constexpr double kCostOfTransfer = 1000;
constexpr double kCostOfByte = 0.25;
constexpr double kSlowestMachine = 10;  // takes that many times as long

// In periods.
constexpr double kHalfLifeOfCredit = 20;
constexpr Nanoseconds kNoiseOfLead = 8;
constexpr Nanoseconds kLately = 3;

// Each takes locked memory.
constexpr int kMostFaultSources = 4;

}  // namespace

HiddenTime::HiddenTime(Watch& watch, collectors::ThreadStatus& status)
    : watch_(watch), status_(status), random_(status.tid()) {}

void HiddenTime::forgetThePast() {
  work_ = status_.kernelWork();
  transfers_ = status_.transfers();
  pages_ = collectors::residentPages();
}

void HiddenTime::noteSnapshot(const Sighting& seen) {
  leadOfSnapshots_ += seen.inMpi ? watch_.period : -watch_.period;
  lastSnapshotInMpi_ = seen.inMpi;
  Nanoseconds& seenAt = seen.inMpi ? inMpiAt_ : outsideMpiAt_;
  seenAt = std::max(seenAt, seen.time);
  if (seen.inMpi) lastInMpi_ = seen;
}

// Even where the kernel is hidden, a snapshot that falls on its way out shows the call. Short calls are often
// caught so.
void HiddenTime::noteCall(const Sighting& seen, Subject subject) {
  if (seen.inMpi) return;
  const bool isRunning = seen.state != ThreadState::Blocked && seen.state != ThreadState::Asleep;
  if (subject == Subject::Descriptor) {
    lastTransfer_ = seen;
    if (!isRunning) lastTransfer_.state = ThreadState::SystemCall;
  } else if (isRunning) {
    Suspect& suspect = suspects_[subject == Subject::Memory ? kFaults : kOtherCalls];
    suspect.where = seen;
    accuse(suspect, static_cast<double>(watch_.period));
  }
}

void HiddenTime::noteLook(Nanoseconds now, Nanoseconds ran, bool isBlocked) {
  const Nanoseconds period = watch_.period;
  const double periods = static_cast<double>(ran) / static_cast<double>(period);
  for (Suspect& suspect : suspects_) {
    suspect.credit *= std::exp2(-periods / kHalfLifeOfCredit);
    suspect.heat *= std::exp2(-periods);
  }
  now_ = now;
  isPolled_ = ran <= kLately * std::max(period, 10 * kMillisecond);
  const Nanoseconds seen = std::exchange(leadOfSnapshots_, 0);
  if (faultSource_ && now - faultsWantedAt_ > kLongestGuess) closeFaultSource();
  const std::optional<bool> inCall = ran == 0 ? std::nullopt : isInMpiCall(status_.tid());
  if (!inCall) return;
  callsMpi_ = true;
  (*inCall ? inMpiAt_ : outsideMpiAt_) = now;
  // Where a thread blocks says little of where it has run.
  if (!isPolled_ || isBlocked) return;
  const Nanoseconds bound = 4 * kNoiseOfLead * period;
  leadOfMpi_ = std::clamp(leadOfMpi_ + (*inCall ? ran : -ran) - seen, -bound, bound);
}

void HiddenTime::accuse(Suspect& suspect, double likelyTime) const {
  suspect.heat += likelyTime;
  suspect.credit =
      std::min(suspect.credit + kSlowestMachine * likelyTime,
               kHalfLifeOfCredit * static_cast<double>(std::max(watch_.period, 10 * kMillisecond)));
}

void HiddenTime::closeFaultSource() {
  if (faultSource_) --watch_.faultSources;
  faultSource_.reset();
}

// Takes the stack of about one fault in each period.
void HiddenTime::followFaults(std::uint64_t faults) {
  if (faultSource_) {
    faultSource_->drain([&](const collectors::Snapshot& snapshot) {
      const TakenStack stack = watch_.stacks.ofSnapshot(status_.tid(), snapshot, false);
      Sighting& where =
          suspects_[kFaults].where = {.time = snapshot.time, .stack = stack.id, .inMpi = stack.inMpi};
      watch_.markFault(where, snapshot.registers.faultAddress().value_or(0), now_);
      stackPointer_ = snapshot.registers.stack();
    });
  }
  const Nanoseconds span = std::max(now_ - gatheredAt_, watch_.period);
  const auto inPeriod = std::max<std::int64_t>(static_cast<std::int64_t>(faults) * watch_.period / span, 16);
  if (faults < 16) return;
  faultsWantedAt_ = now_;
  if (!faultSource_ && watch_.faultSources < kMostFaultSources) {
    faultSource_ = collectors::openFaultSource(status_.tid(), inPeriod);
    if (faultSource_) ++watch_.faultSources;
  }
  if (faultSource_) faultSource_->setPeriod(inPeriod);
}

// For faults that have given no snapshot. They are in a file if more of such pages have come or gone than
// others.
void HiddenTime::locateFaults(const std::optional<TakenStack>& latestCall, double leadOfFilePages) {
  Sighting& where = suspects_[kFaults].where;
  if (latestCall) {
    where.time = now_;
    where.stack = latestCall->id;
    where.inMpi = latestCall->inMpi;
  }
  if ((faultSource_ && isRecent(where)) || leadOfFilePages == 0) return;
  where.time = std::max(where.time, gatheredAt_);
  const std::string file = leadOfFilePages > 0 ? watch_.mappedFiles.largest(now_) : "";
  where.state = file.empty() ? ThreadState::PageFault : ThreadState::FileIo;
  where.file = watch_.log.fileId(file);
}

void HiddenTime::locateTransfers(const std::optional<TakenStack>& latestCall) {
  Sighting& where = suspects_[kTransfers].where;
  if (lastTransfer_.time > where.time) where = lastTransfer_;
  if (!isRecent(where)) where = {};
  if (latestCall) where = {.time = now_, .stack = latestCall->id, .inMpi = latestCall->inMpi};
  if (where.inMpi) return;
  const collectors::OpenFiles::Guess file = watch_.openFiles.likeliest(status_, now_);
  if (!file.isActive && isRecent(lastTransfer_)) {
    where.state = lastTransfer_.state;
    where.file = lastTransfer_.file;
  } else {
    // Much traffic on a pipe or socket would have blocked the thread, and so shown its descriptor.
    where.state = ThreadState::FileIo;
    where.file = watch_.log.fileId(file.path);
  }
}

HiddenTime::Counts HiddenTime::readCounts() {
  const collectors::KernelWork earlier = std::exchange(work_, status_.kernelWork());
  const collectors::Transfers total = status_.transfers();
  const collectors::Transfers transfers = total - std::exchange(transfers_, total);
  const collectors::ResidentPages pages = std::exchange(pages_, collectors::residentPages());
  const auto change = [&](std::uint64_t from, std::uint64_t to) {
    return pages.all == 0 ? 0 : std::abs(static_cast<double>(to) - static_cast<double>(from));
  };
  const double ownPages = change(pages.all - pages.ofFiles, pages_.all - pages_.ofFiles);
  const std::uint64_t faults = work_.faults - earlier.faults;
  const double costOfFault = lastFault().state == ThreadState::FileIo ? kCostOfFaultInFile : kCostOfFault;
  unpaidKernelTime_ = std::min(unpaidKernelTime_, kNoiseOfLead * watch_.period) + work_.time - earlier.time;
  return {faults, change(pages.ofFiles, pages_.ofFiles) - ownPages,
          std::max(costOfFault * static_cast<double>(faults), kCostOfPage * ownPages),
          kCostOfTransfer * static_cast<double>(transfers.calls) +
              kCostOfByte * static_cast<double>(transfers.bytesRead + transfers.bytesWritten)};
}

void HiddenTime::searchStack(bool lacksFaults, bool hasTransferred, double leadOfFilePages) {
  // A transfer is counted only when it has ended, so the search goes on for a while after the last one.
  const bool mayTransfer = hasTransferred || 2 * suspects_[kTransfers].credit > watch_.period;
  if (!lacksFaults && !mayTransfer) return;
  const std::optional<TakenStack> call =
      stackPointer_ == 0 ? std::nullopt : watch_.stacks.ofLatestCall(status_.tid(), stackPointer_);
  if (call && call->inMpi) lastInMpi_ = {.time = now_, .stack = call->id, .inMpi = true};
  if (call && !call->inMpi) nextSearch_ = now_ + kLately * watch_.period;
  const bool isOnMemory = call && collectors::subjectOf(call->call->number) == Subject::Memory;
  foundTransfer_ = call && !isOnMemory;
  if (lacksFaults && !foundTransfer_) locateFaults(call, leadOfFilePages);
  if (hasTransferred || foundTransfer_) locateTransfers(foundTransfer_ ? call : std::nullopt);
}

void HiddenTime::gatherEvidence(bool isKernelTime) {
  Counts counts = readCounts();
  Suspect& faults = suspects_[kFaults];
  Suspect& transfers = suspects_[kTransfers];
  if (!isRecent(faults.where)) faults.where = {.state = ThreadState::PageFault};
  if (isKernelTime) followFaults(counts.faults);
  const double notable = static_cast<double>(watch_.period) / 100;
  const bool lacksFaults = counts.faultTime > notable && faults.where.time <= gatheredAt_;
  const bool hasTransferred = counts.transferTime > notable;
  if (now_ >= nextSearch_) searchStack(lacksFaults, hasTransferred, counts.leadOfFilePages);
  // A call that reads into fresh memory makes faults that the program's code does not meet.
  if (lacksFaults && hasTransferred && foundTransfer_)
    counts.transferTime += std::exchange(counts.faultTime, 0);
  if (!faults.where.inMpi) accuse(faults, counts.faultTime);
  if (!transfers.where.inMpi) accuse(transfers, counts.transferTime);
  gatheredAt_ = now_;
}

// The lead is noisy where calls are shorter than a period, so it overrules the suspects only when it is
// large.
bool HiddenTime::wasInMpi(bool isKernelTime) {
  if (!callsMpi_) return isKernelTime && lastSnapshotInMpi_;  // one of MPI's own threads
  const Nanoseconds period = watch_.period;
  double heat = 0;
  for (const Suspect& suspect : suspects_) heat += suspect.heat;
  const bool isSuspected = kSlowestMachine * heat > static_cast<double>(2 * period);
  const Nanoseconds lately = (isPolled_ ? kLately : Nanoseconds{collectors::kSnapshotsHeld}) * period;
  const auto isLately = [&](Nanoseconds time) { return now_ - time < lately; };
  if (!isPolled_) return isKernelTime ? !isSuspected && isLately(inMpiAt_) : inMpiAt_ == now_;
  const Nanoseconds margin = isKernelTime ? kNoiseOfLead * period : 0;
  const bool inMpi =
      isLately(inMpiAt_) && (!isLately(outsideMpiAt_) || leadOfMpi_ > (isSuspected ? margin : -margin));
  leadOfMpi_ += inMpi ? -period : period;
  return inMpi;
}

// At random, in proportion to their heat.
HiddenTime::Suspect* HiddenTime::chooseSuspect() {
  Suspect* chosen = nullptr;
  double heat = 0;
  for (Suspect& suspect : suspects_) {
    if (2 * suspect.credit < static_cast<double>(watch_.period) || suspect.where.inMpi) continue;
    heat += suspect.heat;
    if (std::uniform_real_distribution(0.0, heat)(random_) <= suspect.heat) chosen = &suspect;
  }
  return chosen;
}

void HiddenTime::explain(std::uint32_t periods, bool isKernelTime, Nanoseconds missedAt,
                         std::vector<Sighting>& samples) {
  const Nanoseconds period = watch_.period;
  // Readers join samples to calls by time, so each gets a moment at which the thread was seen to do that.
  const auto timeOf = [&](Nanoseconds seenAt, Nanoseconds onSameSide) {
    if (!isPolled_) return missedAt;
    return now_ - seenAt < 2 * period ? seenAt : std::max(onSameSide, now_ - kLately * period);
  };
  for (std::uint32_t done = 0; done < periods; ++done) {
    Sighting sample{timeOf(0, callsMpi_ ? outsideMpiAt_ : missedAt)};
    if (wasInMpi(isKernelTime)) {
      const std::uint32_t stack = isRecent(lastInMpi_) ? lastInMpi_.stack : watch_.stacks.ofUnknownMpiCall();
      // Whether MPI was in the kernel is not known. If it was, no suspect must get that time.
      unpaidKernelTime_ = std::max(unpaidKernelTime_ - period, -2 * period);
      sample = {timeOf(0, callsMpi_ ? inMpiAt_ : missedAt), ThreadState::Running, stack, 0, 1, true};
    } else if (Suspect* const suspect =
                   isKernelTime || 2 * unpaidKernelTime_ > period ? chooseSuspect() : nullptr) {
      suspect->credit -= static_cast<double>(period);
      unpaidKernelTime_ = std::max(unpaidKernelTime_ - period, -2 * period);
      const Sighting& where = suspect->where;
      sample = {timeOf(where.time, sample.time), where.state, where.stack, where.file};
    }
    samples.push_back(sample);
  }
}

}  // namespace mpitap::recorder
