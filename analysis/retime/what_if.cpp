#include "analysis/retime/what_if.h"

#include <absl/strings/match.h>
#include <fmt/format.h>

#include <cmath>
#include <stdexcept>

#include "analysis/retime/share_estimates.h"
#include "support/outside_job/words.h"

namespace mpitap::analysis {
namespace {

// For each stack, the product of the factors whose frames it has.
std::vector<double> factorsOfStacks(const trace::SampledCode& code, std::span<const ScaledFrames> changes) {
  std::vector<double> factors(code.stacks.size(), 1);
  for (const auto& [isIn, factor] : changes) {
    std::vector<bool> frames;
    for (const trace::Frame& frame : code.frames) frames.push_back(isIn(frame));
    std::vector<bool> stacks(code.stacks.size());
    for (StackId id = trace::kNoStack + 1; id < stacks.size(); ++id) {
      stacks[id] = stacks[code.stacks[id].caller] || frames[code.stacks[id].frame];
      if (stacks[id]) factors[id] *= factor;
    }
  }
  return factors;
}

// While the main thread waits for its other threads, it is held up by whatever they run.
std::vector<float> factorsOfPasses(const Workload& workload, const std::vector<double>& ofStacks) {
  const auto [least, most] = std::ranges::minmax(ofStacks);
  if (least == most) return {};
  std::vector<SampledShare> ofThreads(workload.classes.size());
  for (const JoinedSample& sample : workload.samples) {
    if (!sample.ofMain) ofThreads[sample.passClass].add(sample.length, ofStacks[sample.stack] - 1);
  }
  // As a share of the way from the least factor to the most; a class that no sample tells of stays as it is.
  const double unchanged = (1 - least) / (most - least);
  std::vector<float> factors = workload.sharesOf(
      [&, least = least, most = most](const JoinedSample& sample) {
        double factor = ofStacks[sample.stack];
        if (factor == 1 && sample.use == Use::WaitingForThreads)
          factor += ofThreads[sample.passClass].share();
        return (factor - least) / (most - least);
      },
      unchanged);
  for (float& factor : factors) factor = static_cast<float>(least + factor * (most - least));
  return factors;
}

bool scaleFunction(const Results& results, const Supposition& supposition, std::vector<double>& ofSites) {
  bool isCalled = false;
  for (CallSiteId site = 0; site < ofSites.size(); ++site) {
    if (results[site].local || !absl::EqualsIgnoreCase(results[site].function, supposition.name)) continue;
    ofSites[site] *= supposition.factor;
    isCalled = true;
  }
  return isCalled;
}

ScaledFrames framesOf(const Results& results, const Supposition& supposition) {
  const auto isIn = [word = "function:" + supposition.name](const trace::Frame& frame) {
    return FrameFilter::names(word, frame);
  };
  if (std::ranges::any_of(results.code.frames, isIn)) return {isIn, supposition.factor};
  throw std::invalid_argument(fmt::format(
      "--what-if '{}' is not latency, bandwidth or an MPI function that communicates in this trace, {}",
      support::printable(supposition.name),
      results.code.hasSamples() ? "and no sample has a routine of that name"
                                : "which has no samples of routines"));
}

}  // namespace

Scenario withFramesScaled(const JobModel& model, std::span<const ScaledFrames> changes) {
  const Scope& scope = model.results.scope;
  const std::vector<double> ofStacks = factorsOfStacks(model.results.code, changes);
  Scenario scenario{.classes = factorsOfPasses(model.workload, ofStacks)};
  std::vector<SampledShare> ofSites(scope.sites.size());
  for (const JoinedSample& sample : model.workload.samplesInMpi)
    ofSites[sample.passClass].add(sample.length, ofStacks[sample.stack] - 1);
  for (CallSiteId site = 0; site < scope.sites.size(); ++site) {
    // Without samples, only the routine that makes the call is known.
    double ofCaller = 1;
    for (const auto& [isIn, factor] : changes)
      ofCaller *= site != kNoSite && isIn(scope.sites[site].frame) ? factor : 1;
    scenario.sites.push_back(ofSites[site].count() > 0 ? 1 + ofSites[site].share() : ofCaller);
  }
  return scenario;
}

Scenario scenarioOf(const JobModel& model, std::span<const Supposition> suppositions) {
  Scenario ofCalls{.sites = std::vector<double>(model.messageBytes.size(), 1)};
  std::vector<ScaledFrames> routines;
  double ofLatency = 1;
  double ofBytes = 1;
  for (const Supposition& supposition : suppositions) {
    if (supposition.of == Supposition::Of::Latency) {
      ofLatency *= supposition.factor;
    } else if (supposition.of == Supposition::Of::Bandwidth) {
      ofBytes /= supposition.factor;
    } else if (!scaleFunction(model.results, supposition, ofCalls.sites)) {
      routines.push_back(framesOf(model.results, supposition));
    }
  }
  for (std::size_t site = 0; site < ofCalls.sites.size(); ++site) {
    const double bytes = model.messageBytes[site];
    if (bytes >= 0) ofCalls.sites[site] *= std::lerp(ofBytes, ofLatency, model.network.shareOfLatency(bytes));
  }
  return ofCalls += withFramesScaled(model, routines);
}

double mostGainOf(const JobModel& model, const Scenario& scenario) {
  double saved = 0;
  for (std::size_t index = 0; index < scenario.classes.size(); ++index)
    saved += (1 - scenario.classes[index]) * model.workload.classes[index].spent.onPath;
  for (const Workload::RankLoad& rank : model.workload.ranks) {
    for (const auto& [site, spent] : rank.transfers) saved += (1 - scenario.sites[site]) * spent.onPath;
  }
  return saved;
}

}  // namespace mpitap::analysis
