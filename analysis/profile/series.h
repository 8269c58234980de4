// How a time is spread over the run, in equal bins.
#pragma once

#include <array>
#include <optional>

#include "analysis/span.h"

namespace mpitap::analysis {

struct Series {
  static constexpr std::size_t kBins = 32;

  static Time binLength(Span run) { return run.length() / Time{kBins} + 1; }

  // Spreads the time evenly over the span.
  void add(Span run, Span span, double time);
  // When it began, if there was next to none of it at first, and it has stayed since.
  std::optional<Time> onset(Span run) const;
  // When it began and ended, if nearly all of it lies between, and the run goes on.
  std::optional<Span> episode(Span run) const;

  std::array<double, kBins> bins{};
};

}  // namespace mpitap::analysis
