#include "analysis/detail/sample_blocks.h"

namespace mpitap::analysis {
namespace {

// Samples of one thread that follow each other and have something in common.
class SampleRun {
 public:
  // Returns the run so far.
  Span add(std::uint64_t common, std::uint64_t key, Span sample, Time period) {
    const bool goesOn = std::exchange(common_, common) == common && sample.begin - span_.end < period;
    if (!goesOn) lead_ = 0;
    lead_ += key == typical_ ? sample.length() : -sample.length();
    if (lead_ < 0) typical_ = key;
    lead_ = std::abs(lead_);
    return span_ = goesOn ? around(span_, sample) : sample;
  }

  // The key that has most of the run's time, if one has; or else any of its keys.
  std::uint64_t typical() const { return typical_; }

 private:
  std::uint64_t common_ = ~std::uint64_t{0};
  Span span_;
  std::uint64_t typical_ = 0;
  Time lead_ = 0;  // of that key over the others, by Boyer and Moore's majority vote
};

struct SampleRuns {
  SampleRun ofRoutine;
  SampleRun ofActivity;
  SampleRun ofFile;
  Time drawnUntil = 0;
};

}  // namespace

void addSampleBlocks(const Scope& scope, const trace::SampledCode& code, const Routines& routines, Rank rank,
                     Span shown, Detail& detail,
                     const std::function<void(const Subject&, const Instance&)>& offer) {
  const LocationId location = scope.mainThread(rank);
  const Time period = code.periods[rank];
  trace::RankSamples samples(scope.job, code, rank);
  absl::flat_hash_map<std::uint32_t, SampleRuns> threads;
  const auto add = [&](const trace::Sample& sample) {
    const Span span = shown.clip({sample.time - sample.length, sample.time});
    const bool isMain = scope.isMain(rank, samples.threads[sample.thread]);
    const Activity activity = routines.activityOf(sample);
    const bool inRoutine = countsForRoutine(activity, isMain);
    if (span.length() <= 0 || isInMpi(activity) || !(isMain || inRoutine)) return;
    const StackId stack = inRoutine ? routines.chargedIn(sample.stack) : trace::kNoStack;
    SampleRuns& runs = threads[sample.thread];
    // A thread's samples may overlap, and its blocks must not. Their time stays as it was sampled.
    const Time begin = isMain ? std::max(runs.drawnUntil, span.begin) : span.begin;
    // Time without a core has the instant of a running sample, which would hide it. So it follows that.
    const bool follows = sample.state == trace::ThreadState::NoCore;
    const Time reach = follows ? std::min(std::min(begin, span.end) + span.length(), shown.end) : span.end;
    const Time end = runs.drawnUntil = std::max(reach, begin + 1);
    const std::uint64_t key = SampleKey{stack, activity}.what();
    detail.threads[location][isMain ? Layer::Samples : Layer::OtherSamples].add(
        detail.store, {begin, end, end - begin - span.length(), 0, key});

    const auto offerRun = [&](const Subject& subject, Instance::Kind kind, SampleRun& run,
                              std::uint64_t common) {
      const Span soFar = run.add(common, key, span, period);
      Instance instance =
          Instance::of(location, follows ? Span{end - soFar.length(), end} : soFar, kind, run.typical());
      instance.ofOtherThread = !isMain;
      offer(subject, instance);
    };
    offerRun(Subject::activity(rank, activity), Instance::Kind::Activity, runs.ofActivity,
             static_cast<std::uint64_t>(activity));
    if (activity == Activity::FileIo)
      offerRun(Subject::file(std::string(sample.file)), Instance::Kind::Activity, runs.ofFile,
               std::hash<std::string_view>()(sample.file));
    if (stack != trace::kNoStack)
      offerRun(Subject::routine(routines.frameOf(stack)), Instance::Kind::Routine, runs.ofRoutine,
               routines.routineOf(stack));
  };
  samples.read({.sample = add});
}

}  // namespace mpitap::analysis
