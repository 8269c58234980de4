#include "analysis/gaps/gap_load.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analysis/change_point.h"
#include "analysis/retime/network.h"

namespace mpitap::analysis {
namespace {

using ByStretch = std::array<double, Stretches::kCount>;

double totalOf(std::span<const double> values) { return std::accumulate(values.begin(), values.end(), 0.0); }

// Shares that were measured with a known error. The busiest rank sets the pace, so chance would pass for an
// imbalance that moves.
struct NoisyShares {
  // Of so many tries, chance rarely gives one a greater square of its standard deviations.
  static double mostByChance(double tries) {
    return std::max(2 * std::log(tries), kBeyondChance * kBeyondChance);
  }

  // Makes them constant between the changes that chance does not explain in one of so many series.
  void level(double series) {
    std::vector<std::pair<std::size_t, std::size_t>> parts{{0, values.size()}};
    while (!parts.empty()) {
      const auto [begin, end] = parts.back();
      parts.pop_back();
      if (begin == end) continue;
      const std::span own = std::span(values).subspan(begin, end - begin);
      const auto [from, to] = bestInterval(own);
      if (standsOut(own, std::span(variances).subspan(begin, own.size()), from, to, series)) {
        parts.insert(parts.end(), {{begin, begin + from}, {begin + from, begin + to}, {begin + to, end}});
      } else {
        std::ranges::fill(own, share(totalOf(own), own.size()));
        changes[begin] = true;
      }
    }
  }

  static bool standsOut(std::span<const double> all, std::span<const double> errors, std::size_t from,
                        std::size_t to, double series) {
    if (from == to) return false;
    const auto inside = static_cast<double>(to - from);
    const double outside = static_cast<double>(all.size()) - inside;
    const double sum = totalOf(all.subspan(from, to - from));
    const double error = totalOf(errors.subspan(from, to - from));
    const double variance = error / (inside * inside) + (totalOf(errors) - error) / (outside * outside);
    return std::pow(sum / inside - (totalOf(all) - sum) / outside, 2) >
           mostByChance(series * Stretches::kCount * Stretches::kCount / 2) * variance;
  }

  void dropMeanOfChance(double series) {
    const double sum = totalOf(values);
    if (sum * sum > mostByChance(series) * totalOf(variances)) return;
    for (double& value : values) value -= sum / Stretches::kCount;
  }

  ByStretch values{};
  ByStretch variances{};
  std::array<bool, Stretches::kCount> changes{};
};

// The most that a share of so many samples can have.
double varianceOf(const RankGaps::Stretch& stretch) {
  return 0.25 / (stretch.samples > 0 ? stretch.samples : 1);
}

}  // namespace

GapLoad::GapLoad(const Results& results, const std::vector<RankPasses>& passes) : sites(passes.size()) {
  if (std::ranges::any_of(passes, [](const RankPasses& rank) { return rank.gaps.stretches.empty(); })) return;
  stretches = {results.scope.gaps, results.run};
  addCells(passes);
  addSites(results, passes);
  weighRecorded(results, passes);
}

// What all ranks do alike is levelled apart from how each differs, so a common change parts no two of them.
void GapLoad::addCells(const std::vector<RankPasses>& passes) {
  const auto ranks = static_cast<double>(passes.size());
  NoisyShares mean;
  for (const RankPasses& rank : passes) {
    for (std::size_t index = 0; index < Stretches::kCount; ++index) {
      mean.values[index] += rank.gaps.stretches[index].computing / ranks;
      mean.variances[index] += varianceOf(rank.gaps.stretches[index]) / (ranks * ranks);
    }
  }
  NoisyShares common = mean;
  common.level(1);
  ByStretch busiest{};
  for (const RankPasses& rank : passes) {
    NoisyShares own;
    for (std::size_t index = 0; index < Stretches::kCount; ++index) {
      own.values[index] = rank.gaps.stretches[index].computing - mean.values[index];
      own.variances[index] =
          varianceOf(rank.gaps.stretches[index]) * std::max(1 - 2 / ranks, 0.0) + mean.variances[index];
    }
    own.level(ranks);
    if (!rank.gaps.byTotals) own.dropMeanOfChance(ranks);
    auto& row = cells.emplace_back();
    for (std::size_t index = 0; index < Stretches::kCount; ++index) {
      row[index] = {std::max(common.values[index] + own.values[index], 0.0) * stretches.length(),
                    own.changes[index]};
      busiest[index] = std::max(busiest[index], row[index].computing);
    }
  }
  rest = std::max(static_cast<double>(stretches.total()) - totalOf(busiest), 0.0);
}

// A total does not tell waiting from transfer. But a call's transfer is no more than it takes on the rank
// where it is quickest, and a message's is no more than a fair network needs.
void GapLoad::addSites(const Results& results, const std::vector<RankPasses>& passes) {
  std::vector<double> quickest(results.scope.sites.size(), kForever);
  for (const RankPasses& rank : passes) {
    for (const RankGaps::Site& site : rank.gaps.sites) {
      if (site.calls > 0) quickest[site.site] = std::min(quickest[site.site], share(site.time, site.calls));
    }
  }
  const auto transferOf = [&](const RankGaps::Site& site) -> double {
    const model::FunctionInfo& function = results[site.site].info;
    if (function.role == model::Role::Poll) return 0;
    if (function.family == model::Family::FileData || function.family == model::Family::FileMetadata)
      return static_cast<double>(site.time);
    const double most = quickest[site.site] * static_cast<double>(site.calls);
    return function.makesOrFrees ? most : std::min(most, fairTransfer(site.calls, site.bytes));
  };
  for (const RankPasses& rank : passes) {
    if (!rank.gaps.byTotals) continue;
    for (const RankGaps::Site& site : rank.gaps.sites)
      sites[rank.rank].push_back({site.site, static_cast<double>(site.time), transferOf(site)});
  }
}

// The recorded time stands for the gaps only as far as both spend their time in MPI at the same sites. So a
// set-up does not stand for the steps.
void GapLoad::weighRecorded(const Results& results, const std::vector<RankPasses>& passes) {
  std::vector<double> recorded(results.scope.sites.size());
  std::vector<double> counted(recorded.size());
  for (const SiteProfile& site : results.profile.sites)
    recorded[site.site] = results[site.site].outsideRun() ? 0 : static_cast<double>(site.time.total);
  Time busiest = 0;
  for (const RankPasses& rank : passes) {
    for (const RankGaps::Site& site : rank.gaps.sites) counted[site.site] += static_cast<double>(site.time);
    for (const Site& site : sites[rank.rank]) recorded[site.site] -= site.counted;
    Time computing = 0;
    for (const PassClass& alike : rank.classes) computing += alike.time;
    busiest = std::max(busiest, computing);
  }
  const double allRecorded = totalOf(recorded);
  const double allCounted = totalOf(counted);
  double alike = 0;
  for (std::size_t site = 0; site < recorded.size(); ++site)
    alike += std::min(share(recorded[site], allRecorded), share(counted[site], allCounted));
  const Time length = results.elapsed() - stretches.total();
  timesRecorded = alike * std::min(share(rest, length - busiest), share(stretches.total(), length));
}

}  // namespace mpitap::analysis
