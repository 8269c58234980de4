#include "analysis/detail/sample_blocks.h"

#include <numeric>

namespace mpitap::analysis {
namespace {

// Samples of one thread that follow each other and have something in common.
class SampleRun {
 public:
  // Returns the run so far.
  Span add(std::uint64_t common, Span sample, Time period) {
    const bool goesOn = std::exchange(common_, common) == common && sample.begin - span_.end < period;
    return span_ = goesOn ? around(span_, sample) : sample;
  }

 private:
  std::uint64_t common_ = ~std::uint64_t{0};
  Span span_;
};

struct SampleRuns {
  SampleRun ofRoutine;
  SampleRun ofActivity;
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
    detail.threads[location][isMain ? Layer::Samples : Layer::OtherSamples].add(
        detail.store, {begin, end, end - begin - span.length(), 0, SampleKey{stack, activity}.what()});

    const auto instanceOf = [&](Span run) {
      if (follows) {
        const Time instant = std::min(std::midpoint(begin, end), shown.end - 1);
        return Instance{{end - run.length(), end}, instant, location, location};
      }
      // A thread that runs is known to have been there only when it was sampled.
      const Time instant = activity == Activity::Running ? span.end - 1 : run.begin + run.length() / 2;
      return Instance{run, instant, location, location};
    };
    const Instance doing =
        instanceOf(runs.ofActivity.add(static_cast<std::uint64_t>(activity), span, period));
    offer(Subject::activity(rank, activity), doing);
    if (activity == Activity::FileIo) offer(Subject::file(std::string(sample.file)), doing);
    if (stack != trace::kNoStack)
      offer(Subject::routine(routines.frameOf(stack)),
            instanceOf(runs.ofRoutine.add(routines.routineOf(stack), span, period)));
  };
  samples.read({.sample = add});
}

}  // namespace mpitap::analysis
