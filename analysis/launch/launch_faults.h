// What is wrong with how a job was started. No trace can tell what mending these would gain.
#pragma once

#include <cstdint>
#include <optional>

#include "analysis/sampled/known_code.h"
#include "analysis/span.h"

namespace mpitap::analysis {

struct Results;

struct LaunchFaults {
  struct ReferenceBlas {
    trace::Frame hottest;
    double share;  // of the sampled time
  };
  // The rank runs code that could use threads, on one thread.
  struct UnusedCores {
    Rank rank;
    int unused;
    const KnownCode* pool;
  };

  // Each is 0 or empty unless it matters.
  int announcedSize = 0;  // by another MPI's launcher
  Time start = 0;         // the longest that a rank had lived when MPI_Init ended
  std::uint64_t localTcpBytes = 0;
  std::optional<ReferenceBlas> referenceBlas;
  std::optional<UnusedCores> unusedCores;
};

LaunchFaults findLaunchFaults(const Results& results);

}  // namespace mpitap::analysis
