#include "journal/write/sample_thinner.h"

#include <algorithm>
#include <cmath>

namespace mpitap::journal {
namespace {

// A sample that stands for others keeps its own rates, since theirs were those of other code.
SampleCounts scaled(SampleCounts counts, double factor) {
  for (std::int64_t& count : counts) {
    if (count > 0) count = std::llround(std::min(factor * static_cast<double>(count), 0x1p62));
  }
  return counts;
}

}  // namespace

SampleThinner::SampleThinner(const SampleNames& names, const SampleEncoder& from, SampleEncoder& to,
                             std::uint32_t least)
    : names_(names), from_(from), to_(to), least_(least), random_(from.size()) {
  to_.add(Note{NoteKind::Full,
               "the samples reached their limit of size, so the older ones were thinned: each stands for a "
               "longer time"});
}

// Definitions come again with their first use.
void SampleThinner::add(SampleRecord record, bool isOld) {
  if (!isOld) payShortLived();
  if (const auto* const batch = std::get_if<SampleBatch>(&record)) {
    addBatch(*batch, isOld);
  } else if (std::holds_alternative<Usage>(record)) {
    if (isOld && samplesSinceUsage_ < kSamplesPerUsage) return;
    samplesSinceUsage_ = 0;
    to_.add(std::move(record));
  } else if (auto* const fault = std::get_if<Fault>(&record)) {
    fault->stack = from_.nameOfStack(fault->stack);
    to_.add(*fault);
  } else if (std::holds_alternative<OutOfStack>(record) || std::holds_alternative<Counters>(record) ||
             std::holds_alternative<NotACount>(record)) {
    to_.add(std::move(record));
  } else if (const auto* const note = std::get_if<Note>(&record)) {
    if (note->kind != NoteKind::Full) to_.add(*note);
  }
}

// No later sample may come to take what they are owed.
void SampleThinner::payShortLived() {
  lastShortLived_.count = takePeriods(sums_[kShortLivedThreads], 0, false);
  if (lastShortLived_.count != 0) to_.add(SampleBatch{lastShortLivedAt_, 0, {}, {lastShortLived_}});
}

// Each thread keeps a name and a sample, and a program may start threads without end.
bool SampleThinner::isShortLived(std::uint32_t thread) const {
  if (thread == kShortLivedThreads || from_.periodsOf(thread) >= least_) return false;
  const SampleNames::KnownThread& known = names_.threads.at(thread);
  return known.hasEnded && !known.definition.startedMpi;
}

// Returns how many periods the sample stands for, or 0 if it is dropped.
std::uint32_t SampleThinner::takePeriods(Sum& sum, std::uint32_t count, bool mayDrop) {
  if (mayDrop && count >= least_) return count;
  sum.owed += count;
  // Equal steps could keep time with a loop of the program, and always meet the same part of it.
  if (sum.goal == 0) sum.goal = least_ + static_cast<std::uint32_t>(random_() % (2 * std::uint64_t{least_}));
  if (mayDrop && sum.owed < sum.goal) return 0;
  const std::uint64_t taken = mayDrop ? std::exchange(sum.goal, 0) : std::min<std::uint64_t>(sum.owed, ~0U);
  sum.owed -= taken;
  return static_cast<std::uint32_t>(taken);
}

void SampleThinner::addBatch(const SampleBatch& batch, bool isOld) {
  SampleBatch kept{batch.ticks};
  for (std::size_t index = 0; index < batch.samples.size(); ++index) {
    Sample sample = batch.samples[index];
    std::uint32_t thread = threadOf(sample);
    bool isLast = (sums_[thread].read += sample.count) == from_.periodsOf(thread);
    if (isOld && isShortLived(thread)) {
      sample.threadAndState %= 1U << Sample::kStateBits;
      thread = kShortLivedThreads;
      isLast = false;
    }
    sample.count = takePeriods(sums_[thread], sample.count, isOld && !isLast);
    sample.stack = from_.nameOfStack(sample.stack);
    if (thread == kShortLivedThreads) {
      lastShortLived_ = sample;
      lastShortLivedAt_ = batch.ticks;
    }
    if (sample.count == 0) continue;
    kept.samples.push_back(sample);
    if (index < batch.counts.size())
      kept.counts.push_back(scaled(batch.counts[index], 1.0 * sample.count / batch.samples[index].count));
  }
  samplesSinceUsage_ += kept.samples.size();
  if (!kept.samples.empty()) to_.add(std::move(kept));
}

}  // namespace mpitap::journal
