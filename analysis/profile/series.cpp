#include "analysis/profile/series.h"

#include <algorithm>

#include "analysis/change_point.h"
#include "analysis/thresholds.h"

namespace mpitap::analysis {

void Series::add(Span run, Span span, double time) {
  const Time length = binLength(run);
  span = run.clip(span);
  for (Time bin = (span.begin - run.begin) / length; run.begin + bin * length < span.end; ++bin)
    bins[bin] +=
        time * share(span.overlap({run.begin + bin * length, run.begin + (bin + 1) * length}), span.length());
}

std::optional<Time> Series::onset(Span run) const {
  const auto mean = [](std::span<const double> part) {
    return std::accumulate(part.begin(), part.end(), 0.0) / static_cast<double>(part.size());
  };
  const std::span<const double> all(bins);
  const std::size_t split = bestSplit(all, 1);
  const std::span<const double> later = all.subspan(split);
  if (share(std::min(split, later.size()), kBins) < kLeastBesideOnset) return std::nullopt;
  const double least = kMostBeforeOnset * mean(later);
  const auto absent = std::ranges::count_if(later, [&](double bin) { return bin <= least; });
  if (mean(all.first(split)) > least || share(absent, later.size()) > kMostAbsentAfterOnset)
    return std::nullopt;
  return run.begin + static_cast<Time>(split) * binLength(run);
}

std::optional<Span> Series::episode(Span run) const {
  const auto [from, to] = bestInterval(bins);
  const std::span<const double> during = std::span(bins).subspan(from, to - from);
  if (during.empty() || to == kBins || share(kBins - during.size(), kBins) < kLeastBesideOnset)
    return std::nullopt;
  const double all = std::accumulate(bins.begin(), bins.end(), 0.0);
  const double inside = std::accumulate(during.begin(), during.end(), 0.0);
  const double least = kMostBeforeOnset * share(inside, during.size());
  const auto absent = std::ranges::count_if(during, [&](double bin) { return bin <= least; });
  if (inside < kNearlyAll * all || share(all - inside, kBins - during.size()) > least ||
      share(absent, during.size()) > kMostAbsentAfterOnset)
    return std::nullopt;
  return Span{run.begin + static_cast<Time>(from) * binLength(run),
              run.begin + static_cast<Time>(to) * binLength(run)};
}

}  // namespace mpitap::analysis
