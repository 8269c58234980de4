#include "analysis/gaps/gap_tally.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace mpitap::analysis {

struct GapTally::Sampled {
  struct Sums {
    double all = 0;
    double outsideMpi = 0;
    double lengths = 0;  // of the whole samples, each weighted by its part here

    void add(const trace::Sample& sample, Time part, bool inMpi) {
      all += static_cast<double>(part);
      outsideMpi += inMpi ? 0 : static_cast<double>(part);
      lengths += static_cast<double>(part) * static_cast<double>(sample.length);
    }
    double computing() const { return share(outsideMpi, all); }
    // So many samples of one length would tell as much.
    double count() const { return share(all * all, lengths); }
  };

  std::array<Sums, Stretches::kCount> byStretch{};
  Sums inOwnGaps;
  Time covered = 0;  // of those
};

GapTally::GapTally(const Scope& scope, const trace::SampledCode& code, const Routines& routines, Span run)
    : scope_(scope), code_(code), routines_(routines) {
  // Dropped calls take their phases' marks with them.
  if (!scope.options.phase) stretches_ = {scope.gaps, run};
}

bool GapTally::liesInOwnGaps(Rank rank, const trace::Total& total) const {
  return total.location == scope_.mainThread(rank) &&
         !scope_.sites[scope_.sites.of(total.site)].outsideRun() &&
         (total.reason == journal::Unrecorded::Paused || total.reason == journal::Unrecorded::Full);
}

void GapTally::addOwnGap(Span span, Time counts) {
  own_.push_back(span);
  ownThatCounts_ += counts;
}

// Where a thread lacked a core, its stack does not tell how long it did so in MPI.
GapTally::Sampled GapTally::readSamples(Rank rank, const Gaps& own) const {
  Sampled sampled;
  trace::RankSamples samples(scope_.job, code_, rank);
  samples.read({.sample = [&](const trace::Sample& sample) {
    if (!scope_.isMain(rank, samples.threads[sample.thread])) return;
    const Span span = scope_.window.clip({sample.time - sample.length, sample.time});
    sampled.covered += own.overlap(span);
    if (sample.state == trace::ThreadState::NoCore) return;
    const bool inMpi = routines_.endsInMpi(sample.stack);
    sampled.inOwnGaps.add(sample, own.overlap(span), inMpi);
    for (std::size_t stretch = stretches_.at(span.begin); stretch <= stretches_.at(span.end); ++stretch)
      sampled.byStretch[stretch].add(sample, scope_.gaps.overlap(stretches_[stretch].clip(span)), inMpi);
  }});
  return sampled;
}

// Returns their time.
Time GapTally::addSites(Rank rank, const std::vector<trace::Total>& totals) {
  std::map<CallSiteId, RankGaps::Site> sites;
  Time time = 0;
  for (const trace::Total& total : totals) {
    if (!liesInOwnGaps(rank, total)) continue;
    const CallSiteId id = scope_.sites.of(total.site);
    RankGaps::Site& site = sites[id];
    site = {id, site.calls + total.calls, site.time + total.time, site.bytes + total.bytes};
    time += total.time;
  }
  for (const auto& [id, site] : sites) rank_.sites.push_back(site);
  return time;
}

// The samples' shares are scaled until they give the rank's computing, which is known better.
void GapTally::spread(const Sampled& sampled, Span run, Time computing) {
  const double mean = std::min(share(computing, scope_.gaps.overlap(run)), 1.0);
  std::array<double, Stretches::kCount> inRun{};
  double bySamples = 0;
  double most = 0;
  for (std::size_t index = 0; index < Stretches::kCount; ++index) {
    const Sampled::Sums& sums = sampled.byStretch[index];
    inRun[index] = share(scope_.gaps.overlap(stretches_[index].clip(run)), stretches_.length());
    rank_.stretches.push_back({inRun[index] * (sums.all > 0 ? sums.computing() : mean), sums.count()});
    bySamples += rank_.stretches.back().computing;
    most += inRun[index];
  }
  const double wanted = mean * most;
  for (std::size_t index = 0; index < Stretches::kCount; ++index) {
    double& own = rank_.stretches[index].computing;
    own = bySamples > wanted ? own * wanted / bySamples
                             : std::lerp(own, inRun[index], share(wanted - bySamples, most - bySamples));
  }
}

GapTally::Split GapTally::endRank(Rank rank, Span whole, const std::vector<trace::Total>& totals) {
  for (Span& span : own_) span = whole.clip(span);
  const Gaps own(std::exchange(own_, {}));
  const Time recorded = std::exchange(recorded_, 0);
  Split split{.unknown = std::exchange(ownThatCounts_, 0)};
  if (stretches_.total() == 0) return split;

  const Span run = scope_.window.clip(whole);
  const Time all = own.overlap(whole);
  Time known = own.overlap(run);
  const Time counted = addSites(rank, totals);
  const Sampled sampled = readSamples(rank, own);
  split.byTotals = rank_.byTotals = !scope_.job.isOutline && all - known <= kLeastGain * known;
  if (split.byTotals) {
    split.inMpi = std::llround(std::min(counted, all) * share(known, all));
  } else if (sampled.inOwnGaps.count() >= kLeastSamplesOfGap && sampled.covered >= kNearlyAll * known) {
    split.inMpi = std::llround((1 - sampled.inOwnGaps.computing()) * known);
  } else {
    known = 0;
  }
  split.unknown = std::max<Time>(split.unknown - known, 0);
  spread(sampled, run, recorded + known - split.inMpi);
  return split;
}

}  // namespace mpitap::analysis
