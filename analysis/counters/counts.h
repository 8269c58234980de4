// What the counters that are read with the samples counted in some code.
#pragma once

#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "analysis/profile/ratios.h"
#include "analysis/span.h"

namespace mpitap::analysis {

struct Counts {
  struct Count {
    std::int64_t value = 0;
    Time time = 0;  // on a core, for which it counted
  };

  void add(const Counts& other);
  // Nothing for a counter that never ran there.
  std::optional<std::int64_t> of(std::size_t counter) const;
  bool isWhole(std::size_t counter) const;
  // Nothing unless both counters ran for about the same time.
  std::optional<double> of(const Ratio& ratio) const;
  // The code runs too briefly at a time for the samples to tell its counts from those of other code.
  bool isMixed() const;

  std::vector<Count> byCounter;  // as SampledCode::counters, or empty
  Time time = 0;                 // on a core
  Time ofOtherCode = 0;          // the part of that for which the counts may be those of other code

  static auto fields(auto& c) { return std::tie(c.byCounter, c.time, c.ofOtherCode); }
};

struct RankCounts {
  Counts computing;  // of all threads
  Counts inMpi;
  Counts mainComputing;
  Counts mainInMpi;
  Time mainInKernel = 0;  // on a core, in MPI or not

  static auto fields(auto& c) {
    return std::tie(c.computing, c.inMpi, c.mainComputing, c.mainInMpi, c.mainInKernel);
  }
};

}  // namespace mpitap::analysis
