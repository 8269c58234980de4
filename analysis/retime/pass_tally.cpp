#include "analysis/retime/pass_tally.h"

#include <algorithm>
#include <cmath>

#include "support/outside_job/mail.h"

namespace mpitap::analysis {
namespace {

constexpr Time kMostClassesOfRank = 1000;
constexpr std::size_t kMostSamplesOfJob = 1 << 19;
constexpr std::uint32_t kUnjoined = ~0U;

std::optional<Use> useOf(Activity activity, bool ofMain) {
  if (!ofMain) return isWork(activity) ? std::optional(Use::Work) : std::nullopt;
  switch (activity) {
    case Activity::FileIo:
    case Activity::Formatting: return Use::Io;
    case Activity::Pickling: return Use::Pickling;
    case Activity::LockBlocked:
    case Activity::Asleep:
    case Activity::Blocked: return Use::Blocked;
    case Activity::PageFaults: return Use::PageFaults;
    case Activity::LockSpinning:
    case Activity::PoolSpinning:
    case Activity::PoolAsleep: return Use::WaitingForThreads;
    case Activity::NoCore: return std::nullopt;
    default: return Use::Work;
  }
}

}  // namespace

PassTally::PassTally(const Scope& scope, const trace::SampledCode& code, const Routines& routines, Span run)
    : gaps(scope, code, routines, run),
      scope_(scope),
      code_(code),
      routines_(routines),
      run_(run),
      hasGaps_(!scope.gaps.empty()),
      leastNotable_((run.length() - scope.gaps.overlap(run)) / kMostClassesOfRank + 1),
      mostSamples_(std::clamp<std::size_t>(kMostSamplesOfJob / scope.job.ranks(), 256, 1 << 16)) {}

void PassTally::beginRank(Rank rank) {
  rank_ = {.rank = rank, .classes = {{kNoSite, kNoSite}}};
  classes_.clear();
  samples_.clear();
  quantum_ = static_cast<float>(code_.periods[rank]);
  if (code_.periods[rank] != 0 && scope_.includes(rank)) readSamples(rank);
  joined_ = 0;
  nextSampleAt_ = samples_.empty() ? kForever : samples_.front().time;
}

void PassTally::addOutsideGaps(std::uint32_t region, Pass pass) {
  const Pass rest = scope_.gaps.outside(pass, scope_.window);
  gaps.addRecorded(pass.computing - rest.computing);
  addWhole(region, rest);
}

void PassTally::readSamples(Rank rank) {
  trace::RankSamples samples(scope_.job, code_, rank);
  samples.read({.sample = [&](const trace::Sample& sample) {
    const Time length = run_.overlap({sample.time - sample.length, sample.time});
    const bool ofMain = scope_.isMain(rank, samples.threads[sample.thread]);
    const std::optional<Use> use = useOf(routines_.activityOf(sample), ofMain);
    // A sample of running code is one look, however long a time thinning has made it stand for.
    const std::uint8_t mostLooks = sample.state == trace::ThreadState::Running ? 1 : UINT8_MAX;
    if (length > 0 && use)
      addSample({run_.clamp(sample.time), static_cast<float>(length), sample.stack, kUnjoined, 0, *use,
                 ofMain, routines_.endsInMpi(sample.stack), mostLooks});
  }});
  for (JoinedSample& sample : samples_) {
    sample.length = std::max(sample.length, quantum_);
    sample.looks = static_cast<std::uint8_t>(std::min<float>(sample.length / quantum_, sample.looks));
  }
  std::ranges::stable_sort(samples_, {}, &JoinedSample::time);
}

// By a chance that its time decides, so a sample that one quantum keeps is kept by all smaller ones.
bool PassTally::isKept(const JoinedSample& sample) const {
  const std::uint64_t mixed = static_cast<std::uint64_t>(sample.time) * 0x9e3779b97f4a7c15;
  return std::ldexp(static_cast<float>(mixed >> 40), -24) * quantum_ < sample.length;
}

void PassTally::addSample(const JoinedSample& sample) {
  if (isKept(sample)) samples_.push_back(sample);
  while (samples_.size() >= mostSamples_) {
    quantum_ *= 2;
    std::erase_if(samples_, [&](const JoinedSample& kept) { return !isKept(kept); });
  }
}

// A sample's time is a little uncertain, so its stack decides between a call and the pass after it. Only the
// sleep of a loop that polls is outside MPI and yet in a call.
void PassTally::join(const Pass& pass, std::uint32_t tallied, std::uint64_t number) {
  for (; joined_ < samples_.size() && samples_[joined_].time <= pass.span.end; ++joined_) {
    JoinedSample& sample = samples_[joined_];
    const bool inCall = sample.time <= pass.span.begin;
    if (sample.inMpi) {
      sample.passClass = inCall && pass.from != kNoSite ? pass.from : kUnjoined;
    } else if (!inCall || (sample.ofMain && scope_.sites.role(pass.from) != model::Role::Poll)) {
      sample.passClass = tallied;
      sample.pass = static_cast<std::uint32_t>(number);
    }
  }
  nextSampleAt_ = joined_ < samples_.size() ? samples_[joined_].time : kForever;
}

std::uint64_t PassTally::endRegion(std::uint32_t region, RegionKey key, double shareOnPath) {
  if (region >= regions_.size() || regions_[region].passes == 0) return 0;
  const Region sums = std::exchange(regions_[region], {});
  for (unsigned length = 0; length < kLengthClasses; ++length) {
    const Time time = sums.byLength[length];
    if (time >= leastNotable_) {
      classes_[region * kLengthClasses + length] = static_cast<std::uint32_t>(rank_.classes.size());
      rank_.classes.push_back({key.first, key.second, length});
    }
    PassClass& sum = time >= leastNotable_ ? rank_.classes.back() : rank_.classes.front();
    sum.time += time;
    sum.onPath += std::llround(shareOnPath * time);
  }
  return sums.passes;
}

void PassTally::addSite(CallSiteId site, Time time) {
  if (time >= leastNotable_ && !scope_.sites[site].outsideRun()) rank_.sites.push_back({site, time});
}

void PassTally::endRank(Time onPath, const Visits& visits) {
  rank_.onPath = onPath;
  rank_.gaps = gaps.take();
  for (JoinedSample& sample : samples_) {
    if (scope_.gaps.holds(sample.time)) {
      if (sample.inMpi || rank_.gaps.stretches.empty()) continue;
      sample.passClass = JoinedSample::kInGaps;
      sample.pass = static_cast<std::uint32_t>(gaps.stretches().at(sample.time));
    } else if (sample.passClass == kUnjoined || !visits.hold(sample.time)) {
      continue;
    } else if (!sample.inMpi) {
      sample.passClass = classes_[sample.passClass];
    }
    rank_.samples.push_back(sample);
  }
  ranks_.push_back(std::move(rank_));
}

std::vector<RankPasses> PassTally::gather(support::WorkerGroup& workers) {
  std::vector<RankPasses> all(workers.leads() ? scope_.job.ranks() : 0);
  for (std::vector<RankPasses>& part : support::gather(workers, std::move(ranks_))) {
    for (RankPasses& rank : part) all[rank.rank] = std::move(rank);
  }
  return all;
}

}  // namespace mpitap::analysis
